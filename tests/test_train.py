import json
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor import TrainSettings
from bibletensor.alignment import store
from bibletensor.cli.configuration import launch
from bibletensor.corpus.tagsets import UD
from bibletensor.pipeline import fitting
from bibletensor.runtime.cache import STAGE_VERSIONS

LANGUAGES = ["deu", "eng", "ita", "nld", "spa"]


def metrics(out):
    found = json.loads(Path(out, "metrics.json").read_text())
    found.pop("seconds", None)
    return found


def models(out):
    return {path.name.removesuffix(".safetensors"): path.read_bytes() for path in Path(out, "models").glob("*.*")}


def edit(path, change):
    Path(path).write_text(change(Path(path).read_text()))


@pytest.fixture
def aligned(monkeypatch):
    """The pairs aligned since the list was last cleared."""
    calls = []
    original = store.align_bibles
    monkeypatch.setattr(store, "align_bibles", lambda pairs, settings: calls.extend(pairs) or original(pairs, settings))
    return calls


def test_the_sample_runs_with_no_arguments(cli):
    outcome = cli("train")
    (out,) = Path("runs").iterdir()
    assert sorted(models(out)) == sorted([*LANGUAGES, "deu.supervised", "eng.supervised", "spa.supervised"])
    assert metrics(out)["rounds"]["k-SRC"]["languages"]["nld"]["accuracy"] > 80
    assert re.search(r"nld +40", outcome.out)
    assert "Aligning" in outcome.err
    assert "Aligning" not in outcome.out


def test_the_paper_recipe_has_two_rounds_and_their_curves(cli):
    assert "own treebank" in cli("train", "recipe=paper", "out=run").out
    rounds = metrics("run")["rounds"]
    assert [record["languages"]["eng"]["voters"] for record in rounds.values()] == [2, 4]
    assert [record["languages"]["nld"]["voters"] for record in rounds.values()] == [3, 4]
    events = EventAccumulator("run/tensorboard").Reload()
    assert [event.step for event in events.Scalars("accuracy/nld")] == [1, 2]
    assert len(events.Scalars("alignment/log_likelihood/mean")) == 5
    assert len(events.Scalars("alignment_by_pair/log_likelihood/pass_5")) == 10
    assert "alignment/tension/mean" not in events.Tags()["scalars"]  # This recipe keeps it constant.
    assert {"coverage/nld", "agreement/nld", "mean_accuracy/last"} <= set(events.Tags()["scalars"])
    assert events.PluginTagToContent("hparams")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("recipe=best", TrainSettings()),
        ("recipe=paper", TrainSettings.paper()),
        ("recipe=paper tagger=stacked", TrainSettings.paper(tagger=bibletensor.StackedSettings())),
        ("recipe=paper tagger=brown", TrainSettings.paper(tagger=bibletensor.BrownSettings(backoff=False))),
    ],
)
def test_recipes_are_the_same_from_hydra_and_from_python(overrides, expected):
    seen = []
    launch("train", overrides.split(), seen.append)
    assert seen == [expected]


def test_the_paper_recipe_is_the_papers():
    settings = TrainSettings.paper()
    assert (settings.tagset, settings.rounds, settings.renumber) == ("universal", 2, False)
    assert settings.aligner == bibletensor.Ibm2Settings(learn_tension=False)
    assert settings.tagger == settings.source_tagger == bibletensor.TntSettings(backoff=False)
    assert settings.projection == bibletensor.ProjectionSettings("forward", "majority", 0, shapes=False)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_works_where_the_caller_has_turned_gradients_off(mode):
    Path("mine.txt").write_text("God/PROPN zag/VERB het/DET meer/NOUN")
    data = bibletensor.DataSettings(labelled="mine.txt")
    with mode():
        found = bibletensor.train(TrainSettings(data=data, languages=["nld"], sources=["eng"]), quiet=True)
        assert not torch.is_grad_enabled()
    assert found["failures"] == {}


def test_sentences_that_were_trained_on_are_left_out_of_the_scores(cli, data):
    dutch = Path("treebanks/nld-dev.conllu").read_text().strip().split("\n\n")
    Path("mine.conllu").write_text("\n\n".join(dutch[:2]) + "\n\n")
    edit("treebanks/eng-train.conllu", lambda text: text + Path("treebanks/eng-dev.conllu").read_text())
    settings = ["tagger=tnt", "languages=[nld]", "sources=[eng]", "data.labelled=mine.conllu"]
    error = cli("train", *data, *settings, "out=run").err

    scores = metrics("run")["rounds"]["k-SRC"]["languages"]["nld"]
    assert scores["left_out_sentences"] == 2
    assert scores["tokens"] == len(re.findall(r"^\d+\t", "\n".join(dutch[2:]), re.MULTILINE))
    assert list(metrics("run")["supervised"]["eng"]) == ["left_out_sentences"]
    assert "were trained on: nld 2." in error
    assert re.search(r"were trained on: eng \d+ \(all of them\)", error)


def test_what_a_run_leaves_out_is_named_on_standard_error_and_in_the_metrics(cli, data):
    edit("bibles/nld.txt", lambda text: text.replace("God maakte de hemel en de aarde.", ""))
    error = cli("train", *data, "recipe=paper", "languages=[nld]", "sources=[eng]", "out=run").err
    dutch = metrics("run")["data"]["nld"]
    assert [(problem["reason"], problem["references"]) for problem in dutch["problems"]] == [
        ("empty verses", ["GEN 1:1"])
    ]
    assert re.search(r"nld.txt: empty verses.*GEN 1:1", error)
    assert dutch["named_by"]
    assert "ita.txt" in [Path(entry["file"]).name for entry in metrics("run")["passed_over"]]


def test_a_language_named_like_a_windows_device_names_no_file_so(cli, data):
    Path("bibles/nld.txt").rename("bibles/con.txt")
    edit("bibles/con.txt", lambda text: text.replace("\tnld", "\tcon"))
    cli("train", *data, "recipe=paper", "languages=[con]", "sources=[eng]", "out=run")
    assert not list(Path("run").rglob("con.*"))
    assert bibletensor.load("run/models/con_.safetensors").language == "con"
    assert "zee\tNOUN" in cli("export", "run", "dictionary", "con").out


def test_a_new_version_of_the_links_renews_what_was_cached_from_them(monkeypatch):
    def entries():
        tagger = bibletensor.StackedSettings(teachers=2)
        settings = TrainSettings(languages=["nld"], sources=["eng", "deu"], tagger=tagger, cache="cache")
        bibletensor.train(settings, quiet=True)
        return {stage: len(list(Path("cache", stage).glob("*.safetensors"))) for stage in STAGE_VERSIONS}

    before = entries()
    monkeypatch.setitem(STAGE_VERSIONS, "links", 1000)
    renewed = ("links", "networks")
    assert all(before[stage] for stage in renewed)
    assert entries() == {stage: 2 * count if stage in renewed else count for stage, count in before.items()}


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_scrambling_a_sources_treebank_leaves_its_own_tagger_unchanged(cli, data, recipe):
    cli("train", *data, f"recipe={recipe}", "rounds=1", "out=before")
    chance = random.Random(0)
    edit("treebanks/eng-train.conllu", lambda text: re.sub(r"(?<=\t_\t)[A-Z]+", lambda _: chance.choice(UD), text))
    edit("treebanks/eng-train.conllu", lambda text: text.replace("\tthe\t", "\tyon\t"))
    cli("train", *data, f"recipe={recipe}", "rounds=1", "out=after")
    assert models("before")["eng"] == models("after")["eng"]
    assert models("before")["nld"] != models("after")["nld"]


def test_the_cache_spares_work_and_is_never_stale(cli, data, aligned):
    def pairs(*settings):
        aligned.clear()
        cli("train", *data, "sources=[eng,deu]", "languages=[nld]", *settings)
        return len(aligned)

    assert pairs("out=fresh") == 2
    assert pairs("out=cached") == 0
    assert models("fresh") == models("cached")
    assert pairs("tagger=tnt") == 0
    assert pairs("languages=[nld,ita]") == 2
    assert pairs("aligner.iterations=3") == 2
    assert pairs("books=NT") == 2
    edit("bibles/eng.txt", lambda text: text.replace("sky", "heaven"))
    assert pairs() == 1
    for entry in Path("user-cache").rglob("*.safetensors"):
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert pairs() == 2


def test_a_new_target_trains_no_source_again_but_a_changed_treebank_or_dev_file_does(cli, data, monkeypatch):
    trained = []
    original = bibletensor.TntSettings.train
    monkeypatch.setattr(bibletensor.TntSettings, "train", lambda *given: trained.append(1) or original(*given))

    def sources_trained(language):
        trained.clear()
        cli("train", *data, "sources=[eng,deu]", f"languages=[{language}]", "out=run", "overwrite=true")
        return len(trained)

    assert sources_trained("nld") == 2
    first = (models("run")["eng.supervised"], metrics("run")["supervised"])
    assert sources_trained("ita") == 0
    assert (models("run")["eng.supervised"], metrics("run")["supervised"]) == first
    edit("treebanks/eng-dev.conllu", lambda text: text.replace("NOUN", "X"))
    assert sources_trained("ita") == 1
    assert metrics("run")["supervised"]["eng"]["accuracy"] < first[1]["eng"]["accuracy"]
    edit("treebanks/eng-train.conllu", lambda text: text.replace("NOUN", "X"))
    assert sources_trained("ita") == 1
    assert models("run")["eng.supervised"] != first[0]


def test_the_same_seed_gives_the_same_models(cli, sample_run):
    cli("train", "out=run")
    assert models("run") == models(sample_run)


def test_an_earlier_run_is_kept_unless_overwriting_is_asked_for(cli, data):
    cli("train", *data, "out=run")
    before = models("run")
    assert "finished" in cli("train", *data, "out=run").err
    assert "overwrite=true" in cli("train", *data, "out=run", "books=NT", status=1).err
    edit("bibles/nld.txt", lambda text: "")
    assert "overwrite=true" in cli("train", *data, "out=run", status=1).err
    cli("train", *data, "out=run", "overwrite=true", "languages=[nld]", status=1)
    assert models("run") == before
    Path("run/notes.txt").write_text("mine")
    cli("train", *data, "out=run", "overwrite=true", "languages=[ita]", "sources=[spa]")
    assert sorted(models("run")) == ["ita", "spa.supervised"]
    assert Path("run/notes.txt").exists()


def test_a_folder_of_other_models_is_never_cleared(cli):
    Path("mine/models").mkdir(parents=True)
    assert "not a bibletensor run" in cli("train", "out=mine", "overwrite=true", status=1).err


def test_an_interrupted_run_resumes_to_the_same_result(monkeypatch):
    settings = TrainSettings.paper(out="resumed")
    original = fitting.project
    calls = []

    def interrupted(*arguments, **keywords):
        calls.append(arguments)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return original(*arguments, **keywords)

    monkeypatch.setattr(fitting, "project", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bibletensor.train(settings, quiet=True)
    calls.clear()
    assert bibletensor.train(settings, quiet=True)["finished"]
    assert len(calls) < 5
    monkeypatch.setattr(fitting, "project", original)
    bibletensor.train(replace(settings, out="plain"), quiet=True)
    assert (models("resumed"), metrics("resumed")) == (models("plain"), metrics("plain"))


def test_a_sweep_shares_the_cache_and_returns_scores(cli, aligned, monkeypatch):
    returned = []
    monkeypatch.setattr(
        "hydra._internal.callbacks.Callbacks.on_job_end",
        lambda _, job_return, **__: returned.append(job_return.return_value),
    )
    cli("train", "-m", "projection.vote=majority,weighted", "out=a [sweep] é")
    assert len(aligned) == 9
    assert returned == [metrics(f"a [sweep] é/{job}")["mean_accuracy"] for job in (0, 1)]


@pytest.mark.parametrize("name", ["my data (1), [é]'s", "${x}=1", "2024"])
def test_paths_stay_text(cli, data, name):
    shutil.move("bibles", name)
    cli("train", f"data.bibles={name}", "data.treebanks=treebanks", "languages=[nld]", f"out={name}/out")
    assert metrics(f"{name}/out")["finished"]


def test_users_file_names_are_matched_and_translations_of_one_language_do_not_vote_for_each_other(cli, data):
    shutil.move("bibles/deu.xml", "bibles/German-NT.xml")
    shutil.move("bibles/eng.txt", "bibles/English.txt")
    shutil.copy("bibles/English.txt", "bibles/English-WEB.txt")
    Path("bibles/README.txt").write_text("My Bibles")
    Path("treebanks/UD_German-GSD").mkdir()
    shutil.move("treebanks/deu-train.conllu", "treebanks/UD_German-GSD/de_gsd-ud-train.conllu")
    cli("train", *data, "out=run", "sources=[de,eng]")
    voters = {name: scores["voters"] for name, scores in metrics("run")["rounds"]["k-SRC"]["languages"].items()}
    assert voters == {"deu": 1, "eng": 1, "eng-English-WEB": 1, "ita": 2, "nld": 2, "spa": 2}


def test_failed_languages_are_all_named_and_the_others_finish(cli, data):
    edit("bibles/spa.xml", lambda text: text[:500])
    edit("bibles/ita.txt", lambda text: "66001001\tRivelazione")
    edit("treebanks/nld-dev.conllu", lambda text: text[:-9])
    error = cli("train", *data, "out=run", status=1).err
    assert all(part in error for part in ("spa.xml is truncated", "ita.txt shares no verse", "nld-dev.conllu, line"))
    assert sorted(models("run")) == ["deu", "deu.supervised", "eng", "eng.supervised", "nld"]


def test_a_lone_source_is_skipped_with_a_note(cli):
    assert "eng is the only source" in cli("train", "sources=[eng]", "out=run").err
    assert "eng" not in models("run")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("aligner.iteratons=3", "iteratons"),
        ("aligner.iterations=many", "many"),
        ("aligner.iterations=0", "aligner.iterations=0"),
        ("tagger=tmt", "tnt"),
        ("projection.vote=loud", "majority"),
        ("rounds=3", "rounds=3"),
        ("data.encoding=runes", "runes"),
        ("memory=0", "memory=0"),
        ("memory=8GB", "8GB"),
        ("partners=0", "partners=0"),
        ("books=[MRK,XYZ]", "XYZ"),
        ("languages=[xyz]", "no Bible for xyz"),
        ("languages=[eng", "cannot be read"),
        ("languages=eng", "list"),
        ("sources=[]", "empty"),
        ("sources=[nld]", "no training treebank for nld"),
        ("sources=[eng] languages=[eng]", "only source"),
        ("data.bibles=bibles", "no sources"),
        ("data.bibles=nowhere", "nowhere is not a folder"),
        ("data.treebanks=treebanks", "data.bibles"),
        ("books=REV", "shares no verse"),
        ("out=README.md", "is a file"),
        ("cache=README.md/cache", "cannot make"),
        ("device=gpu", "gpu"),
        (f"device=cuda:{torch.cuda.device_count()}", "CUDA"),
    ],
)
def test_a_mistake_gives_one_message_and_no_run(cli, data, settings, message):
    outcome = cli("train", *settings.split(), status=1)
    assert message in outcome.err.partition("bibletensor: ")[2]
    assert outcome.out == ""
    assert not Path("runs").exists()


def test_a_model_splits_raw_text_as_its_labelled_text_does(cli):
    rows = ["1-2\tinde\t_\t_", "1\tin\t_\tADP", "2\tde\t_\tDET", "3\tzee\t_\tNOUN"]
    Path("mine.conllu").write_text(("".join(row + "\t_" * 6 + "\n" for row in rows) + "\n") * 3)
    cli("train", "tagger=tnt", "languages=[nld]", "sources=[eng]", "data.labelled=mine.conllu", "out=run")
    model = bibletensor.load("run/models/nld.safetensors")
    assert model.tag("inde zee") == [[("in", "ADP"), ("de", "DET"), ("zee", "NOUN")]]


def test_data_encoding_serves_a_bible_and_its_texts_and_is_kept_for_the_exports(cli, data):
    dutch = Path("bibles/nld.txt").read_text().replace("zee", "zeeë")
    Path("bibles/nld.txt").write_bytes(dutch.encode("cp1252"))
    Path("mine.txt").write_bytes("één/NUM café/NOUN".encode("cp1252"))
    Path("bibles/deu.xml").unlink()
    settings = ["tagger=tnt", "languages=[nld]", "sources=[eng]", "data.labelled=mine.txt", "data.encoding=cp1252"]
    cli("train", *data, *settings, "out=run")
    assert {"zeeë", "café"} <= set(bibletensor.load("run/models/nld.safetensors").dictionary.words)
    assert "zeeë" in cli("export", "run", "bitext", "nld", "eng").out

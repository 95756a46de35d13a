"""Laws that every tagger obeys, and the experiments of the first paper."""

import json
from functools import cache
from pathlib import Path

import pytest
import torch
from oracles import tagged
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor.cli.configuration import launch
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.discovery import SAMPLE
from bibletensor.evaluation.dictionaries import relation
from bibletensor.formats.treebanks import read_treebank
from bibletensor.taggers.model import Model
from bibletensor.taggers.registry import SETTINGS
from bibletensor.taggers.supervision import Supervision

DEV = SAMPLE / "treebanks/nld-dev.conllu"
CONSTRAINED = {"perceptron": {}, "garrette": {}, "bhmm": {}, "tnt": {"constrained": True}, "hmm": {"constrained": True}}


def train_dutch(name, out, cache_folder):
    """Take a learner through all of its protocol, as a run does: `plan`, `prepare` and `fit`."""
    settings = bibletensor.TrainSettings(
        languages=["nld"], tagger=SETTINGS[name](), out=str(out), cache=str(cache_folder)
    )
    bibletensor.train(settings, quiet=True)
    return out


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    """A function from a tagger's name to its run on the sample, which is trained only once."""
    folder = tmp_path_factory.mktemp("taggers")
    return cache(lambda name: train_dutch(name, folder / name, folder / "cache"))


def trained_on_gold(name, labelled, **settings):
    """Train as `upper_bound=true` does."""
    generator = torch.Generator(labelled.text.device).manual_seed(0)
    fitted = SETTINGS[name](**settings).fit_labels(Supervision.from_gold(labelled), generator)
    return Model("eng", fitted.tagger, Tokeniser(), fitted.dictionary)


@pytest.mark.parametrize("name", SETTINGS)
def test_hydra_chooses_each_learner_by_its_name(name):
    jobs = []
    launch("train", [f"tagger={name}"], jobs.append)
    assert [settings.tagger for settings in jobs] == [SETTINGS[name]()]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_tagger_learns_and_its_file_scores_as_it_did_before_it_was_saved(name, run_of):
    run = run_of(name)
    accuracy = bibletensor.evaluate(Model.load(run / "models/nld.safetensors"), DEV)["accuracy"]
    assert accuracy == json.loads((run / "metrics.json").read_text())["mean_accuracy"]
    assert accuracy > (35 if SETTINGS[name]().induces_classes else 70)
    curves = EventAccumulator(str(run / "tensorboard")).Reload().Tags()["scalars"]
    takes_steps = name not in ("tnt", "brown", "stacked")  # The sample's Bible is one step for the default tagger.
    assert any(curve.startswith("k-SRC_") for curve in curves) == takes_steps


@pytest.mark.parametrize("name", SETTINGS)
def test_a_model_is_saved_whole_and_tags_each_sentence_on_its_own(name, run_of, device):
    path = run_of(name) / "models/nld.safetensors"
    model = Model.load(path, device)
    assert model.to_bytes() == path.read_bytes()
    sentences = [*read_treebank([DEV], UD).text.sentences(), [], ["Unseen"], ["wörds", "7", "?"]]
    assert [model.tag([sentence])[0] for sentence in sentences] == model.tag(sentences)


@pytest.mark.parametrize("name", SETTINGS)
def test_training_repeats_itself_even_with_autograd_turned_off(name, run_of):
    first = run_of(name)
    with torch.inference_mode():
        again = train_dutch(name, Path("again"), first.parent / "cache")
    assert (again / "models/nld.safetensors").read_bytes() == (first / "models/nld.safetensors").read_bytes()


@pytest.mark.parametrize("name", SETTINGS)
def test_a_single_word_is_enough_to_train_on(name, device):
    model = trained_on_gold(name, tagged("amen/INTJ", tagset=UD).to(device))
    assert [word for word, tag in model.tag(["amen", "again"]) if tag in model.tagset] == ["amen", "again"]


@pytest.mark.parametrize("name", CONSTRAINED)
def test_constrained_decoding_never_returns_a_forbidden_tag(name, device):
    treebank = read_treebank([SAMPLE / "treebanks/eng-train.conllu"], UD).to(device)
    model = trained_on_gold(name, treebank, **CONSTRAINED[name])
    entries = model.dictionary.entries()
    words = treebank.text.words
    shuffled = [[words[index] for index in row] for row in torch.randint(len(words), (50, 6))]
    assert all(tag in entries[word] for sentence in model.tag(shuffled) for word, tag in sentence)


@pytest.mark.parametrize(
    ("name", "idle", "cure"),
    [
        ("hmm", {"dictionary_share": 0.5}, {"constrained": True}),
        ("hmm", {"sample_tokens": 9, "iterations": 5}, {"whole_iterations": 1}),
        ("bhmm", {"shared_beta": False}, {"learn_beta": True}),
        ("bhmm", {"induction": "keshava", "suffixes": False}, {"suffixes": True}),
        ("bhmm", {"burn_in": 0.5, "decoding": "last"}, {"decoding": "marginals"}),
    ],
)
def test_a_taggers_setting_that_has_no_effect_is_noted(name, idle, cure):
    (note,) = bibletensor.TrainSettings(tagger=SETTINGS[name](**idle)).idle_notes()
    assert f"tagger.{next(iter(idle))} has no effect" in note
    assert bibletensor.TrainSettings(tagger=SETTINGS[name](**idle | cure)).idle_notes() == []


@pytest.mark.parametrize(
    ("name", "changes", "key"),
    [
        ("tnt", {"data": bibletensor.DataSettings(raw="news.txt")}, "data.raw"),
        ("stacked", {"projection": bibletensor.ProjectionSettings(kept_verses=0.5)}, "projection.kept_verses"),
        ("hmm", {"data": bibletensor.DataSettings(labelled="mine.tsv")}, "data.labelled"),
        ("brown", {"upper_bound": True}, "upper bound"),
    ],
)
def test_a_setting_that_the_tagger_ignores_is_noted(name, changes, key):
    (note,) = bibletensor.TrainSettings(tagger=SETTINGS[name](), **changes).idle_notes()
    assert key in note
    assert bibletensor.TrainSettings(tagger=SETTINGS["garrette"](), **changes).idle_notes() == []


def test_a_sweep_may_give_a_setting_that_only_some_of_its_taggers_use(cli):
    Path("news.txt").write_text("De fietser zag de tuin.")
    sweep = ["-m", "tagger=tnt,garrette", "languages=[nld]", "sources=[eng]", "data.raw=news.txt", "out=sweep"]
    assert cli("train", *sweep).err.count("data.raw has no effect") == 1
    assert len(list(Path("sweep").glob("*/models/nld.safetensors"))) == 2


def test_added_raw_text_reaches_garrettes_dictionary(cli):
    Path("news.txt").write_text("De fietser zag de tuin.")
    cli("train", "tagger=garrette", "languages=[nld]", "data.raw=news.txt", "out=run")
    assert "NOUN" in bibletensor.load("run/models/nld.safetensors").tagger.constraints.entries()["fietser"]


def test_a_treebank_with_its_own_tags_works_through_a_map(cli, data):
    cli("train", *data, "recipe=paper", "out=plain")
    path = Path("treebanks/eng-train.conllu")
    rows = [line.split("\t") for line in path.read_text().split("\n") if not line.startswith("#")]
    path.unlink()
    path.with_suffix(".conll").write_text(
        "\n".join("\t".join([*r[:3], "c", r[3].lower(), *r[5:]]) if r[0] else "" for r in rows)
    )
    assert "dan.map" in cli("train", *data, "recipe=paper", "sources=[eng]", status=1).err
    Path("treebanks/en-own.map").write_text("".join(f"{tag.lower()}\t{tag}\n" for tag in UD))
    cli("train", *data, "recipe=paper", "out=mapped")
    assert Path("mapped/models/nld.safetensors").read_bytes() == Path("plain/models/nld.safetensors").read_bytes()


def test_relations_between_tag_sets():
    found = [relation(set(tags), set("AB")) for tags in ("C", "AB", "AC", "A", "ABC")]
    assert found == ["disjoint", "identical", "overlapping", "subset", "superset"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("words.tsv", "dog\tNOUN\ndog\tVERB\nthe\tDET\nran\tNOUN\n"),
        (
            "words.jsonl",
            '{"word": "dog", "pos": "noun"}\n{"word": "dog", "pos": "verb"}\n{"word": "the", "pos": "article"}\n'
            '{"word": "rin", "pos": "name", "forms": [{"form": "ran"}]}\n{"word": "far", "pos": "suffix"}\n',
        ),
    ],
    ids=["tsv", "wiktextract"],
)
def test_dictionary_evaluation(cli, name, content):
    trained_on_gold("tnt", tagged("The/DET dog/NOUN ran/VERB far/ADV", tagset=UD)).save("model.safetensors")
    Path(name).write_text(content)
    Path("text.txt").write_text("The dog ran far dog")
    scores = json.loads(
        cli("evaluate", "model.safetensors", name, "--text", "text.txt", "--plot", "f.png", "--json").out
    )
    assert [scores[key] for key in ("tokens", "coverage", "accuracy", "types")] == [4, 80, 75, 3]
    assert [scores[key] for key in ("disjoint", "identical", "subset", "superset")] == [33.333, 33.333, 33.333, 0]
    assert Path("f.png").exists()


def test_one_command_makes_the_table_and_figure_and_resumes(cli):
    Path("words").mkdir()
    Path("words/nld.tsv").write_text("de\tDET\nman\tNOUN\n")
    command = "reproduce", "languages=[eng,nld]", "dictionaries=words", "out=paper"
    first = cli(*command)
    header, _, english, dutch, average = (
        line.split(" | ") for line in Path("paper/table1.md").read_text().splitlines()
    )
    assert len(header) == len(average) == 12
    assert "-" not in english
    assert dutch[-2:] == ["-", "- |"]
    assert Path("paper/figure2.png").exists()
    Path("paper/brown/models/nld.safetensors").unlink()
    again = cli(*command)
    assert again.out == first.out
    assert [line.split(" in ")[0] for line in again.err.splitlines() if "Training" in line] == [
        "Training k-SRC: 1 done"
    ]

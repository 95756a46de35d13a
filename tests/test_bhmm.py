"""The `bhmm` command, and the parts of its model that read words."""

import json
import math
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest
import torch
from oracles import tagged
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor import BhmmSettings
from bibletensor.cli.configuration import launch
from bibletensor.corpus.affixes import INDUCTIONS, SUFFIXES
from bibletensor.corpus.text import Text
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.tagged import read_tagged
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.taggers.bayesian.emitter import Emitter
from bibletensor.taggers.bayesian.inference import Inference
from bibletensor.taggers.bayesian.prediction import Predictor

STEMS = ["".join(letters) for letters in product("bdgklm", "aeiou", "prs")]
FILES = ["labelled=labelled.txt", "text=text.txt", "unlabelled=words.txt", "sweeps=20", "out=run"]


@pytest.fixture(autouse=True)
def files(isolated):
    """Write a language whose nouns end in -un and verbs in -ek. They come in either order, so only suffixes tell."""
    lines = [
        f"ta/D {stem}un/N {stem}ek/V" if number % 2 else f"ta/D {stem}ek/V {stem}un/N"
        for number, stem in enumerate(STEMS)
    ]
    Path("labelled.txt").write_text("\n".join(lines[:20]))
    Path("text.txt").write_text("\n".join(lines[20:]))
    Path("words.txt").write_text(" ".join(STEMS))


def metrics(out="run"):
    return json.loads(Path(out, "metrics.json").read_text())


@pytest.mark.parametrize("induction", INDUCTIONS)
def test_suffixes_are_induced(induction):
    stems = [f"{stem}{stem[0]}o" for stem in STEMS]
    assert set(INDUCTIONS[induction]({stem + ending for stem in stems for ending in ("", "un", "ek")})) == {"un", "ek"}


def test_no_suffix_starts_with_a_combining_mark():
    assert SUFFIXES.splits("ঘরের")[::-1] == [("ঘ", "রের"), ("ঘরে", "র")]
    assert SUFFIXES.splits("cafe\u0301")[::-1] == [("c", "afe\u0301"), ("ca", "fe\u0301"), ("caf", "e\u0301")]


@pytest.mark.parametrize(("only", "symbols"), [(False, ["sting", "\ting", "xyz"]), (True, ["\ting", "\ting", "xyz"])])
def test_the_hybrid_emits_suffixes_only_for_words_outside_the_lexicon(only, symbols):
    emitter = Emitter(TagDictionary.from_tagged(tagged("sting/N running/V the/D")), ["g", "ing"], only, None, False)
    assert list(map(emitter.symbol, ["sting", "going", "xyz"])) == symbols
    assert emitter.base(["sting", "\ting", "xyz"]).tolist() == [[0, 1, 0], [0, 1, 1], [1, 1, 1]]


def test_prediction_backs_off_from_the_word_to_two_words_before_to_one():
    predictor = Predictor.train(tagged("a/A b/B c/C", "b/B d/D", "b/B d/D"))
    text = Text.from_sentences([["a", "b", "a"], ["a", "b", "?"], ["?", "b", "?"], ["?", "?"]])
    prediction = predictor.predict(text, torch.ones(11, 4, dtype=torch.bool))
    assert prediction.tokens.tolist() == [0, 1, 2, 3, 4, 5, 7, 8]
    assert "".join("ABCD"[tag] for tag in prediction.logs.argmax(1)) == "ABAABCBD"


@pytest.mark.parametrize(
    "content",
    [
        "a_b\tX\n/\tY\nc\n\n1/2\tX\n",
        "\ufeffword\ttag\r\na_b\tX \r\n/\tY\r\nc\t\r\n\t\r\n\r\n1/2\tX",
        "a_b X\n/ Y\nc\n\n1/2 X\n",
        "<Sentence id=1>\na_b_X /_Y c\n</Sentence>\n\ufeff1/2_X\n",
        "a_b/X //Y c\n1/2/X\n",
        "".join(
            f"{row}\t_\t_\t{tag}\t_\t_\t_\t_\t_\n"
            for row, tag in [("1\ta_b", "X"), ("2\t/", "Y"), ("3\tc", "_"), ("\n1\t1/2", "X")]
        ),
    ],
)
def test_every_tagged_format_reads_alike(content):
    Path("in.txt").write_bytes(content.encode())
    assert read_tagged(Path("in.txt")) == [[("a_b", "X"), ("/", "Y"), ("c", None)], [("1/2", "X")]]


def test_the_default_writes_text_metrics_suffixes_curves_and_a_model(cli):
    assert "accuracy" in cli("bhmm", *FILES).out
    assert metrics()["accuracy"] == 100
    assert metrics()["unseen_word_rate"] == pytest.approx(66.667)
    assert read_tagged(Path("run/tagged.conllu")) == read_tagged(Path("text.txt"))
    assert Path("run/suffixes.tsv").read_text() == "ek\t180\nun\t180\n"
    varying = {f"sampler/{name}" for name in ("log_joint", "changed", "chain_agreement")}  # The rest stay constant.
    assert varying | {"accuracy/final"} == set(EventAccumulator("run/tensorboard").Reload().Tags()["scalars"])
    assert bibletensor.load("run/models/bhmm.safetensors").tag(["ta", "zozek", "zozun"]) == [
        ("ta", "D"),
        ("zozek", "V"),
        ("zozun", "N"),
    ]
    assert json.loads(cli("evaluate", "run/models/bhmm.safetensors", "text.txt", "--json").out)["accuracy"] == 100


@pytest.mark.parametrize(
    "settings", ["suffixes=true", "suffixes=only", "model=is_dp", "model=is decoding=last last_temperature=0.08"]
)
def test_the_posters_models_use_suffixes(cli, settings):
    cli("bhmm", *FILES, "recipe=paper", *settings.split())
    assert metrics()["accuracy"] == 100
    assert bibletensor.evaluate(bibletensor.load("run/models/bhmm.safetensors"), "text.txt")["accuracy"] == 100


def test_the_baseline_does_not(cli):
    cli("bhmm", *FILES, "recipe=paper")
    assert metrics()["accuracy"] < 90
    assert metrics()["tags_per_token"] == 2.33


@pytest.mark.parametrize(("lexicon", "threshold", "unseen"), [(1, 1, 0), (1, 2, 66.667), (2, 20, 66.667), (2, 21, 100)])
def test_lexicons_by_threshold(cli, lexicon, threshold, unseen):
    outcome = cli("bhmm", *FILES, "recipe=paper", f"lexicon={lexicon}", f"threshold={threshold}")
    assert metrics()["unseen_word_rate"] == unseen
    assert ("gold tags" in outcome.out) == ("note" in metrics()) == (lexicon == 1)


def test_the_texts_own_tags_do_not_help(cli):
    cli("bhmm", *FILES)
    Path("text.txt").write_text(Path("text.txt").read_text().replace("/N", "/other").replace("/V", "/N"))
    cli("bhmm", *FILES, "out=scrambled")
    assert Path("run/tagged.conllu").read_text() == Path("scrambled/tagged.conllu").read_text()


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_a_users_lexicon_with_an_unused_tag_and_tiny_priors_gives_no_nan(cli, recipe, monkeypatch):
    points = defaultdict(list)
    monkeypatch.setattr(LiveMonitor, "scalar", lambda monitor, curve, value, step: points[curve].append(value))
    Path("lexicon.tsv").write_text("ta\tD\nbap\tN\nbap\tV\nelsewhere\tQ\n")
    Path("text.txt").write_text("ta bap bap\nta bap")
    cli(
        "bhmm",
        "text=text.txt",
        "lexicon=lexicon.tsv",
        f"recipe={recipe}",
        "alpha=0.001",
        "beta=0.001",
        "shared_beta=false",
        "sweeps=20",
        "out=run",
    )
    assert {tag for sentence in read_tagged(Path("run/tagged.conllu")) for _, tag in sentence} <= {"D", "N", "V"}
    assert points["sampler/log_joint"]
    assert all(map(math.isfinite, points["sampler/log_joint"]))


def test_a_bible_serves_as_text_and_untagged_words_are_counted(cli):
    Path("labelled.txt").write_text("de/D man sliep/V")
    assert (
        "1 words have no tag"
        in cli("bhmm", *FILES, f"text={SAMPLE}/bibles/nld.txt", f"unlabelled={SAMPLE}/bibles/deu.xml").err
    )
    assert len(read_tagged(Path("run/tagged.conllu"))) == 40


def test_an_interrupted_run_resumes_to_the_same_model(cli, monkeypatch):
    cli("bhmm", *FILES, "recipe=paper", "out=plain")
    advance = Inference.advance

    def interrupted(self, progress, *arguments):
        if progress.sweep:
            raise KeyboardInterrupt
        return advance(self, progress, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr("bibletensor.commands.bhmm.run.CHECKPOINT_SECONDS", 0)
        patch.setattr(Inference, "advance", interrupted)
        cli("bhmm", *FILES, "recipe=paper", status=130)
    assert "Resuming from sweep 10" in cli("bhmm", *FILES, "recipe=paper").err
    assert Path("run/models/bhmm.safetensors").read_bytes() == Path("plain/models/bhmm.safetensors").read_bytes()


@pytest.mark.parametrize("experiment", ["learning_curves labelled_tokens=3,30", "lexicons threshold=1,2"])
def test_one_multirun_draws_the_curves(cli, experiment):
    assert "suffixes=true" in cli("bhmm", "-m", *FILES, "sweeps=2", *f"experiment={experiment}".split()).out
    assert Path("run/curves.png").read_bytes().startswith(b"\x89PNG")


def quick_run(**changes):
    """Run two sweeps, and return the metrics."""
    settings = {"labelled": "labelled.txt", "text": "text.txt", "sweeps": 2, "out": "run"} | changes
    return bibletensor.bhmm(BhmmSettings(**settings))


def tagged_forms():
    return [[word for word, _ in sentence] for sentence in read_tagged(Path("run/tagged.conllu"))]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("text\tEnglish\nGod zag de zee.\tGod saw it.\nDe aarde was donker.\tIt was dark.\n", id="glossed"),
        pytest.param("id\ttext\n1\tGod zag de zee.\n2\tDe aarde was donker.\n", id="numbered"),
    ],
)
def test_the_text_in_a_table_is_tokenised(content):
    Path("text.txt").write_text(content)
    assert "accuracy" not in quick_run()
    assert tagged_forms() == [["God", "zag", "de", "zee", "."], ["De", "aarde", "was", "donker", "."]]


def test_the_other_columns_of_conllu_are_kept():
    template = (
        "# sent_id = story-7\n"
        "1-2\ttabapun\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "1\tta\tt\t_\t{}\tCase=Nom\t2\tdet\t_\tGloss=the\n"
        "2\tbapun\tbap\t_\t{}\t_\t0\troot\t_\t_\n\n"
    )
    Path("text.conllu").write_text(template.format("_", "_"))
    quick_run(text="text.conllu")
    assert Path("run/tagged.conllu").read_text() == template.format("D", "N")


def test_a_header_is_no_word_and_standard_tags_may_have_any_case(capsys):
    Path("labelled.tsv").write_text("Wolof\tPOS\nde\tDET\nzee\tNOUN\n\nDe\tdet\naarde\tNoun\n")
    quick_run(labelled="labelled.tsv")
    assert bibletensor.load("run/models/bhmm.safetensors").tagset == ("DET", "NOUN")
    assert "in capitals: Noun det" in " ".join(capsys.readouterr().err.split())


def test_other_tags_that_differ_only_in_case_bring_a_warning(capsys):
    Path("labelled.txt").write_text("ta/D bapun/NN\nta/D barun/Nn\n")
    quick_run()
    assert "NN Nn" in " ".join(capsys.readouterr().err.split())


def test_the_texts_tags_and_the_lexicons_may_have_another_case_than_the_labelled_files():
    Path("text.pos").write_text(Path("text.txt").read_text().lower())
    Path("lexicon.tsv").write_text("ta\td\nzozun\tn\n")
    assert quick_run(text="text.pos", lexicon="lexicon.tsv")["tags"].keys() == {"D", "N", "V"}


@pytest.mark.parametrize(
    ("changes", "left_out"), [({}, 20), ({"labelled_tokens": 15}, 5), ({"labelled_tokens": 15, "lexicon": 2}, 20)]
)
def test_sentences_that_are_trained_on_are_tagged_but_not_scored(changes, left_out, capsys):
    Path("both.txt").write_text(Path("labelled.txt").read_text() + "\n" + Path("text.txt").read_text())
    scores = quick_run(text="both.txt", **changes)
    assert scores["left_out_sentences"] == left_out
    assert scores["tokens"] == 3 * (len(STEMS) - left_out)
    assert len(tagged_forms()) == len(STEMS)
    assert f"{left_out} sentences" in capsys.readouterr().err


def test_a_text_that_is_wholly_trained_on_gets_no_accuracy(cli):
    cli("bhmm", *FILES, "text=labelled.txt", "sweeps=2")
    assert "accuracy" not in metrics()


def test_every_file_is_read_in_the_given_encoding():
    files = {"labelled": "ta/D café/N\n", "text": "ta café thé.", "unlabelled": "thé café", "lexicon": "thé\tN\n"}
    for name, content in files.items():
        Path(name).write_text(content, encoding="cp1252")
    quick_run(**{name: name for name in files}, encoding="cp1252")
    assert read_tagged(Path("run/tagged.conllu"))[0][1:3] == [("café", "N"), ("thé", "N")]


@pytest.mark.parametrize("loses_its_model", [False, True])
def test_an_edited_output_is_never_replaced(loses_its_model):
    quick_run()
    output = Path("run/tagged.conllu")
    edited = output.read_text().replace("\tN\t", "\tV\t", 1)
    output.write_text(edited)
    if loses_its_model:
        Path("run/models/bhmm.safetensors").unlink()
    with pytest.raises(bibletensor.UserError, match=r"tagged\.conllu"):
        quick_run(overwrite=not loses_its_model)
    assert output.read_text() == edited


def test_overwriting_replaces_an_untouched_run_but_not_its_own_input():
    quick_run()
    assert quick_run(labelled_tokens=3, overwrite=True)["labelled_tokens"] == 3
    with pytest.raises(bibletensor.UserError, match="is an input"):
        quick_run(labelled="run/tagged.conllu", overwrite=True)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_runs_with_autograd_turned_off(mode):
    quick_run(out="plain")
    with mode():
        quick_run()
    assert Path("run/models/bhmm.safetensors").read_bytes() == Path("plain/models/bhmm.safetensors").read_bytes()


def test_settings_that_have_no_effect_are_named(capsys):
    quick_run(threshold=2, shared_beta=False, suffixes=False, unlabelled="words.txt")
    notes = [line for line in capsys.readouterr().err.splitlines() if "has no effect" in line]
    assert [note.split()[2] for note in notes] == ["shared_beta", "unlabelled", "threshold"]


def test_the_paper_recipe_is_the_same_from_hydra_and_from_python():
    seen = []
    launch("bhmm", ["recipe=paper", "text=a", "labelled=b"], seen.append)
    assert seen == [BhmmSettings.paper(text="a", labelled="b")]


@pytest.mark.parametrize(
    ("settings", "content", "message"),
    [
        ("text=bad.txt", "\n", "bad.txt is empty"),
        ("labelled=bad.txt", "no tags in this line", "bad.txt has no tags"),
        ("labelled=bad.txt", " ".join(f"a/T{number}" for number in range(65)), "limit of 64"),
        ("labelled=null lexicon=bad.txt", "", "empty lexicon"),
        ("lexicon=bad.txt", "a\tX\nb\n", "'b' has no tag"),
        ("lexicon=1 text=bad.txt", "plain words here", "has no tags"),
        ("labelled=null", "", "labelled is missing"),
        ("unlabelled=nowhere", "", "nowhere"),
        ("suffixes=only", "", "hard lexicon"),
        ("encoding=klingon", "", "klingon"),
    ],
    ids=range(10),
)
def test_a_mistake_gives_one_message_and_no_run(cli, settings, content, message):
    Path("bad.txt").write_text(content)
    assert message in cli("bhmm", *FILES, *settings.split(), status=1).err
    assert not Path("run").exists()

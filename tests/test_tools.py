import io
import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import safetensors.torch
import torch
from oracles import tagged

import bibletensor
from bibletensor.data.discovery import SAMPLE
from bibletensor.evaluation.scores import score_tags
from bibletensor.runtime.records import encode

BITEXT = "the dog ||| de hond\nthe cat ||| de kat\n\n ||| leeg\nempty |||\nA dog ||| een hond\na cat ||| een kat\n"


@pytest.fixture
def model(sample_run):
    return sample_run / "models/nld.safetensors"


def column(conllu, index):
    return [line.split("\t")[index] for line in conllu.splitlines() if "\t" in line]


def test_raw_text_from_standard_input_is_split_and_tagged(cli, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\ufeffDe man sliep. Hij at.\r\n\r\n# 1".encode())))
    out = cli("tag", model).out
    assert [line for line in out.splitlines() if "text" in line] == [
        "# text = De man sliep.",
        "# text = Hij at.",
        "# text = # 1",
    ]
    assert column(out, 3)[:7] == ["DET", "NOUN", "VERB", "PUNCT", "PRON", "VERB", "PUNCT"]


def test_conllu_keeps_all_but_the_tag(cli, model):
    lines = [
        "# id",
        "1-2\tdeman" + "\t_" * 8,
        "1\tde\tde\t{}\tx\tF=1\t2\tdet\t_\t_",
        "2\tman\t_\t{}" + "\t_" * 5 + "\tM=1",
        "2.1\te\t_\tX" + "\t_" * 6,
    ]
    template = "\n".join(lines) + "\n\n"
    Path("in.conllu").write_text(template.format("X", "_"))
    assert cli("tag", model, "in.conllu").out == template.format("DET", "NOUN")


def test_the_twelve_tags_go_in_xpos(cli):
    cli("train", "recipe=paper", "languages=[nld]", "out=run")
    Path("in.txt").write_text("De man sliep.")
    out = cli("tag", "run/models/nld.safetensors", "in.txt").out
    assert (column(out, 3), column(out, 4)) == (["_"] * 4, ["DET", "NOUN", "VERB", "."])


def test_python_takes_text_tokens_or_sentences(model):
    loaded, expected = bibletensor.load(model), [("de", "DET"), ("man", "NOUN")]
    assert loaded.tag(["de", "man"]) == expected
    assert loaded.tag("de man") == loaded.tag([["de", "man"]]) == [expected]
    assert loaded.tag("") == loaded.tag([]) == []


def test_decomposed_accents_tag_alike_and_stay_as_typed(sample_run):
    loaded, words = bibletensor.load(sample_run / "models/spa.safetensors"), ["Él", "habló", "allí"]
    decomposed = [unicodedata.normalize("NFD", word) for word in words]
    assert loaded.tag(decomposed) == [(word, tag) for word, (_, tag) in zip(decomposed, loaded.tag(words), strict=True)]


def test_a_saved_model_scores_as_it_did_in_its_run(cli, model, sample_run):
    scores = json.loads(cli("evaluate", model, SAMPLE / "treebanks/nld-dev.conllu", "--json").out)
    in_run = json.loads((sample_run / "metrics.json").read_text())["rounds"]["k-SRC"]["languages"]["nld"]
    assert scores == {key: in_run[key] for key in scores}
    assert "unknown accuracy" in cli("evaluate", model, SAMPLE / "treebanks/nld-dev.conllu").out


def test_scores():
    scores = score_tags(torch.tensor([0, 1, 1, 1, 0]), tagged("a/X b/X c/Y c/Y d/_"), {"a": 0, "b": 1, "d": 2})
    assert [scores[key] for key in ("tokens", "accuracy", "unknown_rate", "known_accuracy", "unknown_accuracy")] == [
        4,
        75,
        50,
        50,
        100,
    ]
    assert scores["tags"]["Y"] == {"precision": 66.667, "recall": 100, "f1": 80, "tokens": 2}
    assert scores["confusions"] == [{"gold": "X", "predicted": "Y", "tokens": 1}]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:-3000] + bytes([content[-3000] ^ 1]) + content[-2999:], "damaged"),
        (lambda content: safetensors.torch.save({"weight": torch.ones(2)}), "not a bibletensor model"),
        (lambda content: encode(model_format=99), "Upgrade"),
    ],
)
def test_a_bad_model_file_is_explained(cli, model, damage, message):
    Path("bad.safetensors").write_bytes(damage(model.read_bytes()))
    assert message in cli("tag", "bad.safetensors", SAMPLE / "README.md", status=1).err


def test_align_writes_a_line_for_each_line(cli):
    Path("in.txt").write_text(BITEXT)
    for links in ("forward", "reverse", "intersect", "grow-diag-final-and"):
        assert cli("align", "in.txt", "--links", links).out == "0-0 1-1\n0-0 1-1\n\n\n\n0-0 1-1\n0-0 1-1\n"


def test_links_are_source_target_in_every_mode():
    sources, targets = [["a"], ["b"], ["c", "a", "b"]] * 9, [["x"], ["y"], ["x", "y"]] * 9
    for links in ("forward", "reverse"):
        assert (2, 1) in bibletensor.align(sources, targets, links)[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [("a ||| b\nc d\n", "in.txt, line 2"), ("", "empty"), ("a " * 5000 + "||| b", "limit")],
    ids=range(3),
)
def test_a_bad_bitext_is_explained(cli, content, message):
    Path("in.txt").write_text(content)
    assert message in cli("align", "in.txt", status=1).err


def test_a_closed_pipe_ends_tagging_quietly(model):
    Path("in.txt").write_text("De man sliep.\n" * 30_000)
    command = [sys.executable, "-m", "bibletensor", "tag", model, "in.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"# sent_id")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_help_comes_without_torch():
    code = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); import bibletensor.__main__"
    out = subprocess.run(
        [sys.executable, "-c", code, "train", "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "data.bibles" in out
    assert out.endswith("False\n")

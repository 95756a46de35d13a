"""Laws that every tagger obeys, and the experiments of the first paper."""

import json
from pathlib import Path

import pytest
import torch
from oracles import tagged
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.discovery import SAMPLE
from bibletensor.evaluation.dictionaries import relation
from bibletensor.formats.treebanks import read_treebank
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ProjectionSettings, project
from bibletensor.taggers.classic.perceptron import coupled_lattice
from bibletensor.taggers.model import Model
from bibletensor.taggers.registry import SETTINGS
from bibletensor.taggers.supervision import Supervision

CONSTRAINED = {name: SETTINGS[name]() for name in ("perceptron", "garrette", "bhmm")}
CONSTRAINED |= {name: SETTINGS[name](constrained=True) for name in ("tnt", "hmm")}


def trained(settings, labelled):
    supervision = Supervision(labelled, TagDictionary.from_tagged(labelled), torch.ones_like(labelled.tags).float())
    tagger = settings.train(supervision, torch.Generator(labelled.text.device).manual_seed(0))
    return Model("eng", tagger, Tokeniser(), supervision.dictionary)


@pytest.fixture
def treebank(device):
    return read_treebank([SAMPLE / "treebanks/eng-train.conllu"], UD).to(device)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_saved_model_tags_as_before_and_each_sentence_on_its_own(name, treebank):
    model, sentences = (
        trained(SETTINGS[name](), treebank),
        [*treebank.text.sentences(), [], ["Unseen"], ["wörds", "7", "?"]],
    )
    model.save("model.safetensors")
    before = model.tag(sentences)
    assert Model.load("model.safetensors", model.device).tag(sentences) == before
    assert [model.tag([sentence])[0] for sentence in sentences] == before


@pytest.mark.parametrize("name", SETTINGS)
def test_a_single_word_is_enough_to_train_on(name):
    assert len(trained(SETTINGS[name](), tagged("amen/INTJ", tagset=UD)).tag(["amen", "again"])) == 2


@pytest.mark.parametrize("name", CONSTRAINED)
def test_constrained_decoding_never_returns_a_forbidden_tag(name, treebank):
    model, words = trained(CONSTRAINED[name], treebank), treebank.text.words
    entries = getattr(model.tagger, "constraints", model.dictionary).entries()
    shuffled = [[words[index] for index in row] for row in torch.randint(len(words), (50, 6))]
    assert all(tag in entries[word] for sentence in model.tag(shuffled) for word, tag in sentence)


def test_a_projected_tag_binds_only_where_the_dictionary_allows_it():
    by_type = torch.tensor([[1, 1, 0]] * 3).bool()
    assert coupled_lattice(by_type, torch.tensor([1, 2, -1])).int().tolist() == [[0, 1, 0], [1, 1, 0], [1, 1, 0]]


@pytest.mark.parametrize("name", SETTINGS)
def test_each_tagger_trains_from_the_command_line_and_repeats_itself(cli, name):
    for out in ("run", "again"):
        cli("train", "recipe=paper", f"tagger={name}", "languages=[nld]", f"out={out}")
    assert Path("run/models/nld.safetensors").read_bytes() == Path("again/models/nld.safetensors").read_bytes()
    scores = json.loads(
        cli("evaluate", "run/models/nld.safetensors", SAMPLE / "treebanks/nld-dev.conllu", "--json").out
    )
    assert scores["accuracy"] == json.loads(Path("run/metrics.json").read_text())["mean_accuracy"]
    curves = EventAccumulator("run/tensorboard").Reload().Tags()["scalars"]
    assert scores["accuracy"] > (35 if SETTINGS[name]().induces_classes else 70)
    assert any(tag.startswith(("k-SRC_", "network_")) for tag in curves)


def test_only_the_most_agreed_verses_keep_their_labels():
    text, votes = Text.from_sentences([["a"], ["b"], ["c"]]), torch.tensor([[2.0, 1], [0, 5], [1, 1]])
    assert project(text, votes, ("X", "Y"), ProjectionSettings(kept_verses=0.5)).labelled.tags.tolist() == [0, 1, -1]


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
    found = [relation(set(own), set("AB")) for own in ("C", "AB", "AC", "A", "ABC")]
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
    trained(SETTINGS["tnt"](), tagged("The/DET dog/NOUN ran/VERB far/ADV", tagset=UD)).save("model.safetensors")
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

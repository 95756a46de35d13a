"""The default tagger."""

import json
import random
import re
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text, count_pairs
from bibletensor.taggers.stacked.adaptation import confident_guesses
from bibletensor.taggers.stacked.evidence import Evidence, Profile, Voter
from bibletensor.taggers.stacked.hashing import HashedWords, Table

CPU = torch.device("cpu")


@pytest.fixture
def model(sample_run, device):
    return bibletensor.load(sample_run / "models/nld.safetensors", device)


@pytest.mark.parametrize(
    ("first", "second", "level"),
    [("Gud", "gud", 0), ("вода", "voda", 1), ("paa", "på", 1), ("quiçon", "kizon", 2), ("cuvar", "kumar", None)],
)
def test_spellings_meet_at_their_level(first, second, level):
    keys = HashedWords.of([first, second], CPU).keys
    assert (keys[0] == keys[1]).tolist() == [level is not None and own >= level for own in range(3)]


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 9))))
def test_a_table_is_a_dictionary_of_sums(pairs):
    keys, values = torch.tensor(pairs, dtype=torch.int32).view(-1, 2).T
    found = Table.summed(keys, values[:, None].float()).rows(torch.arange(-4, 5).int())
    assert found[:, 0].tolist() == [sum(value for key, value in pairs if key == wanted) for wanted in range(-4, 5)]


def test_a_profile_counts_bigrams_within_verses_and_capitals_after_words(device):
    profile = Profile.of(Text.from_sentences([["A", "b", "A"], ["b"], ["a", ".", "B"]]).to(device))
    steps = torch.tensor([[3, 0], [0, 1], [1, 0], [0, 3], [3, 1], [1, 3], [3, 0], [0, 2], [2, 1], [1, 3]])
    assert profile.following.to_dense().tolist() == count_pairs(*steps.T, (4, 4)).tolist()
    assert profile.preceding.to_dense().tolist() == count_pairs(*steps.T, (4, 4)).T.tolist()
    assert profile.counts.tolist() == [[3, 1, 1], [3, 1, 0], [1, 1, 0]]


def test_an_unknown_word_takes_after_those_that_end_like_it(device):
    words = [stem + ending for stem in ("lum", "tor", "bek", "sul", "gan") for ending in ("ati", "ero")]
    votes = torch.eye(2, device=device).repeat(5, 1)
    evidence = Evidence.gather(Profile.of(Text.from_sentences([words]).to(device)), [Voter(votes, None)])
    assert evidence.about(HashedWords.of(["pifati", "pifero", "ЛУМЕРО"], device)).opinions[:, 0].argmax(1).tolist() == [
        0,
        1,
        1,
    ]


def test_probabilities_do_not_depend_on_how_the_text_is_cut_up(model, monkeypatch):
    chance = random.Random(0)
    sentences = [chance.choices([*model.dictionary.words, "Nieuw", "12"], k=size) for size in (1, 30, 0, 2, 1, 9)]
    whole = model.probabilities(Text.from_sentences(sentences))
    assert torch.allclose(whole.sum(1), torch.ones(43))
    alone = torch.cat([model.probabilities(Text.from_sentences([sentence])) for sentence in sentences])
    monkeypatch.setattr("bibletensor.taggers.stacked.tagger.batch_elements", lambda device: 64 * 3)
    for other in (alone, model.probabilities(Text.from_sentences(sentences))):
        assert torch.allclose(whole, other, atol=1e-4)


def test_confidence_goes_in_misc_once(cli, sample_run):
    Path("in.txt").write_text("God zag de zee.")
    Path("in.conllu").write_text(
        first := cli("tag", sample_run / "models/nld.safetensors", "in.txt", "--confidence").out
    )
    assert re.search(r"\tzee\t.*\tConfidence=[01]\.\d\d\|SpaceAfter=No\n.*\tPUNCT\t.*\tConfidence=1.00", first)
    assert cli("tag", sample_run / "models/nld.safetensors", "in.conllu", "--confidence").out == first
    assert (
        "no confidence"
        in cli("tag", sample_run / "models/eng.supervised.safetensors", "in.txt", "--confidence", status=1).err
    )


def test_the_estimate_is_in_the_model_and_needs_no_dev_file(cli, data, model):
    Path("treebanks/nld-dev.conllu").unlink()
    cli("train", *data, "languages=[nld]", "out=run")
    scores = json.loads(Path("run/metrics.json").read_text())["rounds"]["k-SRC"]["languages"]["nld"]
    assert "accuracy" not in scores
    assert 20 < scores["estimate"] == model.estimate <= 95


@pytest.mark.parametrize("tagger", ["stacked", "tnt", "perceptron", "garrette", "bhmm"])
def test_labelled_sentences_overrule_the_projection_and_teach_new_words(cli, tagger):
    sentence = [("God", "PROPN"), ("blorft", "VERB"), ("de", "PART"), ("zee", "NOUN"), (".", "PUNCT")]
    Path("mine.txt").write_text((" ".join(f"{word}/{tag}" for word, tag in sentence) + "\n") * 5)
    cli("train", "languages=[nld]", "data.labelled=mine.txt", f"tagger={tagger}", "out=run")
    assert bibletensor.load("run/models/nld.safetensors").tag([word for word, _ in sentence]) == sentence


@pytest.mark.parametrize(("content", "message"), [("de\tART\nzee\tN\n", "has the tags ART N"), ("\n", "is empty")])
def test_bad_labelled_sentences_give_a_message_and_no_model(cli, content, message):
    Path("mine.tsv").write_text(content)
    assert message in cli("train", "languages=[nld]", "data.labelled=mine.tsv", status=1).err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "setting", ["rounds=2", "tagset=universal", "upper_bound=true", "sources=[deu]", "tagger.teachers=0"]
)
def test_it_works_with_the_other_settings(cli, setting):
    cli("train", "languages=[eng,nld]", setting, "out=run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["mean_accuracy"] > 65
    assert all(scores["accuracy"] > 75 for scores in metrics.get("upper_bound", {}).get("languages", {}).values())


def test_a_words_sure_tokens_settle_its_unsure_ones():
    text = Text.from_sentences([["a", "A", "a", "b"]])
    probabilities = torch.tensor([[0.0, 1], [0, 1], [0.5, 0.5], [0.5, 0.5]])
    assert confident_guesses(text, probabilities).tolist() == [1, 1, 1, -1]


def test_raw_text_makes_the_tagger_surer_of_its_new_words(cli, model):
    Path("story.txt").write_text("God zag de blorft.\n" * 30)
    cli("train", "languages=[nld]", "data.raw=story.txt", "out=run")
    alone, noun = Text.from_sentences([["blorft"]]), UD.index("NOUN")
    after = bibletensor.load("run/models/nld.safetensors").probabilities(alone)
    assert after[0, noun] > model.probabilities(alone)[0, noun]

"""How a user's labels join the projected ones."""

import pytest
import torch
from oracles import tagged

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.registry import SETTINGS
from bibletensor.taggers.supervision import Supervision

VERSES = ["he/PRON said/VERB that/SCONJ we/PRON go/VERB"] * 30 + ["we/PRON go/VERB home/X"]
LEARNERS = {name: SETTINGS[name]() for name in ("tnt", "perceptron", "garrette")}
LEARNERS["bhmm"] = SETTINGS["bhmm"](sweeps=2)
LEARNERS["hmm"] = SETTINGS["hmm"](constrained=True, iterations=3)


def corrected(*sentences):
    verses = tagged(*VERSES, tagset=UD)
    projected = Supervision(verses, TagDictionary.from_tagged(verses), torch.ones(len(verses.tags)))
    return projected.corrected(tagged(*sentences, tagset=UD))


def tags_in_the_text(supervision, word):
    return TagDictionary.from_tagged(supervision.labelled).entries()[word]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_word_list_teaches_rare_and_new_words_but_leaves_a_frequent_word_its_usual_tag(name):
    supervision = corrected("that/PRON", "home/ADV", "quickly/ADV")
    tagger = LEARNERS[name].train(supervision, torch.Generator().manual_seed(0))
    text = Text.from_sentences([["he", "said", "that", "we", "go", "home", "quickly"]])
    assert text.strings(tagger.tag(text), UD) == [["PRON", "VERB", "SCONJ", "PRON", "VERB", "ADV", "ADV"]]


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(["that/PRON"] * 200, id="lone words"),
        pytest.param([" ".join(["that/PRON"] * 20)] * 10, id="lists of one tag"),
        pytest.param(["that/PRON go/VERB " * 100], id="one list with no blank line"),
        pytest.param(["he/_ said/VERB that/PRON"] * 100, id="partial fixes"),
        pytest.param(["he/PRON said/VERB that/PRON"] * 2, id="two sentences"),
    ],
)
def test_labels_that_are_no_fair_sample_only_add_a_tag(labels):
    supervision = corrected(*labels)
    assert "that" not in supervision.settled_words
    assert supervision.dictionary.entries()["that"] == {"SCONJ", "PRON"}
    assert "SCONJ" in tags_in_the_text(supervision, "that")


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(["he/PRON said/VERB that/PRON"] * 3, id="three sentences"),
        pytest.param(["he/PRON said/VERB that/PRON", *["we/PRON go/VERB"] * 50], id="once in a fair sample"),
    ],
)
def test_running_text_overrules_the_projection(labels):
    supervision = corrected(*labels)
    assert supervision.dictionary.entries()["that"] == {"PRON"}
    assert tags_in_the_text(supervision, "that") == {"PRON"}
    assert "that" in supervision.settled_words


def test_lone_words_are_counted_but_are_never_sentences():
    supervision = corrected(*["we/PRON go/VERB"] * 50, "amen/INTJ")
    assert supervision.labelled.text.sentence_count == len(VERSES) + 50
    assert "amen" not in supervision.labelled.text.words
    counts = supervision.label_counts().rows(["amen", "go"])
    assert counts.sum(1).tolist() == [1, len(VERSES) + 50]

"""The classic taggers look a word up by its language's own lower case."""

from dataclasses import replace

import pytest
import torch
from oracles import tagged

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.taggers.registry import SETTINGS
from bibletensor.taggers.supervision import Supervision

CHANGES = {
    "tnt": {},
    "perceptron": {},
    "garrette": {},
    "bhmm": {"sweeps": 2},
    "hmm": {"constrained": True, "iterations": 2},
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_turkish_capital_is_looked_up_as_its_own_small_letter(name):
    gold = tagged(*["ılık/ADJ su/NOUN", "ilik/NOUN su/NOUN"] * 20, tagset=UD)
    gold = replace(gold, text=replace(gold.text, casing="turkic"))
    tagger = SETTINGS[name](**CHANGES[name]).train(Supervision.from_gold(gold), torch.Generator().manual_seed(0))
    text = replace(Text.from_sentences([["ILIK", "su"], ["İLİK", "su"]]), casing="turkic")
    assert [UD[tag] for tag in tagger.tag(text)] == ["ADJ", "NOUN", "NOUN", "NOUN"]

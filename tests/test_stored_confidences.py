"""Stored default taggers give the confidences that they gave when they were saved, and so the same tags on any text."""

import json
from pathlib import Path

import pytest

import bibletensor
from bibletensor.corpus.text import Text

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "confidences.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED["confidences"])
def test_a_stored_model_is_as_sure_as_it_was_even_when_saved_again(name, device):
    tags, confidences = zip(*(pair.split(":") for pair in EXPECTED["confidences"][name].split()), strict=True)
    bibletensor.load(STORED / name).save("again.safetensors")
    for path in (STORED / name, "again.safetensors"):
        model = bibletensor.load(path, device)
        best = model.probabilities(Text.from_sentences(EXPECTED["text"])).max(1)
        assert tuple(model.tagset[tag] for tag in best.indices) == tags
        assert best.values.tolist() == pytest.approx(list(map(float, confidences)), abs=2e-3)

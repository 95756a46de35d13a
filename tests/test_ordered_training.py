"""On CUDA, one seed gives one model only if no sum of floats is left to the order in which threads arrive."""

from pathlib import Path

import pytest
from unordered import UnorderedSums

import bibletensor
from bibletensor.runtime.devices import torch_threads
from bibletensor.runtime.memory import Budget
from bibletensor.taggers.registry import SETTINGS

FEW_STEPS = {
    "bhmm": {"sweeps": 2, "learn_alpha": True, "learn_beta": True, "discriminative": True},
    "garrette": {"propagation_rounds": 2, "em_iterations": 2, "epochs": 1},
    "hmm": {"iterations": 2, "whole_iterations": 1},
    "perceptron": {"epochs": 1},
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def unordered(as_gpu, monkeypatch):
    monkeypatch.setattr(Budget, "workers", lambda *_: 1)  # A dispatch mode sees only its own thread.
    with as_gpu(), torch_threads(1), UnorderedSums() as mode:
        yield mode.places


def train(cache, **changes):
    files = bibletensor.DataSettings("bibles", "treebanks", raw="bibles/nld.txt")
    settings = bibletensor.TrainSettings(data=files, languages=["nld"], device="cpu", cache=cache, out="run", **changes)
    metrics = bibletensor.train(settings, quiet=True)
    assert not metrics["failures"]


@pytest.mark.parametrize("name", SETTINGS)
def test_training_adds_floats_in_a_fixed_order(name, cache, data, unordered):
    train(cache, tagger=SETTINGS[name](**FEW_STEPS.get(name, {})))
    assert not unordered


def test_pretraining_adds_floats_in_a_fixed_order(cache, data, unordered):
    train(cache, tagger=bibletensor.StackedSettings(teachers=2))
    assert not unordered


def test_correcting_adds_floats_in_a_fixed_order(sample_run, cli, unordered):
    Path("answers.tsv").write_text("word\tanswer\nzee\tVERB\nde\tPRON\nzag\tNOUN\n")
    cli("correct", sample_run / "models/nld.safetensors", "answers.tsv", "--out", "new.safetensors", "--device", "cpu")
    on_the_host = "cumsum at taggers/correction/contexts.py"
    assert [place for place in unordered if not place.startswith(on_the_host)] == []


def test_an_encoders_probes_add_floats_in_a_fixed_order(sample_run, cache, data, unordered):
    pytest.importorskip("transformers")
    from encoders import sample_tags, save_encoder

    tags = sample_tags(bibletensor.load(sample_run / "models/nld.safetensors", device="cpu"))
    train(cache, encoder=str(save_encoder(Path("encoder").absolute(), tags)))
    assert not unordered

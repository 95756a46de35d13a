"""Building on the package with its public names: a learner of one's own, and labels of one's own."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import bibletensor
from bibletensor.projection.voting import project
from bibletensor.taggers import registry

PLUGIN = """
from dataclasses import dataclass

from bibletensor.features.extraction import extract
from bibletensor.features.tables import FeatureTables
from bibletensor.taggers.protocol import Fitted, Learner, Need
from bibletensor.taggers.registry import register


@dataclass(frozen=True)
class Likeliest:
    kind = "likeliest"
    tables: FeatureTables
    feature: str

    def tag(self, text):
        return extract(self.tables, text)[self.feature].argmax(1)[text.tokens]

    def to_stored(self):
        return {"tables": self.tables.to_stored(), "feature": self.feature}

    @classmethod
    def from_stored(cls, stored):
        return cls(FeatureTables.from_stored(stored["tables"]), stored["feature"])


@dataclass(frozen=True)
class LikeliestLearner(Learner):
    needs = Need.FEATURES
    feature: str = "votes"

    def fit(self, target, generator, log):
        return Fitted(Likeliest(target.features, self.feature), target.projection.labels.dictionary)


register("mine", LikeliestLearner, Likeliest)
"""


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registrations", dict(registry._registrations))


def test_a_registered_learner_trains_in_two_rounds_and_its_model_loads_only_where_it_is_known():
    plugin = {"__name__": __name__}
    exec(PLUGIN, plugin)
    settings = bibletensor.TrainSettings(tagger=plugin["LikeliestLearner"](), rounds=2, out="run")
    assert bibletensor.train(settings, quiet=True)["finished"]
    assert bibletensor.load("run/models/nld.safetensors").tag(["de", "zee"]) == [("de", "DET"), ("zee", "NOUN")]
    del registry._registrations["mine"]
    with pytest.raises(bibletensor.UserError, match="kind 'likeliest', which is not registered"):
        bibletensor.load("run/models/nld.safetensors")


def test_an_installed_packages_learner_works_on_the_command_line():
    Path("mine.py").write_text(PLUGIN)
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[bibletensor.learners]\nmine = mine\n")
    Path("in.txt").write_text("de zee")

    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "bibletensor", *arguments], check=True, capture_output=True).stdout

    run("train", "languages=[nld]", "tagger=mine", "tagger.feature=mixture", "cache=cache", "out=run")
    assert b"\tNOUN\t" in run("tag", "run/models/nld.safetensors", "in.txt")
    assert json.loads(Path("run/metrics.json").read_text())["mean_accuracy"] > 50


def test_a_learner_that_is_not_registered_or_takes_a_built_in_name_is_told_so():
    @dataclass(frozen=True)
    class Mine(bibletensor.TntSettings):
        pass

    with pytest.raises(bibletensor.UserError, match="Mine is not registered"):
        bibletensor.train(bibletensor.TrainSettings(tagger=Mine()), quiet=True)
    with pytest.raises(bibletensor.UserError, match="built-in learner"):
        registry.register("tnt", Mine, registry.KINDS["tnt"])
    with pytest.raises(bibletensor.UserError, match="lacks kind, tag"):
        registry.register("mine", Mine, Mine)


@pytest.fixture
def tensor():
    return bibletensor.alignment_tensor(bibletensor.TrainSettings())


def entities(words):
    return [{"God": "DEITY", "earth": "PLACE", "the": None}.get(word, "O") for word in words]


def test_any_labels_are_projected_from_a_function_or_from_lists(tensor):
    verses = project(tensor, "nld", {"eng": entities}).sentences()
    labels = dict(verses[0])
    assert (labels["God"], labels["aarde"], labels["en"]) == ("DEITY", "PLACE", "O")
    assert any(label is None for verse in verses for _, label in verse)
    listed = list(map(entities, tensor.bibles["eng"].text.sentences()))
    assert project(tensor, "nld", {"eng": listed}, tagset=["O", "PLACE", "DEITY"]).sentences() == verses


@pytest.mark.parametrize(
    ("voters", "tagset", "message"),
    [
        ({}, None, "no voters"),
        ({"xyz": entities}, None, "'xyz' is not in this tensor"),
        ({"eng": [["O"]]}, None, "verses, but labels for 1"),
        ({"eng": lambda words: ["O"]}, None, "verse 1 of eng needs a list"),
        ({"eng": lambda words: [0] * len(words)}, None, "must be a string"),
        ({"eng": lambda words: [None] * len(words)}, None, "no token has a label"),
        ({"eng": entities}, ["O", "PLACE"], "'DEITY', which is not in the tagset"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tensor, voters, tagset, message):
    with pytest.raises(bibletensor.UserError, match=message):
        project(tensor, "nld", voters, tagset)

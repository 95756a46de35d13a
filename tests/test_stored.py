"""What users stored must open in every later release. Add files to tests/stored; never change those that are there."""

import json
import shutil
from pathlib import Path

import pytest

import bibletensor
from bibletensor.taggers.registry import KINDS

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def test_every_kind_of_tagger_is_stored():
    assert {bibletensor.load(STORED / name).tagger.kind for name in EXPECTED["tags"]} == set(KINDS)


@pytest.mark.parametrize("name", EXPECTED["tags"])
def test_a_stored_model_tags_as_it_did(name):
    (sentence,) = bibletensor.load(STORED / name, "cpu").tag(EXPECTED["text"])
    assert " ".join(tag for _, tag in sentence) == EXPECTED["tags"][name]


@pytest.mark.parametrize("name", EXPECTED["links"])
def test_a_stored_aligner_links_as_it_did(cli, name):
    Path("bitext").write_text(EXPECTED["bitext"])
    assert cli("align", "bitext", "--load", STORED / name).out == EXPECTED["links"][name]


@pytest.mark.parametrize("name", ["run-1", "run-2"])
def test_a_stored_run_gives_its_report_and_dictionary(cli, name):
    shutil.copytree(STORED / name, "run")
    cli("report", "run")
    assert all(part in Path("run/report.html").read_text() for part in ("language-nld", "<svg"))
    assert "zee\tNOUN\t1.000" in cli("export", "run", "dictionary", "nld").out


def test_a_stored_run_exports_links_from_its_bibles(cli, data):
    shutil.copytree(STORED / "run-1", "run")
    assert "zee\tsea" in cli("export", "run", "words", "nld", "eng").out

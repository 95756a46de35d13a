"""The job on real Bibles and treebanks. Skipped where ../shared/data is missing."""

import csv
from pathlib import Path

import pytest

import bibletensor
from bibletensor import DataSettings, TrainSettings
from bibletensor.evaluation.alignment import alignment_error, read_gold_links
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.bitext import read_bitext
from bibletensor.formats.collector import STRAY_TEXT


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Both recipes use this, so that the Bibles are read once."""
    return str(tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize(("recipe", "least"), [(TrainSettings.paper, 62), (TrainSettings, 68)], ids=["paper", "best"])
def test_a_few_real_languages(shared, cache, recipe, least):
    data = DataSettings(str(shared / "bibles"), str(shared / "treebanks"))
    languages = ["hrv", "wol", "glv"]
    settings = recipe(data=data, sources=["eng", "deu", "spa"], languages=languages, books="gospels", cache=cache)
    metrics = bibletensor.train(settings, quiet=True)
    assert metrics["finished"]
    assert metrics["mean_accuracy"] > least
    assert metrics["supervised"]["eng"]["accuracy"] > 91


@pytest.mark.parametrize(("links", "fast_align"), [("intersect", 28.8), ("grow-diag-final-and", 30.7)])
def test_alignment_error_is_near_fast_aligns(shared, links, fast_align):
    folder = shared / "alignments/helfi-grc-fin"
    found = bibletensor.align(*read_bitext(folder / "bitext.txt.gz"), links, bibletensor.Ibm2Settings())
    assert alignment_error(found, read_gold_links(folder / "gold.txt")) < fast_align + 1


def test_the_default_aligner_is_as_good_as_eflomal(shared):
    folder = shared / "alignments/helfi-grc-fin"
    found = bibletensor.align(*read_bitext(folder / "bitext.txt.gz"))
    assert alignment_error(found, read_gold_links(folder / "gold.txt")) < 21.4


def test_the_bayesian_hmm_beats_tnt_on_bengali(shared):
    labelled = str(shared / "bengali/ben-train.tsv.gz")
    text = str(shared / "bengali/ben-test.tsv.gz")
    settings = bibletensor.BhmmSettings(labelled=labelled, text=text, labelled_tokens=5000, sweeps=20, chains=2)
    assert bibletensor.bhmm(settings, quiet=True)["accuracy"] > 76


def expected_rows(folder):
    lines = (folder / "expected.tsv").read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.parametrize("name", ["zefania", "pbc", "usfm", "usx", "usfx", "osis", "ebible"])
def test_real_files_give_the_expected_verses(shared, cli, name):
    folder = shared / "formats" / name
    rows = expected_rows(folder)
    printed = {file: cli("verses", folder / file).out.split("\n") for file in {row["file"] for row in rows}}
    for row in rows:
        lines = [line for line in printed[row["file"]] if line.startswith(f"{row['ref']}\t")]
        assert lines == [f"{row['ref']}\t{row['text']}"]


def test_real_text_with_no_verse_marker_is_reported(shared):
    (problem,) = BibleFiles.at(shared / "formats/usx/eng-bsb-PSA.usx.gz").listing().problems
    assert problem["reason"] == STRAY_TEXT
    assert len(problem["references"]) == 34
    assert "PSA 117:1" in problem["references"]


def test_real_versification_tables_give_the_expected_numbers(shared, cli):
    folder = shared / "formats/versification"
    for row in expected_rows(folder):
        Path("verse.tsv").write_text(f"{row['ref']}\tword")
        assert cli("verses", "verse.tsv", "--versification", folder / row["file"]).out == f"{row['org_ref']}\tword\n"

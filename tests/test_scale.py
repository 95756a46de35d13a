"""Partners, what a large run holds and prints, the cache command, and Hydra's plugins."""

import gc
import json
import os
import re
import shutil
from itertools import product
from pathlib import Path

import pytest
import yaml
from lxml import html

import bibletensor
from bibletensor.corpus.bible import Bible
from bibletensor.pipeline.bibles import describe_losses
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.runtime.cache import RECENT_RESULTS
from bibletensor.runtime.devices import MOST_WORKERS


def second_round(out):
    return json.loads(Path(out, "metrics.json").read_text())["rounds"]["n-1-SRC"]["languages"]


def test_the_overlap_counts_what_two_bibles_share(data):
    path = Path("bibles/eng.txt")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[::2]))
    tensor = bibletensor.alignment_tensor(bibletensor.TrainSettings(data=bibletensor.DataSettings("bibles")))
    dutch, english = (passages.text for passages in tensor.bibles["nld"].shared_passages(tensor.bibles["eng"]))
    overlap = tensor.overlap
    assert overlap.verses("nld", "eng") == dutch.sentence_count == overlap.covered("nld", ["eng"]).sum() < 40
    assert overlap.tokens("nld", "eng") == len(dutch.tokens)
    assert overlap.tokens("eng", "nld") == len(english.tokens)
    assert overlap.cells("nld", "eng") == (dutch.lengths * english.lengths).sum()


def test_with_partners_the_pairs_grow_linearly(cli, data):
    lines = [line for line in Path("bibles/nld.txt").read_text().splitlines(keepends=True) if not line.startswith("#")]
    for number, letter in enumerate("abcdefg", 3):
        Path(f"bibles/qa{letter}.txt").write_text("".join(lines[:number] + lines[number + 1 :]))
    cli("train", *data, "recipe=paper", "sources=[eng]", "partners=2", "out=run", "cache=cache")
    assert [scores["voters"] for scores in second_round("run").values()] == [3] * 11
    # Of the 66 pairs, each target has one with the source, and shares one with each of its two partners.
    assert len(list(Path("cache/links").glob("*.safetensors"))) == 11 + 11


def test_a_run_holds_only_its_voters_and_a_few_other_bibles_and_prints_a_screenful(cli, data, monkeypatch):
    text = Path("bibles/nld.txt").read_text()
    lines = [line for line in text.splitlines(keepends=True) if not line.startswith("#")]
    for number, letters in enumerate(product("abc", "abcdefghijkl")):
        Path(f"bibles/q{''.join(letters)}.txt").write_text("".join([lines[0], "01001002\t\n", *lines[2 : number + 20]]))
    held = []
    write_model = RunFolder.write_model

    def counting(*arguments):
        if len(held) < 2:
            gc.collect()
            held.append(sum(type(value) is Bible for value in gc.get_objects()))
        write_model(*arguments)

    gc.collect()
    before = sum(type(value) is Bible for value in gc.get_objects())
    monkeypatch.setattr(RunFolder, "write_model", counting)
    said = cli("train", *data, "recipe=paper", "rounds=1", "sources=[eng]", "out=run")
    assert max(held) - before <= 1 + RECENT_RESULTS + MOST_WORKERS
    assert len((said.out + said.err).splitlines()) <= 25
    assert "All 40 languages are in the report" in said.out
    cli("report", "run")
    assert Path("run/report.html").read_text().count("empty verses (1)") == 36


def test_a_targets_problems_are_listed_where_the_sources_are_only_named():
    problems = [{"reason": "empty verses", "file": "", "references": ["MRK 1:1"]}]
    described = {f"q{letter}": {"problems": problems, "renumbering": {}} for letter in "abcdefghijklmnop"}
    target, others = describe_losses(described, ["qc"])
    assert target == "qc: empty verses (1): MRK 1:1"
    assert "qa, qb, qd" in others


def test_the_cache_is_shown_and_cleared_and_other_files_are_kept(cli):
    cli("train", "recipe=paper")
    abandoned = Path("user-cache/links", f".{'a' * 32}.partial")
    fresh = Path("user-cache/links", f".{'b' * 32}.partial")
    mine = Path("user-cache/links/mine.safetensors")
    for path in (abandoned, fresh, mine):
        path.write_bytes(bytes(300_000))
    os.utime(abandoned, (0, 0))
    assert re.search(r"links +11 +0\.3", cli("cache").out)
    cli("cache", "user-cache", "--clear", "--only", "links")
    assert sorted(Path("user-cache/links").iterdir()) == [fresh, mine]
    assert re.search(r"bibles +5", cli("cache", "--clear").out)
    assert re.search(r"total +0", cli("cache").out)
    assert "not a folder" in cli("cache", "nowhere", status=1).err
    assert "links" in cli("cache", "--clear", "--only", "..", status=1).err


def test_optuna_finds_the_best_trial(cli):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = ["search=optuna", "hydra.sweeper.n_trials=3", "aligner.tension=interval(0.1,8)"]
    cli("train", "-m", *search, "recipe=paper", "out=s")
    trials = [json.loads(path.read_text())["mean_accuracy"] for path in Path("s").glob("*/metrics.json")]
    assert len(trials) == 3
    assert yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_value"] == max(trials)


def test_a_sweep_ends_with_a_table_of_its_jobs_even_if_one_fails_and_has_a_report(cli, data):
    Path("bibles/ita.txt").write_text("66001001\tRivelazione")
    sweep = ["languages=[nld],[nld,ita]", "projection.dictionary_threshold=0.05,0.25", "tagger=tnt", "sources=[eng]"]
    said = cli("train", "-m", *data, *sweep, "out=sweep", status=1).out
    accuracy = json.loads(Path("sweep/1/metrics.json").read_text())["mean_accuracy"]
    assert re.search(r"job +languages +projection.dictionary_threshold +accuracy +on 12 tags +state", said)
    assert re.search(rf"1 +\['nld'\] +0.25 +{accuracy:.1f} +[\d.]+ +finished", said)
    assert re.search(r"2 +\['nld', 'ita'\] +0.05 .* failed: ita", said)

    Path("sweep/7").mkdir()
    assert "sweep/report.html" in cli("report", "sweep").out
    page = html.parse("sweep/report.html").getroot()
    assert [row[0].text for row in page.get_element_by_id("jobs").iter("tr")] == ["job", "0", "1", "2", "3"]
    _, dutch = page.get_element_by_id("languages").iter("tr")
    assert [dutch[0].text, dutch[2].text] == ["nld", f"{accuracy:.1f}"]


def test_submitit_runs_a_sweep(cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    cli("train", "-m", "launcher=submitit_local", "recipe=paper", "partners=1", "cache=cache", "out=sweep")
    assert len(second_round("sweep/0")) == 5


@pytest.mark.skipif(bool(shutil.which("srun")), reason="would submit a job")
def test_the_slurm_config_composes_and_says_when_there_is_no_cluster(cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    assert "no srun" in cli("train", "-m", "launcher=slurm", "out=sweep", status=1).err

"""Partners, the forecast, the cache command, and Hydra's plugins."""

import json
import os
import re
import shutil
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from lxml import html

import bibletensor
from bibletensor.pipeline import forecast
from bibletensor.runtime.executor import Executor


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


def test_a_long_run_says_what_it_will_cost(cli, monkeypatch):
    def expected_hours(*settings):
        said = cli("train", "recipe=paper", "memory=2", *settings).err.partition("Training")[0]
        assert "of 2.0 GB allowed" in said
        assert "Expected disk" in said
        hours, aligning = re.search(r"time: about ([\d.]+) hours, (\d+)% of it aligning", said).groups()
        return float(hours), int(aligning)

    assert "Expected" not in cli("train", "recipe=paper", "cache=other").err
    monkeypatch.setattr(forecast, "LONG_RUN", 0)
    monkeypatch.setattr(Executor, "rehearse", lambda *_: 10 / forecast.CELL_BYTES)  # A cell takes ten seconds.
    tensor = bibletensor.alignment_tensor(bibletensor.TrainSettings.paper())
    aligning_hours = 10 * sum(tensor.overlap.cells(*pair) for pair in combinations(tensor.bibles, 2)) / 3600

    fresh_hours, fresh_percent = expected_hours()
    cached_hours, cached_percent = expected_hours()
    assert fresh_hours - cached_hours == pytest.approx(aligning_hours, abs=0.11)
    assert fresh_percent == pytest.approx(100 * aligning_hours / fresh_hours, abs=1)
    assert cached_percent == 0


def test_a_rehearsal_divides_the_time_of_its_sample_among_the_bytes():
    seconds = {"small": 1.0, "large": 5.0}
    executor = Executor("cpu", gigabytes=1e-6)  # This leaves room for only one job at a time.
    assert executor.rehearse(lambda batch: seconds[batch[0]], {"small": 1000, "large": 2000}, 50) == 6 / 3000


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

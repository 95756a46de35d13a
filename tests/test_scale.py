"""Partners, the forecast, the cache command, and Hydra's plugins."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

import bibletensor
from bibletensor.alignment.census import Census


def second_round(out):
    return json.loads(Path(out, "metrics.json").read_text())["rounds"]["n-1-SRC"]["languages"]


def test_the_census_counts_what_two_bibles_share(data):
    english = Path("bibles/eng.txt")
    english.write_text("".join(english.read_text().splitlines(keepends=True)[::2]))
    bibles = bibletensor.alignment_tensor(bibletensor.TrainSettings(data=bibletensor.DataSettings("bibles"))).bibles
    census, (dutch, other) = Census(bibles), (own.text for own in bibles["nld"].shared_passages(bibles["eng"]))
    assert census.verses("nld", "eng") == dutch.sentence_count == census.covered("nld", ["eng"]).sum() < 40
    assert (census.tokens("nld", "eng"), census.tokens("eng", "nld")) == (len(dutch.tokens), len(other.tokens))
    assert census.cells("nld", "eng") == (dutch.lengths * other.lengths).sum()
    assert census.closest("nld", ["eng", "deu", "nld"]) == ["nld", "deu", "eng"]


def test_with_partners_the_pairs_grow_linearly(cli, data):
    lines = Path("bibles/nld.txt").read_text().splitlines(keepends=True)
    for number, letter in enumerate("abcdefg", 3):
        Path(f"bibles/qa{letter}.txt").write_text("".join(lines[:number] + lines[number + 1 :]))
    cli("train", *data, "recipe=paper", "sources=[eng]", "partners=2", "out=run", "cache=cache")
    assert [scores["voters"] for scores in second_round("run").values()] == [3] * 11
    assert 11 < len(list(Path("cache/links").glob("*.safetensors"))) <= 11 * 3  # of 66


def test_a_long_run_says_what_it_will_cost(cli, monkeypatch):
    assert "Expected" not in cli("train", "recipe=paper", "cache=other").err
    monkeypatch.setattr("bibletensor.pipeline.forecast.LONG_RUN", 0)
    before = cli("train", "recipe=paper", "memory=2").err.partition("Aligning:")[0]
    assert all(part in before for part in ("10 to align", "time: about 1 min", "of 2.0 GB allowed", "Expected disk"))


def test_the_cache_is_shown_and_cleared_and_other_files_are_kept(cli):
    cli("train", "recipe=paper")
    abandoned, fresh, mine = (
        Path("user-cache/links", name) for name in (f".{'a' * 32}.partial", f".{'b' * 32}.partial", "mine.safetensors")
    )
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
    cli(
        "train",
        "-m",
        "search=optuna",
        "recipe=paper",
        "hydra.sweeper.n_trials=3",
        "aligner.tension=interval(0.1,8)",
        "out=s",
    )
    trials = [json.loads(path.read_text())["mean_accuracy"] for path in Path("s").glob("*/metrics.json")]
    assert len(trials) == 3
    assert yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_value"] == max(trials)


def test_submitit_runs_a_sweep(cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    cli("train", "-m", "launcher=submitit_local", "recipe=paper", "partners=1", "cache=cache", "out=sweep")
    assert len(second_round("sweep/0")) == 5


@pytest.mark.skipif(bool(shutil.which("srun")), reason="would submit a job")
def test_the_slurm_config_composes_and_says_when_there_is_no_cluster(cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    assert "no srun" in cli("train", "-m", "launcher=slurm", "out=sweep", status=1).err

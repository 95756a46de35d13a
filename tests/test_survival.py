"""However a run is cut short, squeezed or shared, it ends with the links and tags of a plain one."""

import errno
import json
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch

import bibletensor
from bibletensor import TrainSettings
from bibletensor.alignment import store
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.bibles import read_verses
from bibletensor.pipeline import fitting
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.devices import MOST_BATCH_ELEMENTS, batch_elements
from bibletensor.runtime.locks import locked

CPU = torch.device("cpu")
RECIPES = {"paper": TrainSettings.paper(), "best": TrainSettings(rounds=2)}
PLACES = ["rounds=2", "out=run", "cache=cache"]


class Outcome(NamedTuple):
    links: dict
    tags: dict
    rounds: list


def outcome(out="run", cache="cache"):
    """Return what a finished run stored: its links, each model's tags for its Bible, and each round's scores."""
    links = {path.name: path.read_bytes() for path in Path(cache, "links").glob("*.safetensors")}
    tags = {}
    for path in Path(out, "models").rglob("*.safetensors"):
        verses = read_verses(next(SAMPLE.glob(f"bibles/{path.name[:3]}.*")))
        tags[path.relative_to(out)] = bibletensor.load(path).tag("\n".join(verse.text for verse in verses))
    metrics = json.loads(Path(out, "metrics.json").read_text())
    assert metrics["finished"]
    assert len(links) == 10  # Every pair of the five Bibles is aligned.
    assert len(tags) == 2 * 5 + 3  # Each has a model from each round, and three are sources.
    rounds = [(name, record["mean_accuracy"], list(record["languages"])) for name, record in metrics["rounds"].items()]
    return Outcome(links, tags, rounds)


def train(recipe="paper", **changes):
    return bibletensor.train(replace(RECIPES[recipe], **{"out": "run", "cache": "cache"} | changes), quiet=True)


@pytest.fixture(scope="module")
def two_threads():
    """Here and in child processes, so that each op has one thread however the work is shared."""
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    with pytest.MonkeyPatch.context() as patches:
        patches.setenv("OMP_NUM_THREADS", "2")
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def plain(tmp_path_factory, two_threads):
    found = {}
    for recipe in RECIPES:
        places = {name: str(tmp_path_factory.mktemp(name)) for name in ("out", "cache")}
        train(recipe, **places)
        found[recipe] = outcome(**places)
    return found


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def fail_when(monkeypatch, module, name, error, condition):
    """Returns the arguments of the calls that got through."""
    original = getattr(module, name)
    calls = []

    def failing(*arguments, **keywords):
        if condition(*arguments):
            raise error
        calls.append(arguments)
        return original(*arguments, **keywords)

    monkeypatch.setattr(module, name, failing)
    return calls


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_killed_at_many_points(plain, recipe):
    done = python(Path(__file__).with_name("killed.py"), "train", f"recipe={recipe}", "rounds=2", "cache=cache")
    (out,) = Path("runs").iterdir()  # with no out, the same command finds its own folder again
    assert done.stdout.count("killed") >= 6
    assert outcome(out) == plain[recipe]
    assert sorted(path.name for path in out.rglob(".*")) == [".lock", ".manifest"]


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("gigabytes", [0.001, 1000])
def test_links_stream_under_a_tiny_budget_and_stay_under_a_large_one(plain, recipe, gigabytes, monkeypatch):
    monkeypatch.setattr("bibletensor.pipeline.bibles.HELD_TOKEN_BYTES", 1000)  # the sample alone fills the tiny one
    calls = fail_when(monkeypatch, Cache, "get", None, lambda *_: False)
    train(recipe, memory=gigabytes)
    assert any(key.stage == "links" for _, key, *_ in calls) == (gigabytes < 1)
    assert outcome() == plain[recipe]


def test_two_concurrent_jobs_on_one_cache(plain):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    python("-m", "bibletensor", "train", "-m", "launcher=joblib", "recipe=paper", "overwrite=false,true", *PLACES)
    assert outcome("run/0") == outcome("run/1") == plain["paper"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_gloo_processes(plain, recipe, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    done = python(*torchrun, "-m", "bibletensor", "train", f"recipe={recipe}", *PLACES)
    assert "Aligning: 5 done" in done.stderr  # the leader's half
    assert done.stdout.count("Models and metrics") == 1
    assert outcome() == plain[recipe]


def test_a_job_passes_over_the_pairs_that_another_has_claimed(plain, monkeypatch):
    claim = Cache.claim
    taken = []

    def contested(cache, key, wait):
        if wait:
            return claim(cache, key, wait)
        taken.append(key)
        return nullcontext(False)

    monkeypatch.setattr(Cache, "claim", contested)
    train()  # the other job dies, so this one aligns them after all
    assert len(taken) == 10
    assert outcome() == plain["paper"]


def test_a_folder_in_use_is_refused(cli):
    with locked(Path("run/.lock"), wait=False):
        assert "another run is at work" in cli("train", "recipe=paper", *PLACES, status=1).err
    assert not Path("run/metrics.json").exists()


@pytest.mark.parametrize("place", ["links", "models", "k-SRC", "samples"])
def test_a_full_disk_stops_the_run_and_the_same_command_goes_on(cli, plain, monkeypatch, place):
    def has_filled_up(partial, path):
        return path.parent.name == place and len(list(path.parent.iterdir())) > 3

    command = ["train", "recipe=paper", "overwrite=true", *PLACES]
    with monkeypatch.context() as patches:
        fail_when(patches, Path, "replace", OSError(errno.ENOSPC, "No space left"), has_filled_up)
        assert cli(*command, status=1).err.count("No space left") == 1
    trained = fail_when(monkeypatch, fitting, "project", None, lambda *_: False)
    cli(*command)
    assert len(trained) == 10 if place == "links" else len(trained) <= 9
    assert outcome() == plain["paper"]


def test_links_that_cannot_fit_the_disk_are_not_begun(cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    assert "the links need" in cli("train", "recipe=paper", *PLACES, status=1).err
    assert not Path("cache/links").exists()


def test_running_out_of_device_memory_shrinks_the_batches(as_gpu, monkeypatch):
    short = torch.OutOfMemoryError("CUDA out of memory")
    with as_gpu():
        batches = fail_when(monkeypatch, store, "align_bibles", None, lambda *_: False)
        train(out="roomy", cache="roomy-cache", memory=100)
        assert [len(pairs) for pairs, _ in batches] == [10]
        batches = fail_when(monkeypatch, store, "align_bibles", short, lambda pairs, _: len(pairs) > 3)
        fail_when(monkeypatch, fitting, "project", short, lambda *_: batch_elements(CPU) > MOST_BATCH_ELEMENTS // 4)
        train(memory=100)
        assert 1 < max(len(pairs) for pairs, _ in batches) <= 3
    assert outcome() == outcome("roomy", "roomy-cache")


def test_a_gpu_aligns_the_words_and_pieces_of_all_the_targets_in_one_batch(as_gpu, monkeypatch):
    monkeypatch.setattr("bibletensor.corpus.pieces.LEAST_STEMS", 1)  # The sample is too small to show affixes.
    batches = fail_when(monkeypatch, store, "align_bibles", None, lambda *_: False)
    with as_gpu():
        assert train("best", rounds=1, memory=100)["finished"]
    assert [len(pairs) for pairs, _ in batches] == [9 + 12]


@pytest.mark.parametrize(
    ("error", "message"), [(IndexError("odd"), "IndexError('odd')"), (MemoryError(), "does not fit")]
)
def test_a_language_that_fails_costs_no_other_and_votes_once_it_is_mended(plain, monkeypatch, error, message):
    with monkeypatch.context() as patches:
        fail_when(patches, fitting, "project", error, lambda tensor, name, *_: name == "nld")
        metrics = train()
    assert list(metrics["failures"]) == ["nld"]
    assert message in metrics["failures"]["nld"][0]
    assert metrics["models"][:4] == ["deu", "eng", "ita", "spa"]
    assert [scores["voters"] for scores in train()["rounds"]["n-1-SRC"]["languages"].values()] == [4] * 5
    assert outcome() == plain["paper"]


def test_a_pair_that_fails_costs_only_its_votes(plain, monkeypatch):
    def is_dutch_and_english(pairs, _):
        return any({"Jezus", "the"} <= {*first.text.words, *second.text.words} for first, second in pairs)

    with monkeypatch.context() as patches:
        fail_when(patches, store, "align_bibles", ValueError("odd"), is_dutch_and_english)
        metrics = train()
    assert "Not aligned with nld" in metrics["failures"]["eng"][0]
    assert [scores["voters"] for scores in metrics["rounds"]["n-1-SRC"]["languages"].values()] == [4, 3, 4, 3, 4]
    train()
    assert outcome() == plain["paper"]


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-9], lambda content: content[::-1]])
def test_damaged_cache_entries_are_rebuilt(plain, damage):
    train(out="first")
    for entry in Path("cache").rglob("*.safetensors"):
        entry.write_bytes(damage(entry.read_bytes()))
    train()
    assert outcome() == plain["paper"]

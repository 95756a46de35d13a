"""Worker processes give the results of a run without them, and outlive neither their stage's failure nor their run."""

import os
import signal
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor.alignment.store import LinkStore
from bibletensor.errors import RunStopped, UserError
from bibletensor.features.vocabulary import Segmentation
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline import fitting
from bibletensor.runtime.cache import Cache, Results, stage_key
from bibletensor.runtime.devices import torch_threads
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.memory import WORKER_BYTES, most_processes
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.runner import LARGE_STAGE_BYTES
from bibletensor.runtime.sending import pack, unpack
from bibletensor.runtime.workers import Workers

LARGE = LARGE_STAGE_BYTES // 2


class Recorder(Monitor):
    def __init__(self):
        self.points = []

    def scalar(self, name, value, step):
        self.points.append((name, value))
        Path("heard").touch()


def waiter():
    """Return a function that waits for a file. A worker cannot import this module, so it is sent by value."""

    def wait_for(name):
        deadline = time.monotonic() + 120
        while not Path(name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait_for


@pytest.fixture(autouse=True)
def two_cores():
    with torch_threads(2):
        yield


def test_a_worker_takes_jobs_shows_its_curves_at_once_and_its_death_or_failure_costs_no_other_job():
    home = os.getpid()
    wait_for = waiter()
    monitor = Recorder()

    def in_worker(action, signal_file):
        def job(name):
            if os.getpid() == home:
                wait_for(signal_file)
                return "home"
            return action()

        return job

    def speak():
        monitor.scalar("loss", 0.5, 1)
        wait_for("heard")
        raise UserError("Mend it.")

    def die():
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)

    sizes = {"a": LARGE, "b": LARGE}
    with Executor("cpu", gigabytes=100, monitor=monitor) as executor:
        done, failed = executor.map("Stage", in_worker(speak, "heard"), sizes)
        assert [*done.values(), *failed.values()] == ["home", "Mend it."]
        assert monitor.points == [("loss", 0.5)]
        assert executor.map("Stage", in_worker(die, "died"), sizes) == ({"a": "home", "b": "home"}, {})
        assert executor.budget.processes == 1


def test_an_error_that_stops_the_run_comes_back_from_a_worker_and_ends_it():
    home = os.getpid()
    wait_for = waiter()

    def job(name):
        if os.getpid() == home:
            return wait_for("pid")
        Path("pid").write_text(str(os.getpid()))
        raise RunStopped("The disk is full.")

    with pytest.raises(RunStopped, match="disk is full"):
        Executor("cpu", gigabytes=100).map("Stage", job, {"a": LARGE, "b": LARGE})
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_small_stages_and_small_budgets_start_no_worker():
    for gigabytes, size in ((100, 1000), (0.9, LARGE)):
        executor = Executor("cpu", gigabytes)
        assert set(executor.map("Stage", lambda _: os.getpid(), {"a": size, "b": size}).done.values()) == {os.getpid()}
        assert executor.budget.processes == 1


def test_the_budget_gives_each_process_its_own_copy_of_what_is_reserved():
    with torch_threads(16):
        assert most_processes(3 * 3000 + 2 * WORKER_BYTES, 3000) == 3
        assert most_processes(3 * 3000 + 2 * WORKER_BYTES, 3001) == 2


def test_one_process_feeds_a_gpu_while_workers_that_cannot_see_it_do_text(as_gpu):
    wait_for = waiter()

    def cut(name):
        wait_for("fed")
        if name == "bad":
            raise UserError("Mend it.")
        return {"process": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}

    def feed(name):
        Path("fed").touch()
        return os.getpid(), cuts[name]

    sizes = dict.fromkeys(["a", "b", "bad"], LARGE)
    keys = {name: stage_key("pieces", name) for name in sizes}
    cuts = Results(Cache("cache", torch.device("cpu")), dict, keys, cut)
    with as_gpu(), Executor("cpu", gigabytes=100) as executor:
        assert executor.fill_ahead(cuts, sizes)
        done, _ = executor.map("Feeding", feed, {"a": LARGE, "b": LARGE})
        with pytest.raises(UserError, match="Mend it"):
            cuts["bad"]
    for feeder, found in done.values():
        assert feeder == os.getpid() != found["process"]
        assert found["gpus"] == "-1"


def test_the_budget_limits_a_gpus_workers_on_the_host(as_gpu):
    with as_gpu(), Executor("cpu", gigabytes=0.9) as executor:
        done, _ = executor.map("Cutting", lambda _: os.getpid(), {"a": LARGE, "b": LARGE}, text=True)
    assert set(done.values()) == {os.getpid()}


def test_a_task_carries_only_what_it_shows_of_a_tensor_and_none_of_the_memo(device):
    executor = Executor(str(device), gigabytes=1)
    memo = executor.memo(10**6)
    memo.put("links", torch.ones(10**5))
    parts = [*torch.arange(10**5, device=device).view(-1, 2).T[:, :3], torch.tensor(True), torch.ones(0, 2).bfloat16()]
    message = pack((parts, memo, executor))
    assert len(message) < 2000
    arrived, _, its_executor = unpack(message, torch.device("cpu"), Monitor())
    torch.testing.assert_close(arrived, [part.cpu() for part in parts])
    assert its_executor.device.type == "cpu"


SCRIPT_WITH_NO_GUARD = """
import os, time, torch
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.runner import LARGE_STAGE_BYTES
print("started", flush=True)
torch.set_num_threads(2)
home = os.getpid()
def job(name):
    if os.getpid() != home:
        print(os.getpid(), flush=True)
    time.sleep(120)
Executor("cpu", 100).map("Stage", job, dict.fromkeys("ab", LARGE_STAGE_BYTES))
"""


def test_a_script_needs_no_main_guard_and_killing_it_ends_its_worker_in_mid_job():
    Path("script.py").write_text(SCRIPT_WITH_NO_GUARD)
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True) as script:
        try:
            assert script.stdout.readline() == "started\n"
            assert psutil.Process(int(script.stdout.readline())).ppid() == script.pid
        finally:
            script.kill()
        assert script.communicate(timeout=30)[0] == ""  # The pipe ends only when the worker has let go of it too.


def test_a_run_whose_jobs_are_done_by_a_worker_gives_the_same_files(monkeypatch):
    changes = {"rounds": 2, "device": "cpu", "tagger": bibletensor.StackedSettings(teachers=3)}

    def files(name):
        found = bibletensor.train(bibletensor.TrainSettings(out=name, cache=f"{name}/cache", **changes), quiet=True)
        assert found["failures"] == {}
        paths = [*Path(name).glob("models/**/*.safetensors"), *Path(name).glob("cache/links/*.safetensors")]
        curves = EventAccumulator(f"{name}/tensorboard").Reload().Tags()["scalars"]
        return {path.relative_to(name): path.read_bytes() for path in paths}, sorted(curves)

    plain = files("plain")
    stages = []
    work_here = Workers.map

    def leave_all_to_the_worker(workers, task, batches, takes_part):
        stages.append(len(batches))
        return work_here(workers, task, batches, takes_part=False)

    monkeypatch.setattr("bibletensor.runtime.runner.LARGE_STAGE_BYTES", 0)
    monkeypatch.setattr(Workers, "map", leave_all_to_the_worker)
    assert files("spread") == plain
    assert len(stages) >= 4


def test_a_text_job_has_the_host_for_its_device_even_with_no_worker(monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.processes.resolve_device", lambda _: torch.device("meta"))
    executor = Executor("meta", gigabytes=1)
    cache = Cache("cache", executor.device)
    assert executor.map("Feeding", lambda _: cache.device.type, {"a": 1}).done == {"a": "meta"}
    assert executor.map("Cutting", lambda _: cache.device.type, {"a": 1}, text=True).done == {"a": "cpu"}


@pytest.mark.parametrize(("many", "tagger", "on_host"), [(2, "tnt", True), (3, "tnt", False), (2, "perceptron", False)])
def test_many_light_fits_are_left_to_a_gpus_workers(cli, as_gpu, monkeypatch, many, tagger, on_host):
    text_stages = set()
    run = Executor._run

    def recording(executor, stage, work, *rest):
        if work.is_text:
            text_stages.add(stage)
        return run(executor, stage, work, *rest)

    monkeypatch.setattr(Executor, "_run", recording)
    monkeypatch.setattr("bibletensor.pipeline.rounds.MANY_TARGETS", many)
    with as_gpu():
        cli("train", f"tagger={tagger}", "languages=[nld,ita]", "sources=[eng]")
    assert "Reading Bibles" in text_stages
    assert "Aligning" not in text_stages
    assert ("Training k-SRC" in text_stages) == on_host


def test_a_gpus_run_reads_cuts_and_fits_in_workers_and_a_bad_bible_costs_no_other(as_gpu, data, monkeypatch):
    Path("bibles/ita.txt").write_bytes(b"01001001\t\xff\xfd\n")
    in_feeder = []
    for owner, name in ((BibleFiles, "read"), (Segmentation, "of"), (fitting, "project")):
        original = getattr(owner, name)

        def noting(*arguments, original=original, name=name, **keywords):
            in_feeder.append(name)
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, noting)
    monkeypatch.setattr("bibletensor.runtime.runner.LARGE_STAGE_BYTES", 0)
    monkeypatch.setattr("bibletensor.pipeline.rounds.MANY_TARGETS", 2)
    settings = bibletensor.TrainSettings(data=bibletensor.DataSettings("bibles", "treebanks"), memory=100)
    with as_gpu():
        metrics = bibletensor.train(settings, quiet=True)
    assert list(metrics["failures"]) == ["ita"]
    assert metrics["models"][:4] == ["deu", "eng", "nld", "spa"]
    assert metrics["mean_accuracy"] > 80
    assert in_feeder == []


def test_a_target_is_trained_while_a_gpu_aligns_the_others_and_gets_the_same_model(as_gpu, monkeypatch):
    def models(name):
        places = {"out": name, "cache": f"{name}/cache"}
        settings = bibletensor.TrainSettings(sources=["eng", "deu"], memory=100, device="cpu", **places)
        with as_gpu():
            assert bibletensor.train(settings, quiet=True)["failures"] == {}
        return {path.name: path.read_bytes() for path in Path(name).glob("models/*")}

    monkeypatch.setattr("bibletensor.runtime.runner.LARGE_STAGE_BYTES", 0)
    monkeypatch.setattr("bibletensor.pipeline.rounds.MANY_TARGETS", 2)
    monkeypatch.setattr("bibletensor.runtime.memory.MOST_BATCH_JOBS", 1)
    with monkeypatch.context() as patches:
        patches.setattr("bibletensor.pipeline.train.prepare_training", lambda _: None)
        in_turn = models("in_turn")

    def align_spanish_words_after_german_is_trained(store, pairs, add=LinkStore.add):
        if any("spa.xml" in bible.file and bible.text.words != bible.lower_case.words for bible in chain(*pairs)):
            waiter()("overlapping/models/deu.safetensors")
            Path("waited").touch()
        return add(store, pairs)

    monkeypatch.setattr(LinkStore, "add", align_spanish_words_after_german_is_trained)
    assert models("overlapping") == in_turn
    assert Path("waited").exists()


def test_workers_fork_from_a_server_that_ends_with_the_command_and_ignores_the_working_folder(data, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    Path("torch.py").write_text("raise SystemExit('A module of the working folder was imported.')")
    program = (
        "import torch, bibletensor.runtime.runner as runner, bibletensor.cli.main as cli, sys;"
        "torch.set_num_threads(2); runner.LARGE_STAGE_BYTES = 0; cli.main();"
        "print('loky' if 'joblib.externals.loky' in sys.modules else 'forked')"
    )
    command = [
        sys.executable,
        "-P",
        "-c",
        program,
        "train",
        *data,
        "tagger=tnt",
        "device=cpu",
        "cache=cache",
        "out=run",
    ]
    # The pipes end only when the server and its workers have let go of them too.
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert outcome.returncode == 0, outcome.stderr
    assert "Traceback" not in outcome.stderr and "working folder" not in outcome.stderr
    assert outcome.stdout.split()[-1] == ("forked" if sys.platform == "linux" else "loky")
    assert Path("run/models/nld.safetensors").exists()

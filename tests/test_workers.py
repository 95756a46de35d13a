"""Worker processes give the results of a run without them, and outlive neither their stage's failure nor their run."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bibletensor
from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.devices import torch_threads
from bibletensor.runtime.executor import LARGE_STAGE_BYTES, Executor
from bibletensor.runtime.memory import WORKER_BYTES, Budget
from bibletensor.runtime.monitor import Monitor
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
        budget = Budget(torch.device("cpu"), limit=3 * 3000 + 2 * WORKER_BYTES, reserved=1000)
        assert budget.most_processes(2000) == 3
        assert budget.most_processes(2001) == 2


SCRIPT_WITH_NO_GUARD = """
import os, time, torch
from bibletensor.runtime.executor import LARGE_STAGE_BYTES, Executor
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
    changes = {"rounds": 2, "tagger": bibletensor.StackedSettings(teachers=3)}

    def files(name):
        found = bibletensor.train(bibletensor.TrainSettings(out=name, cache=f"{name}/cache", **changes), quiet=True)
        assert found["failures"] == {}
        paths = [*Path(name).glob("models/**/*.safetensors"), *Path(name).glob("cache/links/*.safetensors")]
        curves = EventAccumulator(f"{name}/tensorboard").Reload().Tags()["scalars"]
        return {path.relative_to(name): path.read_bytes() for path in paths}, sorted(curves)

    plain = files("plain")
    stages = []
    work_here = Workers.map

    def leave_all_to_the_worker(workers, task, batches, *arguments):
        stages.append(len(batches))
        with monkeypatch.context() as patches:
            patches.setattr(Workers, "_take_one", lambda *_: False)
            yield from work_here(workers, task, batches, *arguments)

    monkeypatch.setattr("bibletensor.runtime.executor.LARGE_STAGE_BYTES", 0)
    monkeypatch.setattr(Workers, "map", leave_all_to_the_worker)
    assert files("spread") == plain
    assert len(stages) >= 10

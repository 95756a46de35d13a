"""What the benchmarks share: their arguments, a clock, a gauge of memory, and the Bibles."""

import argparse
import ctypes
import multiprocessing
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_high
from threading import Event, Thread
from typing import Generic, NamedTuple, TypeVar

import psutil
import torch

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.runtime.devices import resolve_device

Result = TypeVar("Result")
Preparation = Callable[..., Callable[[], object]]  # It does what is not to be measured, and returns the work that is.

RESET_PEAK = "5"  # Writing this to /proc/self/clear_refs makes Linux forget a process's peak memory.
GAUGE_SECONDS = 0.25
GAUGE_SHARE = 0.05  # Reading a process's pages holds it up, so the gauge takes no more of the time than this.
ADOPT_ORPHANS = 36  # With this option of Linux's `prctl`, a process can count the time of a command's fork server.


class Timing(NamedTuple, Generic[Result]):
    """How long a function took, and what it returned."""

    seconds: float
    result: Result


class Cost(NamedTuple):
    """How long some work took, and by how much it raised the host's memory at its peak."""

    seconds: float
    megabytes: float


class ProcessCost(NamedTuple):
    """What a command took, with all the processes that it started."""

    seconds: float
    core_seconds: float
    gigabytes: float  # This is the peak of their resident memory, with shared pages counted once.


def whole_process(arguments: Sequence[object], package: Path | None = None, is_shown: bool = False) -> ProcessCost:
    """Run Python with these arguments, and with bibletensor from the folder `package` if one is given."""
    environment = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    command = [sys.executable, "-P", *map(str, arguments)]
    sizes = [0]
    has_ended = Event()
    ctypes.CDLL(None).prctl(ADOPT_ORPHANS, 1)
    earlier_children = set(psutil.Process().children())

    def gauge(process: psutil.Process) -> None:
        pause = GAUGE_SECONDS
        while not has_ended.wait(pause):
            started = time.perf_counter()
            with suppress(psutil.Error):
                sizes.append(sum(member.memory_full_info().pss for member in [process, *process.children(True)]))
            pause = max(GAUGE_SECONDS, (time.perf_counter() - started) / GAUGE_SHARE)

    before = os.times()
    start = time.perf_counter()
    errors = None if is_shown else subprocess.PIPE
    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=errors, text=True) as process:
        Thread(target=gauge, args=(process,), daemon=True).start()
        _, said = process.communicate()
    seconds = time.perf_counter() - start
    has_ended.set()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.\n{said or ''}")
    psutil.wait_procs(set(psutil.Process().children()) - earlier_children)
    after = os.times()
    core_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return ProcessCost(seconds, core_seconds, max(sizes) / 1e9)


def print_markdown(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table as Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def arguments(description: str | None, *sections: str) -> argparse.Namespace:
    """Parse the arguments of a benchmark that has these sections, and print the hardware that it runs on."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--device", type=resolve_device, default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = parser.parse_args()
    hardware = torch.cuda.get_device_name(options.device) if options.device.type == "cuda" else platform.machine()
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    return options


def timed(function: Callable[[], Result], repeats: int = 1) -> Timing[Result]:
    """Return the median time of some calls, each with the GPU's work finished, and the last call's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return Timing(median_high(seconds), result)


def peak_growth(prepare: Preparation, *arguments: object) -> Cost:
    """Measure the work that `prepare(*arguments)` returns, in one process that starts no worker. This needs Linux."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (prepare, *arguments))


def _measure(prepare: Preparation, *arguments: object) -> Cost:
    work = prepare(*arguments)
    ctypes.CDLL(None).malloc_trim(0)  # The work must not hide in memory that preparing it has freed.
    Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    resident = _status_megabytes("VmRSS")
    seconds = timed(work).seconds
    peak = _status_megabytes("VmHWM")
    return Cost(seconds, peak - resident)


def _status_megabytes(field: str) -> float:
    _, _, rest = Path("/proc/self/status").read_text().partition(f"{field}:")
    kilobytes, *_ = rest.split()
    return int(kilobytes) / 1024


def read_bible(data: Path, language: str) -> Bible:
    """Read all the books of one of the benchmark's Bibles."""
    path = next(data.glob(f"bibles/{language}.*"))
    return BibleFiles.at(path).read(select_books("all"))

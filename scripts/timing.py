"""What the benchmarks share."""

import argparse
import ctypes
import multiprocessing
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import read_verses
from bibletensor.runtime.devices import resolve_device

Result = TypeVar("Result")


def arguments(description: str | None, *sections: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--device", type=resolve_device, default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = parser.parse_args()
    name = torch.cuda.get_device_name(options.device) if options.device.type == "cuda" else platform.machine()
    print(f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    return options


def timed(function: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[repeats // 2], result


def _resident(field: str) -> float:
    """Megabytes, on Linux."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def _measure(prepare: Callable[..., Callable[[], object]], *arguments: object) -> tuple[float, float]:
    work = prepare(*arguments)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident("VmRSS")
    return timed(work)[0], _resident("VmHWM") - before


def peak_growth(prepare: Callable[..., Callable[[], object]], *arguments: object) -> tuple[float, float]:
    """The seconds and further host megabytes of the work that `prepare` returns, in a process of its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (prepare, *arguments))


def read_bible(data: Path, language: str) -> Bible:
    return Bible.from_verses(read_verses(next(data.glob(f"bibles/{language}.*"))), select_books("all"))

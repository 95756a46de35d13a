"""Choosing a device, and keeping it busy."""

import re
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from errno import ENOMEM
from functools import cache
from typing import TypeVar

import torch

from bibletensor.errors import OutOfMemory, UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8  # More would mostly wait for Python's lock.
WIDE_TYPES = {"cuda"}

CPU_BATCH_ELEMENTS = 1 << 18
MOST_BATCH_ELEMENTS = 1 << 26
MEMORY_PER_ELEMENT = 512  # A GPU gets one element of a batch for each this many bytes that it has.

# Allocators, cuBLAS and the CUDA driver each have their own words for it, and no exception class in common.
OUT_OF_MEMORY_PHRASES = (
    "out of memory",
    "allocate memory",
    "not enough memory",
    "_alloc_failed",
    "bad_alloc",
    "bad allocation",
)
WINDOWS_OUT_OF_MEMORY_CODES = (8, 14, 1455)

_batch_halvings: ContextVar[int] = ContextVar("batch_halvings", default=0)


def resolve_device(name: str) -> torch.device:
    """Return the device that a user named. The name `auto` is CUDA where torch can run on it, and else the CPU."""
    if name == "auto":
        name = "cuda" if _has_usable_gpu() else "cpu"
    kind, colon, number = name.partition(":")
    names_a_gpu = kind == "cuda" and (number.isdecimal() or not colon)
    if name != "cpu" and not names_a_gpu:
        raise UserError(f"The device '{name}' is not known. Choose auto, cpu, cuda or cuda:N.")
    if names_a_gpu and int(number or 0) >= torch.cuda.device_count():
        raise UserError(
            f"The device '{name}' was asked for, but torch finds {torch.cuda.device_count()} CUDA GPUs. "
            "Choose the device cpu or auto, or install a CUDA build of torch."
        )
    if names_a_gpu and (mismatch := _build_mismatch(int(number or 0))):
        raise UserError(f"{mismatch} Choose the device cpu, or install a build of torch for this GPU.")
    return torch.device(name)


@cache  # So a process says it only once.
def _has_usable_gpu() -> bool:
    if not torch.cuda.is_available():
        return False
    if mismatch := _build_mismatch(0):
        print(f"{mismatch} The CPU is used.", file=sys.stderr)
    return not mismatch


def _build_mismatch(number: int) -> str:
    """Say so if the installed torch has no code that a GPU can run, and else return an empty string.

    Machine code such as `sm_86` also runs on later GPUs of its major version, and `compute_86` on any later GPU.
    """
    with warnings.catch_warnings(action="ignore"):  # Torch has a long warning of its own, and would then fail.
        major, minor = torch.cuda.get_device_capability(number)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    for kind, built_major, built_minor in builds:
        is_late_enough = (major, minor) >= (int(built_major), int(built_minor))
        if is_late_enough and (kind == "compute" or major == int(built_major)):
            return ""
    if not builds:  # A build for AMD's GPUs names them otherwise.
        return ""
    return f"torch {torch.__version__} was not built for the {torch.cuda.get_device_name(number)} (sm_{major}{minor})."


def make_current(device: torch.device) -> None:
    """Make a numbered GPU this process's own, so that nothing is put on the first one by default."""
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that the host's or a GPU's memory ran out."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError | OutOfMemory):
        return True
    if isinstance(error, OSError):
        return error.errno == ENOMEM or getattr(error, "winerror", None) in WINDOWS_OUT_OF_MEMORY_CODES
    message = str(error).lower()
    return isinstance(error, RuntimeError) and any(phrase in message for phrase in OUT_OF_MEMORY_PHRASES)


@contextmanager
def with_gradients() -> Iterator[None]:
    """Let training compute gradients, even if the caller is under `torch.no_grad()` or `torch.inference_mode()`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def is_wide(device: torch.device) -> bool:
    """Say whether a device wants few, large operations, as a GPU does. A CPU wants those that fit its cache."""
    return device.type in WIDE_TYPES


def batch_elements(device: torch.device) -> int:
    """Return how many elements the largest tensor of one step should have. It is a power of two."""
    if not is_wide(device):
        return CPU_BATCH_ELEMENTS
    elements = MOST_BATCH_ELEMENTS
    if device.type == "cuda":
        fitting = torch.cuda.get_device_properties(device).total_memory // MEMORY_PER_ELEMENT
        elements = min(elements, 1 << (fitting.bit_length() - 1))
    return elements >> _batch_halvings.get()


@contextmanager
def smaller_batches(halvings: int) -> Iterator[None]:
    """Halve a wide device's `batch_elements` this many times, for the enclosed code and the threads that it maps to."""
    token = _batch_halvings.set(halvings)
    try:
        yield
    finally:
        _batch_halvings.reset(token)


def shard_count(device: torch.device, most: int) -> int:
    """Return the number of parts into which to cut one job for `parallel_map`."""
    if is_wide(device):
        return 1
    return min(torch.get_num_threads(), MOST_WORKERS, max(1, most))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give each torch operation of the enclosed code this many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], device: torch.device) -> Iterator[Result]:
    """Map in order, sharing the CPU's threads among the items.

    Gathers and scatters are serial in torch's CPU kernels, so independent items side by side use the
    cores better than threads inside each operation. Nested calls divide the threads that they were given.
    """
    workers = shard_count(device, len(items))
    return pooled_map(function, items, workers, torch.get_num_threads() // workers)


def pooled_map(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int, threads_each: int
) -> Generator[Result, None, None]:
    """Map in order, on `workers` threads whose torch operations each use `threads_each` threads."""
    threads = torch.get_num_threads()
    if workers == 1 and threads_each == threads:
        yield from map(function, items)
        return

    def start_worker() -> None:
        torch.get_num_threads()  # This runs torch's lazy set-up of a thread, which would undo the next line.
        torch.set_num_threads(threads_each)

    context = copy_context()
    pool = ThreadPoolExecutor(workers, initializer=start_worker)
    try:
        yield from pool.map(lambda item: context.copy().run(function, item), items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)

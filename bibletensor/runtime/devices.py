"""Choosing a device, and keeping it busy."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from bibletensor.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8  # more would mostly wait for Python's lock
WIDE_TYPES = {"cuda"}

halvings: Counter[str] = Counter()  # by device type: of its batches, after it ran out of memory


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, number = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (number.isdecimal() or not colon)):
        raise UserError(f"The device '{name}' is not known. Choose auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise UserError(
            f"The device '{name}' was asked for, but torch finds {torch.cuda.device_count()} CUDA GPUs. "
            "Choose the device cpu or auto, or install a CUDA build of torch."
        )
    return torch.device(name)


def is_wide(device: torch.device) -> bool:
    """Whether it wants few, large operations, as a GPU does. A CPU wants those that fit its cache."""
    return device.type in WIDE_TYPES


def batch_elements(device: torch.device) -> int:
    """Elements in one step's largest tensor."""
    if not is_wide(device):
        return 1 << 18
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 1 << 36
    return 1 << min(26, memory.bit_length() - 10) - halvings[device.type]


def ordered_sum(values: Tensor, axis: int) -> Tensor:
    """A sum along an outer axis, which is kept.

    CUDA's `sum` picks its order of adding by the tensor's shape, so its last bits would depend on what
    else is in the batch. A scan adds in order. On a CPU the shapes are fixed.
    """
    if is_wide(values.device):
        return values.cumsum(axis).narrow(axis, -1, 1).clone()
    return values.sum(axis, keepdim=True)


def shard_count(device: torch.device, most: int) -> int:
    """Into how many parts to cut one job for `parallel_map`."""
    return 1 if is_wide(device) else min(torch.get_num_threads(), MOST_WORKERS, max(1, most))


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], device: torch.device) -> Iterator[Result]:
    """Map in order, sharing the CPU's threads among the items.

    Gathers and scatters are serial in torch's CPU kernels, so independent items side by side use the
    cores better than threads inside each op. Nested calls divide the threads that they were given.
    """
    workers = shard_count(device, len(items))
    return pooled_map(function, items, workers, torch.get_num_threads() // workers)


def pooled_map(function: Callable[[Item], Result], items: Sequence[Item], workers: int, share: int) -> Iterator[Result]:
    """Map in order, on `workers` threads whose ops each use `share` threads."""
    threads = torch.get_num_threads()
    if workers == 1 and share == threads:
        yield from map(function, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # runs torch's lazy per-thread set-up, which would undo the next line
        torch.set_num_threads(share)

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)

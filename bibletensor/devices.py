"""Choosing a device, and keeping it busy."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from bibletensor.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8  # each may hold a language pair's cells, about 0.5 GB for two whole Bibles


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


def batch_elements(device: torch.device) -> int:
    """Elements in one step's largest tensor: inside the cache on a CPU, many to a launch on a GPU."""
    return 1 << 18 if device.type == "cpu" else 1 << 26


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], device: torch.device) -> Iterator[Result]:
    """Map in order, sharing the CPU's threads among the items.

    Gathers and scatters are serial in torch's CPU kernels, so independent items side by side use the
    cores better than threads inside each op. Nested calls divide the threads that they were given.
    """
    threads = torch.get_num_threads()
    workers = min(threads, len(items), MOST_WORKERS) if device.type == "cpu" else 1
    if workers <= 1:
        yield from map(function, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # runs torch's lazy per-thread set-up, which would undo the next line
        torch.set_num_threads(threads // workers)

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)

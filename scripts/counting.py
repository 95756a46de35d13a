"""Counts of what a GPU would be asked to do. They are taken on any device, with the batches that a GPU gets."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bibletensor.runtime import devices

# The host waits for these operations, to learn a value or the size of the result.
WAITING = {"_local_scalar_dense", "nonzero", "_unique2", "unique_consecutive", "bincount", "masked_select", "equal"}
# These launch nothing.
FREE = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view", "scalar_tensor", "_local_scalar_dense"}
# These touch their first tensor only where it is indexed.
GATHERS = {"index_select", "index", "gather", "take"}
SCATTERS = {"scatter_add_", "scatter_", "index_add_", "index_put_"}


@dataclass
class Counts:
    """A launch is a torch operation that is not a view. A few, such as a sort, are several kernels on CUDA."""

    launches: int = 0
    host_reads: int = 0
    bytes_moved: int = 0


def _tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def _bytes(values: Tensor) -> int:
    return min(values.nbytes, values.untyped_storage().nbytes())


def _bytes_moved(name: str, read: list[Tensor], written: list[Tensor]) -> int:
    sizes = [_bytes(values) for values in read + written]
    if name in GATHERS:
        sizes[0] = sizes[-1]
    elif name in SCATTERS:
        touched = min(sizes[-2:])
        sizes[0] = touched
        sizes[-1] = touched
    return sum(sizes)


class _Operations(TorchDispatchMode):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        name = function.overloadpacket.__name__
        read = _tensors(args)
        written = _tensors(result)
        is_masked = name == "index" and any(index.dtype == torch.bool for index in read[1:])
        is_unsized = name == "repeat_interleave" and not kwargs.get("output_size")
        if name in WAITING or is_masked or is_unsized:
            self.counts.host_reads += 1
        wraps_its_arguments = name.startswith(("sparse_csr_tensor", "_sparse_compressed_tensor", "sparse_compressed"))
        if not (function.is_view or name in FREE or wraps_its_arguments):
            self.counts.launches += 1
            dense = [[values for values in part if values.layout == torch.strided] for part in (read, written)]
            self.counts.bytes_moved += _bytes_moved(name, *dense)
        return result


class _Copies(TorchFunctionMode):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.tolist, Tensor.cpu):
            self.counts.host_reads += 1
        return function(*args, **(kwargs or {}))


def as_on_a_gpu() -> AbstractContextManager[object]:
    """Return a context in which the CPU gets a GPU's batches."""
    return patch.object(devices, "WIDE_TYPES", {"cpu", "cuda"})


def count_operations(work: Callable[[], object]) -> Counts:
    """Do some work with a GPU's batches, and count what it asks of the device."""
    counts = Counts()
    with as_on_a_gpu(), _Copies(counts), _Operations(counts):
        work()
    return counts

"""Counts of what a GPU would be asked to do. They are taken on any device, with the batches that a GPU gets."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from triton.runtime.jit import JITFunction

from bibletensor.runtime import devices
from bibletensor.runtime.kernels import Kernel

# The host waits for these operations, to learn a value or the size of the result.
WAITING = {"_local_scalar_dense", "nonzero", "_unique2", "unique_consecutive", "bincount", "masked_select", "equal"}
# These launch nothing.
FREE = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view", "scalar_tensor", "_local_scalar_dense"}
UPLOAD = "lift_fresh"  # A tensor that is made from a list or an array is a copy to the device.
# These touch their first tensor only where it is indexed.
GATHERS = {"index_select", "index", "gather", "take"}
SCATTERS = {"scatter_add_", "scatter_", "index_add_", "index_put_"}


@dataclass
class Counts:
    """A launch is a Triton kernel, or a torch operation that is not a view. A sort counts as one."""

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


class Counter(TorchDispatchMode):
    """Counts this thread's operations into whichever `Counts` is being charged."""

    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.counts = counts

    @contextmanager
    def charging(self, counts: Counts) -> Iterator[None]:
        """Charge the enclosed work to other counts."""
        outer = self.counts
        self.counts = counts
        try:
            yield
        finally:
            self.counts = outer

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function.namespace == "bibletensor":
            return function(*args, **kwargs)  # This comes back to `run_kernel`.
        with self:  # Under inference mode, an operation such as `to` or `pad` arrives before it is taken apart.
            result = function.decompose(*args, **kwargs) if torch.is_inference_mode_enabled() else NotImplemented
        if result is NotImplemented:
            result = function(*args, **kwargs)
            self._count(function, _tensors(args), _tensors(result), kwargs)
        return result

    def run_kernel(self, kernel: Kernel, *arguments: Any) -> Any:
        """Count what a kernel's function launches, and take the result from its twin, whose work is not counted."""

        def launch(_: JITFunction, *values: Any, **options: Any) -> None:
            self.counts.launches += 1
            self.counts.bytes_moved += sum(map(_bytes, _tensors(values)))

        with patch.object(JITFunction, "run", launch), self:
            kernel.launch(*arguments)
        with self.charging(Counts()):
            return kernel.twin(*arguments)

    def _count(self, function: Any, read: list[Tensor], written: list[Tensor], kwargs: dict[str, Any]) -> None:
        name = function.overloadpacket.__name__
        is_masked = name == "index" and any(index.dtype == torch.bool for index in read[1:])
        is_unsized = name == "repeat_interleave" and not kwargs.get("output_size")
        if name in WAITING or is_masked or is_unsized:
            self.counts.host_reads += 1
        wraps_its_arguments = name.startswith(("sparse_csr_tensor", "_sparse_compressed_tensor", "sparse_compressed"))
        if name == UPLOAD or not (function.is_view or name in FREE or wraps_its_arguments):
            self.counts.launches += 1
            dense = [[values for values in part if values.layout == torch.strided] for part in (read, written)]
            self.counts.bytes_moved += _bytes_moved(name, *dense)


def as_on_a_gpu() -> AbstractContextManager[object]:
    """Return a context in which the CPU gets a GPU's batches."""
    return patch.object(devices, "WIDE_TYPES", {"cpu", "cuda"})


@contextmanager
def counting(counts: Counts) -> Iterator[Counter]:
    """Give the enclosed work a GPU's batches, and count what it asks of the device."""
    counter = Counter(counts)
    on_host: WeakSet[torch.UntypedStorage] = WeakSet()
    plain_tolist = Tensor.tolist

    def cpu(values: Tensor) -> Tensor:
        """Return a copy that is known to be on the host, so that reading it again costs nothing."""
        if values.untyped_storage() in on_host:
            return values
        counter.counts.host_reads += 1
        with counter.charging(Counts()):
            copy = values.clone()
        on_host.add(copy.untyped_storage())
        return copy

    def tolist(values: Tensor) -> Any:
        counter.counts.host_reads += values.untyped_storage() not in on_host
        return plain_tolist(values)

    with (
        as_on_a_gpu(),
        patch.object(Tensor, "cpu", cpu),
        patch.object(Tensor, "tolist", tolist),
        patch.object(Kernel, "__call__", lambda kernel, *arguments: counter.run_kernel(kernel, *arguments)),
        counter,
    ):
        yield counter


def count_operations(work: Callable[[], object]) -> Counts:
    """Do some work with a GPU's batches, and return what it asks of the device."""
    counts = Counts()
    with counting(counts):
        work()
    return counts

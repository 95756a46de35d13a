"""Counts of what a GPU would be asked to do. They are taken on any device, with the batches that a GPU gets."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bibletensor import devices

# The host waits for these, to learn a value or the size of the result.
WAITING = {"_local_scalar_dense", "nonzero", "_unique2", "unique_consecutive", "bincount", "masked_select", "equal"}
FREE = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view", "scalar_tensor", "_local_scalar_dense"}
INDEXED = {"index_select", "index", "gather", "take", "scatter_add_", "scatter_", "index_add_", "index_put_"}


def _bytes(values: Tensor) -> int:
    return min(values.nbytes, values.untyped_storage().nbytes())


class _Operations(TorchDispatchMode):
    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), function.overloadpacket.__name__
        read, written = ([own for own in tree_leaves(part) if isinstance(own, Tensor)] for part in (args, result))
        is_masked = name == "index" and any(own.dtype == torch.bool for own in read[1:])
        is_unsized = name == "repeat_interleave" and not (kwargs or {}).get("output_size")
        self.counts["host reads"] += name in WAITING or is_masked or is_unsized
        if not function.is_view and name not in FREE:
            sizes = list(map(_bytes, read + written))
            if name in INDEXED:  # the table is touched only where it is indexed
                sizes[0] = sizes[-1] = min(sizes[-1], sizes[-2]) if name.endswith("_") else sizes[-1]
            self.counts.update({"launches": 1, "bytes": sum(sizes)})
        return result


class _Copies(TorchFunctionMode):
    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.counts["host reads"] += function in (Tensor.tolist, Tensor.cpu)
        return function(*args, **(kwargs or {}))


def as_on_a_gpu() -> AbstractContextManager[object]:
    return patch.object(devices, "WIDE_TYPES", {"cpu", "cuda"})


def count_operations(work: Callable[[], object]) -> Counter[str]:
    """Launches are torch ops that are not views; a few, such as a sort, are several kernels on CUDA."""
    counts = Counter[str]()
    with as_on_a_gpu(), _Copies(counts), _Operations(counts):
        work()
    return counts

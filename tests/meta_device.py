"""Run code on torch's meta device, which holds no values, to show that it reads nothing back to the host."""

from dataclasses import is_dataclass, replace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class StaysOnDevice(TorchDispatchMode):
    """A context that counts operations in `ops`, and fails on a host read or on a tensor of another device."""

    ops = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.ops += 1
        assert function is not torch.ops.aten._local_scalar_dense.default, "host read"
        result = function(*args, **(kwargs or {}))
        tensors = [value for value in tree_leaves((args, kwargs, result)) if isinstance(value, torch.Tensor)]
        assert all(value.is_meta or value.ndim == 0 for value in tensors), f"{function} mixes devices"
        return result


def count_operations(function, *arguments):
    """Call a function under `StaysOnDevice`, and return how many operations it launched."""
    with StaysOnDevice() as mode:
        function(*arguments)
    return mode.ops


def floats(*shape):
    """Make a float32 tensor on the meta device."""
    return torch.empty(shape, device="meta")


def integers(*shape, dtype=torch.int64):
    """Make an integer tensor on the meta device."""
    return torch.empty(shape, device="meta", dtype=dtype)


def on_meta(value):
    """Copy a value with all its tensors moved to the meta device, through dataclasses, tuples and lists."""
    if isinstance(value, torch.Tensor):
        return value.to("meta")
    if is_dataclass(value):
        return replace(value, **{name: on_meta(part) for name, part in vars(value).items()})
    if hasattr(value, "_fields"):
        return value._make(map(on_meta, value))
    if isinstance(value, list | tuple):
        return type(value)(map(on_meta, value))
    return value

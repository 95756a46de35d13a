"""Find the sums of floats whose order, and so whose last bits, CUDA leaves to chance."""

import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

SPARSE_PRODUCTS = {"mm", "addmm", "mv", "addmv", "bmm", "_sparse_addmm", "_sparse_mm_reduce_impl"}


class UnorderedSums(TorchDispatchMode):
    """A context that gathers in `places` each such operation and its line. Use it under the `as_gpu` fixture."""

    def __init__(self):
        super().__init__()
        self.places = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__.rstrip("_")
        if is_unordered(name, args, kwargs or {}):
            with _disable_current_modes():
                frames = [frame for frame in traceback.extract_stack() if "/bibletensor/" in frame.filename]
            frame = frames[-1] if frames else traceback.extract_stack()[0]
            self.places.add(f"{name} at {frame.filename.split('/bibletensor/')[-1]}:{frame.lineno}")
        return function(*args, **(kwargs or {}))


def is_unordered(name, args, kwargs):
    tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    if not floats:
        return False
    if name.endswith("backward") and any(kind in name for kind in ("convolution", "attention", "rnn")):
        return True
    if name in SPARSE_PRODUCTS:
        return any(tensor.layout != torch.strided for tensor in floats)
    if name == "cumsum":
        return args[0].ndim > 0 and args[0].numel() == args[0].shape[args[1]] > 1
    if name == "index_add":
        return has_repeats(args[2], 0)
    if name == "scatter_add" or (name == "scatter_reduce" and args[4] in ("sum", "mean", "prod")):
        return has_repeats(args[2], args[1])
    if name == "index_reduce":
        return args[4] in ("mean", "prod") and has_repeats(args[2], 0)
    if name == "put":
        return bool(args[3:] and args[3])  # This says whether to accumulate.
    return name == "bincount"


def has_repeats(indices, axis):
    return indices.ndim > 0 and bool((indices.sort(axis).values.diff(dim=axis) == 0).any())

"""How this project's Triton kernels are compiled. Only the modules of kernels import this, or Triton itself."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # Triton 3.9 warns if this is left to its changing default.


def jit(function: Callable[..., Any]) -> Any:
    """Compile a kernel once for all sizes and addresses. Only its `tl.constexpr` parameters make variants.

    Triton would otherwise build a variant for each pattern of sizes that divide by 16. Each takes seconds, would not
    have been checked against the twin, and might add in another order.

    Kernels loop with `while`, since the interpreter of Triton 3.6 fails on a `range` of a size under NumPy 2.4.
    """
    parameters = inspect.signature(function).parameters.values()
    variables = [parameter.name for parameter in parameters if parameter.annotation is not tl.constexpr]
    return triton.jit(function, do_not_specialize=variables)


def upload(integers: Sequence[int] | Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Put a small table on a device as int32. The host does not wait for the work that is queued there."""
    return torch.tensor(integers, dtype=torch.int32).to(device, non_blocking=True)

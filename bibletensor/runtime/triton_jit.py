"""How this project's Triton kernels are compiled. Only the modules of kernels import this, or Triton itself."""

import inspect
import os
from collections.abc import Callable
from typing import Any

import triton

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # Triton 3.9 warns if this is left to its changing default.


def jit(function: Callable[..., Any]) -> Any:
    """Compile a kernel once for all sizes and addresses.

    Triton would otherwise build a variant for each pattern of sizes that divide by 16. Each takes seconds, would not
    have been checked against the twin, and might add in another order.

    Kernels loop with `while`, since the interpreter of Triton 3.6 fails on a `range` of a size under NumPy 2.4.
    """
    return triton.jit(function, do_not_specialize=list(inspect.signature(function).parameters))

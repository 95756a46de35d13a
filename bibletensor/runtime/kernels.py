"""Fused GPU kernels, each behind the signature of its plain torch twin.

    @fused("bibletensor.alignment.kernels.sums")
    def folded_sum(values: Tensor, axis: int) -> Tensor:
        ...  # This is the twin.

The named module is imported only when a GPU needs it. It has a function of the same name and signature that launches
the kernel, and `trials(device)`, which returns a few small tuples of arguments. It may set INTEGER_TOLERANCE.

A CPU calls the twin directly. A wide device calls the torch operation `bibletensor::<name>`, which is one launch to a
profiler or a dispatch mode. That runs the kernel if it has matched the twin in its trials on this very GPU, and else
the twin. Arguments are positional or named tensors, numbers and booleans, the first of them a tensor, and none is
changed. The result is a new tensor, or a named tuple of new tensors.
"""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from threading import RLock
from typing import Any, ParamSpec, TypeVar, cast

import torch

from bibletensor.runtime.devices import is_out_of_memory, is_wide

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

KERNEL_DEVICE_TYPES = {"cuda"}
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-5

KERNELS: dict[str, "Kernel"] = {}  # These are the kernels of all the modules that have been imported, by name.
_LIBRARY = torch.library.Library("bibletensor", "FRAGMENT")
_CHECKING = RLock()


class Kernel:
    """A twin, the module that has its kernel, and which of the two each device runs."""

    def __init__(self, twin: Callable[..., Any], module: str) -> None:
        self.twin = twin
        self.module = module
        self._chosen: dict[torch.device, Callable[..., Any]] = {}

    def check(self, device: torch.device) -> Callable[..., Any]:
        """Return the kernel's function, or raise an error if it does not match the twin in its trials."""
        module = import_module(self.module)
        launch = getattr(module, self.twin.__name__)
        for arguments in module.trials(device):
            for found, expected in zip(_parts(launch(*arguments)), _parts(self.twin(*arguments)), strict=True):
                if expected.is_floating_point():
                    torch.testing.assert_close(found, expected, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
                else:
                    torch.testing.assert_close(found, expected, rtol=0, atol=getattr(module, "INTEGER_TOLERANCE", 0))
        return launch

    def __call__(self, first: torch.Tensor, *others: Any) -> Any:
        """Run the kernel or the twin, whichever the first argument's device has earned."""
        if first.device.type not in KERNEL_DEVICE_TYPES:
            return self.twin(first, *others)
        with torch.cuda.device_of(first):  # Triton launches on the current device.
            with _CHECKING:
                if first.device not in self._chosen:
                    self._chosen[first.device] = self._choose(first.device)
            return self._chosen[first.device](first, *others)

    def _choose(self, device: torch.device) -> Callable[..., Any]:
        try:
            return self.check(device)
        except Exception as error:  # Triton may be missing, or fail to compile, in ways that have no class in common.
            if is_out_of_memory(error):
                raise
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            name = self.twin.__name__
            warnings.warn(f"The kernel {name} is not used on {device}, so plain torch runs. {reason}", stacklevel=1)
            return self.twin


def fused(module: str) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Declare that a function is the twin of the kernel in this module."""

    def declare(twin: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        name = twin.__name__
        signature = inspect.signature(twin)
        KERNELS[name] = Kernel(twin, module)
        _LIBRARY.define(name + _schema(signature))
        _LIBRARY.impl(name, KERNELS[name], "CompositeExplicitAutograd")
        operation = getattr(torch.ops.bibletensor, name).default

        @wraps(twin)
        def run(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
            if not is_wide(cast(torch.Tensor, arguments[0]).device):
                return twin(*arguments, **named)
            result = operation(*arguments, **named)
            return signature.return_annotation(*result) if isinstance(result, tuple) else result

        return run

    return declare


def _schema(signature: inspect.Signature) -> str:
    """Write a signature as torch does. Whatever is not a number or a boolean is a tensor."""
    plain_types = {int: "int", float: "float", bool: "bool"}
    parameters = (
        f"{plain_types.get(value.annotation, 'Tensor')} {name}" for name, value in signature.parameters.items()
    )
    results = ["Tensor"] * len(getattr(signature.return_annotation, "_fields", ["tensor"]))
    return f"({', '.join(parameters)}) -> ({', '.join(results)})"


def _parts(result: torch.Tensor | tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)

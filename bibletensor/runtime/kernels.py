"""Fused GPU kernels, each behind the signature of its plain torch twin.

    @fused("bibletensor.chain.kernels.sampling")
    def sample_batch(emissions: Tensor, ...) -> Tensor:
        ...  # This is the twin.

The named module is imported only when a GPU needs it. It has a function of the same name and signature that launches
the kernel, and `trials(device)`, which returns a few small tuples of arguments that reach every compiled variant.
If the kernel counts in fixed point, the module also has `from_fixed_point(counts)`, which turns int64 into floats.

A CPU calls the twin directly. A wide device runs the kernel if it has matched the twin in its trials on this very GPU,
and else the twin. Either is the one operation `bibletensor::<name>` to a profiler or a dispatch mode. Arguments are
positional, and their tensors may lie in tuples and lists.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from threading import RLock, Thread
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from bibletensor.runtime.devices import is_out_of_memory, is_wide

Twin = TypeVar("Twin", bound=Callable[..., Any])

KERNEL_DEVICE_TYPES = {"cuda"}
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-5

KERNELS: dict[str, "Kernel"] = {}  # These are the kernels of all the modules that have been imported, by name.
_LIBRARY = torch.library.Library("bibletensor", "FRAGMENT")
_CHECKING = RLock()
# A torch operation cannot take nested tuples, so it finds its call here.
_pending_call: ContextVar[Callable[[], None]] = ContextVar("pending_call")


class Kernel:
    """A twin, the module that has its kernel, and which of the two each device runs."""

    def __init__(self, twin: Callable[..., Any], module: str, trials: str = "trials") -> None:
        self.twin = twin
        self.module = module
        self._trials = trials
        self._chosen: dict[torch.device, Callable[..., Any]] = {}

    @property
    def launch(self) -> Callable[..., Any]:
        """The function that launches the kernel."""
        return cast(Callable[..., Any], getattr(import_module(self.module), self.twin.__name__))

    def trials(self, device: torch.device) -> list[tuple[Any, ...]]:
        """Make the arguments for which the kernel must match its twin."""
        return list(getattr(import_module(self.module), self._trials)(device))

    def check(self, device: torch.device) -> Callable[..., Any]:
        """Return the kernel's function, or raise an error if it does not match the twin in its trials."""
        for arguments, twin_arguments in zip(self.trials(device), self.trials(device), strict=True):
            # The arguments are compared too, since a kernel may add to a table of counts.
            self.compare((self.launch(*arguments), arguments), (self.twin(*twin_arguments), twin_arguments))
        return self.launch

    def __call__(self, *arguments: Any) -> Any:
        """Run the kernel or the twin, whichever the first tensor's device has earned."""
        first = next(tensors_in(arguments))
        if first.device.type not in KERNEL_DEVICE_TYPES:
            return self.twin(*arguments)
        with torch.cuda.device_of(first):  # Triton launches on the current device.
            return self.chosen(first.device)(*arguments)

    def chosen(self, device: torch.device) -> Callable[..., Any]:
        """Return the kernel's function if it matches the twin on the current device, and else the twin."""
        if device not in self._chosen:
            with _CHECKING:
                if device not in self._chosen:
                    self._chosen[device] = self._choose(device)
        return self._chosen[device]

    def compare(self, results: Any, expected_results: Any) -> None:
        """Raise an error unless integers are equal, and floats and fixed-point counts are close."""
        from_fixed_point = getattr(import_module(self.module), "from_fixed_point", None)
        for found, expected in zip(tensors_in(results), tensors_in(expected_results), strict=True):
            if from_fixed_point and expected.dtype == torch.int64:
                found = from_fixed_point(found)
                expected = from_fixed_point(expected)
            if expected.is_floating_point():
                torch.testing.assert_close(found, expected, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
            else:
                torch.testing.assert_close(found, expected, rtol=0, atol=0)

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


def fused(module: str, trials: str = "trials") -> Callable[[Twin], Twin]:
    """Declare that a function is the twin of a kernel in this module, whose function `trials` makes its trials."""

    def declare(twin: Twin) -> Twin:
        name = twin.__name__
        kernel = KERNELS[name] = Kernel(twin, module, trials)
        _LIBRARY.define(f"{name}(Tensor[] arguments) -> ()")
        _LIBRARY.impl(name, lambda _: _pending_call.get()(), "CompositeExplicitAutograd")
        operation = getattr(torch.ops.bibletensor, name).default

        @wraps(twin)
        def run(*arguments: Any) -> Any:
            if not is_wide(next(tensors_in(arguments)).device):
                return twin(*arguments)
            results = []
            token = _pending_call.set(lambda: results.append(kernel(*arguments)))
            try:
                operation(list(tensors_in(arguments)))
            finally:
                _pending_call.reset(token)
            return results[0]

        return cast(Twin, run)

    return declare


def compile_ahead(twins: Sequence[Callable[..., Any]], device: torch.device) -> None:
    """Compile and check some kernels in a thread, so that a machine's first run reads its text meanwhile."""
    if device.type not in KERNEL_DEVICE_TYPES:
        return
    anchor = torch.empty(0, device=device)  # Its device has a number, as those of the kernels' arguments have.

    def check_all() -> None:
        # A kernel that finds no memory now is checked again when it is first needed.
        with torch.cuda.device_of(anchor), suppress(RuntimeError, MemoryError):
            for twin in twins:
                KERNELS[twin.__name__].chosen(anchor.device)

    Thread(target=check_all, name="compiling kernels").start()


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yield the tensors in nested tuples and lists."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for part in value:
            yield from tensors_in(part)


def uniform(device: torch.device, *shape: int) -> Tensor:
    """Draw numbers for a trial, from 0.01 to 1, that depend only on the shape."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.empty(shape, dtype=torch.float32).uniform_(0.01, 1, generator=generator).to(device)

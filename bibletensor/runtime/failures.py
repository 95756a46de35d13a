"""Turning a job's exception into a value, so that it costs no other job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from traceback import extract_tb
from typing import TypeVar

from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.devices import is_out_of_memory

Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result. The exception is not kept, since its traceback would hold the job's tensors."""

    message: str


OUT_OF_MEMORY = Failure("It does not fit in memory, even alone. Choose fewer books, or another device.")


def attempt(function: Callable[[], Result]) -> Result | Failure:
    """Return a function's result or its failure. Only an error that stops the whole run is raised."""
    try:
        return function()
    except RunStopped:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            return OUT_OF_MEMORY
        if isinstance(error, UserError):
            return Failure(str(error))
        frame = extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Failure(f"A fault in bibletensor ({place}): {error!r}. Please report it.")


def describe_failures(failures: Mapping[str, Sequence[str]]) -> str:
    """Write a line for each message, after the name of its language."""
    return "\n".join(f"{name}: {message}" for name, messages in sorted(failures.items()) for message in messages)


def raise_failures(failures: Mapping[str, Sequence[str]]) -> None:
    """Raise one error that names every language that failed, if any did."""
    if failures:
        raise UserError(f"Not every language went through:\n{describe_failures(failures)}")

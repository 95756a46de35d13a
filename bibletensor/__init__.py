"""A part-of-speech tagger for any language that has a bit of the Bible.

The names of `bibletensor.api` are imported on first use, so that `bibletensor --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bibletensor.errors import UserError as UserError
from bibletensor.runtime.collection import collecting_seldom as _collecting_seldom

if TYPE_CHECKING:
    from bibletensor.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__" or not name.startswith("_"):
        with _collecting_seldom():
            api = import_module("bibletensor.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'bibletensor' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), *(name for name in globals() if name.startswith("__"))]

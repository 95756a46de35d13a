"""A part-of-speech tagger for any language that has a bit of the Bible.

Names are imported on first use, so that `bibletensor --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bibletensor.errors import UserError as UserError

if TYPE_CHECKING:
    from bibletensor.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not name.startswith("_") and name in (api := import_module("bibletensor.api")).__all__:
        return getattr(api, name)
    raise AttributeError(f"module 'bibletensor' has no attribute '{name}'")

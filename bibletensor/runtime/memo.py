"""Values that could be read again, but are worth keeping on the device."""

from collections.abc import Hashable
from typing import Any


class Memo:
    """Keeps values for as long as the executor has room for them."""

    def __init__(self, size: int = 0) -> None:
        self.size = size  # The bytes that are set aside. With none, nothing is kept.
        self._values: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is sent none of the values."""
        return Memo, ()

    def get(self, key: Hashable) -> Any:
        """Return the value that was kept under a key, or None."""
        return self._values.get(key)

    def put(self, key: Hashable, value: Any) -> None:
        """Keep a value, if there is room."""
        if self.size:
            self._values[key] = value

    def release(self) -> None:
        """Let go of every value, and keep no more."""
        self.size = 0
        self._values = {}

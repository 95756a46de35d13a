"""What a run tells whoever is watching."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from torch import Tensor

Item = TypeVar("Item")


class Monitor:
    """Receives a run's notes, progress and curves. This base class tells no one."""

    def open(self, folder: Path) -> None:
        """Learn the run's folder, in which curves may be written from now on."""

    def note(self, message: str) -> None:
        """Show something that the user should read."""

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterable[Item]:
        """Pass items through, showing how far the stage has come."""
        return items

    def scalar(self, name: str, value: float, step: int) -> None:
        """Add a point to a curve."""

    def score(self, name: str, value: float, step: int) -> None:
        """Show a result, which is worth seeing even if it is the only one under its name."""

    def spread(self, name: str, values: Tensor, step: int) -> None:
        """Summarise values that are too many for a curve each, such as one for each pair of languages."""

    def outcome(self, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """Keep the run's settings and final scores, for comparing the runs of a sweep."""


class Event(NamedTuple):
    """A call of one of a monitor's methods."""

    method: str
    arguments: tuple[Any, ...]

    def tell(self, monitor: Monitor) -> None:
        """Make the call."""
        getattr(monitor, self.method)(*self.arguments)


class Relay(Monitor):
    """The monitor of a job in another process, which hands on what it is told."""

    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send

    def note(self, message: str) -> None:
        """Hand on a note."""
        self._send(Event("note", (message,)))

    def scalar(self, name: str, value: float, step: int) -> None:
        """Hand on a point of a curve."""
        self._send(Event("scalar", (name, value, step)))

    def score(self, name: str, value: float, step: int) -> None:
        """Hand on a result."""
        self._send(Event("score", (name, value, step)))

    def spread(self, name: str, values: Tensor, step: int) -> None:
        """Hand on many values."""
        self._send(Event("spread", (name, values.cpu(), step)))

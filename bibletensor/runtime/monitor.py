"""What a run tells whoever is watching. This base class tells no one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor

Item = TypeVar("Item")


class Monitor:
    def open(self, folder: Path) -> None:
        """The run has its folder: curves may be written there from now on."""

    def note(self, message: str) -> None:
        """Something that the user should read."""

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterable[Item]:
        """Pass items through, showing how far the stage has come."""
        return items

    def scalar(self, name: str, value: float, step: int) -> None:
        """A point of a curve."""

    def spread(self, name: str, values: Tensor, step: int) -> None:
        """Too many values for a curve each, such as one per language pair."""

    def outcome(self, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """The run's settings and final scores, for comparing a sweep."""

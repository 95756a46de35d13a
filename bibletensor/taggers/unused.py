"""Settings that a user has changed, but that have no effect under the other settings.

A run notes these and goes on, since a sweep may cross settings that only some of its jobs use.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class HasIdleSettings(Protocol):
    """A dataclass of settings, some of which depend on others."""

    def idle_settings(self) -> Mapping[str, str]:
        """Name the settings that have no effect at present, each with what it would need to have one."""
        ...


def describe_idle(key: str, need: str) -> str:
    """Return the note for a setting that has no effect."""
    return f"The setting {key} has no effect without {need}."


def idle_notes(settings: Any, prefix: str = "") -> list[str]:
    """Describe the idle fields of a dataclass that are not at their defaults. The prefix goes before each name."""
    needs = settings.idle_settings() if isinstance(settings, HasIdleSettings) else {}
    return [
        describe_idle(prefix + field.name, needs[field.name])
        for field in fields(settings)
        if field.name in needs and getattr(settings, field.name) != field.default
    ]

"""Settings that a user has changed, but that have no effect under the other settings."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from bibletensor.errors import UserError


def changed_settings(settings: Any, needs: Mapping[str, str]) -> list[str]:
    """Describe those of the idle settings that are not at their defaults.

    Args:
        settings: A dataclass of settings.
        needs: The settings that have no effect at present, each with what it would need to have one.
    """
    return [
        f"{field.name} has no effect without {needs[field.name]}."
        for field in fields(settings)
        if field.name in needs and getattr(settings, field.name) != field.default
    ]


def refuse_unused(descriptions: list[str]) -> None:
    """Refuse the first of a tagger's settings that `changed_settings` described, if there is one."""
    if descriptions:
        raise UserError(f"tagger.{descriptions[0]} Set that too, or leave this setting out.")

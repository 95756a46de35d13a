"""The exception that stands for a user's mistake, and checks that raise it."""

from collections.abc import Collection


class UserError(Exception):
    """Bad input or settings. The message names the file or key, the place and the cure."""


class RunStopped(UserError):
    """A failure that every other language of the run would meet too, such as a full disk."""


class OutOfMemory(UserError):
    """Memory ran out. A run then tries again with less work at once, and a tool shows the message."""


def require_choice(key: str, value: object, choices: Collection[object]) -> None:
    """Refuse a setting that is not one of the choices."""
    if value not in choices:
        raise UserError(f"{key}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def require_range(key: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a setting that lies outside the range, which includes both its ends."""
    if not lowest <= value <= highest:
        raise UserError(f"{key}={value} is out of range. Give a value from {lowest} to {highest}.")

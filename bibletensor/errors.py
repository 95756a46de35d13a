"""The exception that stands for a user's mistake, and checks that raise it."""

from collections.abc import Collection


class UserError(Exception):
    """Bad input or settings. The message names the file or key, the place and the cure."""


class RunStopped(UserError):
    """What would fail every other language too, such as a full disk."""


def require_choice(key: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UserError(f"{key}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def require_range(key: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise UserError(f"{key}={value} is out of range. Give a value from {lowest} to {highest}.")

"""File names that work on every system."""

import re

# Windows takes these for devices, in any case and whatever follows a dot. Four of them are ISO 639 codes too.
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)


def portable_name(name: str) -> str:
    """Return a file's name with an underscore after a Windows device's, so that `con.json` becomes `con_.json`.

    It is the same on every system, so that a folder can be copied from one to another.
    """
    device = _DEVICE_NAME.match(name)
    return f"{device[0]}_{name[device.end() :]}" if device else name

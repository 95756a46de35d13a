"""Writing the figures and tables that sum up several runs, in a folder where a user may keep or edit files."""

import io
import sys
from itertools import count
from pathlib import Path

from matplotlib.figure import Figure

from bibletensor.errors import UserError
from bibletensor.runtime.files import cannot_write, write_atomically

DOTS_PER_INCH = 130


def picture(figure: Figure, path: Path) -> bytes:
    """Draw a figure in the format that a file's ending names."""
    ending = path.suffix.lower().removeprefix(".") or "png"
    if ending not in figure.canvas.get_supported_filetypes():
        raise UserError(f"Cannot draw {path}. Give a .png, .svg or .pdf file.")
    content = io.BytesIO()
    figure.savefig(content, format=ending, dpi=DOTS_PER_INCH)
    return content.getvalue()


def write_keeping_earlier(path: Path, content: bytes) -> None:
    """Write a file under a name that the user did not choose. A different file of that name is renamed, not lost."""
    try:
        if path.is_file() and path.read_bytes() != content:
            names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            print(f"The earlier {path.name} is now {kept}", file=sys.stderr)
    except OSError as error:
        raise cannot_write(path, error) from None
    write_atomically(path, content)

"""Reading and writing files, with every failure as a message that names the file."""

import gzip
import io
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from bibletensor.errors import UserError

STANDARD_INPUT = Path("-")
MEGABYTE = 1 << 20
LONGEST_LINE = 16 * MEGABYTE  # characters


def describe(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def error_at(path: Path, line: int | None, problem: str) -> UserError:
    return UserError(f"{describe(path)}, line {line}: {problem}")


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """A file, a `.gz` file unpacked, or standard input for `-`."""
    try:
        if path == STANDARD_INPUT:
            yield sys.stdin.buffer
        else:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                yield cast(IO[bytes], file)
    except UnicodeDecodeError:
        raise UserError(f"{describe(path)} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is a truncated or damaged gzip file ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {describe(path)}: {error.strerror}. Check the path.") from None


def read_bytes(path: Path, megabytes: int) -> bytes:
    with open_binary(path) as file:
        content = file.read(megabytes * MEGABYTE + 1)
    if len(content) > megabytes * MEGABYTE:
        raise _too_large(path, megabytes)
    return content


def _too_large(path: Path, megabytes: int) -> UserError:
    return UserError(f"{describe(path)} holds more than the limit of {megabytes} MB. Check that it is the right file.")


def read_lines(path: Path, megabytes: int | None = 1024) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. Files joined with `cat` have byte-order marks on later lines too."""
    with open_binary(path) as binary:
        file, size = io.TextIOWrapper(binary, encoding="utf-8"), 0
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
            size += len(line)
            if len(line) == LONGEST_LINE:
                raise error_at(path, number, f"longer than the limit of {LONGEST_LINE:,} characters. Break it up.")
            if megabytes and size > megabytes * MEGABYTE:
                raise _too_large(path, megabytes)
            if "\0" in line:
                raise error_at(path, number, "this is not UTF-8 text. Save it with the encoding UTF-8.")
            yield number, line.rstrip("\n").lstrip("\ufeff")


def write_atomically(path: Path, content: bytes | str) -> None:
    """The file is either as it was or complete, whatever interrupts."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Free some space or choose another place.") from None

"""Reading and writing files, with every failure as a message that names the file."""

import gzip
import io
import os
import sys
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from bibletensor.errors import RunStopped, UserError

STANDARD_INPUT = Path("-")
MEGABYTE = 1 << 20
LONGEST_LINE = 16 * MEGABYTE  # characters


def describe(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def error_at(path: Path, line: int | None, problem: str) -> UserError:
    return UserError(f"{describe(path)}, line {line}: {problem}")


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"{describe(path)} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is a truncated or damaged archive ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {describe(path)}: {error.strerror}. Check the path.") from None


@contextmanager
def open_binary(path: Path, megabytes: int | None = None) -> Iterator[IO[bytes]]:
    """A file, a `.gz` file unpacked, or standard input for `-`."""
    with naming_errors(path):
        if path == STANDARD_INPUT:
            yield sys.stdin.buffer
        elif megabytes and path.stat().st_size > megabytes * MEGABYTE:
            raise _too_large(path, megabytes)
        else:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                yield cast(IO[bytes], file)


def read_start(path: Path) -> bytes:
    """Enough for a header."""
    with open_binary(path) as file:
        return file.read(1 << 16)


def read_archive(path: Path, is_wanted: Callable[[Path], bool], megabytes: int) -> list[tuple[Path, bytes]]:
    """Members of a zip file. None unpacks to more than the size that it declares."""
    with naming_errors(path), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if is_wanted(Path(member.filename))]
        if sum(member.file_size for member in members) > megabytes * MEGABYTE:
            raise _too_large(path, megabytes)
        try:
            return [
                (path / member.filename.lstrip("/"), archive.open(member).read(member.file_size + 1))
                for member in members
            ]
        except (RuntimeError, NotImplementedError):
            raise UserError(f"{path} has a password or an unusual compression. Unpack it first.") from None


def read_bytes(path: Path, megabytes: int) -> bytes:
    with open_binary(path, megabytes) as file:
        content = file.read(megabytes * MEGABYTE + 1)
    if len(content) > megabytes * MEGABYTE:
        raise _too_large(path, megabytes)
    return content


def _too_large(path: Path, megabytes: int) -> UserError:
    return UserError(f"{describe(path)} holds more than the limit of {megabytes} MB. Check that it is the right file.")


def read_lines(path: Path, megabytes: int | None = 1024) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. Files joined with `cat` have byte-order marks on later lines too."""
    with open_binary(path, megabytes) as binary:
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


def cannot_write(path: Path, error: OSError) -> RunStopped:
    return RunStopped(
        f"Cannot write {path}: {error.strerror}. Free some space and run it again, or choose another place."
    )


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """The file is either as it was or complete, whatever interrupts: if `durable`, even a power cut."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None

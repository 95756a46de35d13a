"""Reading and writing files, with every failure as a message that names the file."""

import codecs
import errno
import gzip
import io
import os
import re
import sys
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

import webencodings

from bibletensor.errors import RunStopped, UserError

STANDARD_INPUT = Path("-")
MEGABYTE = 1 << 20
LONGEST_LINE = 16 * MEGABYTE  # This counts characters.
CHUNK_BYTES = 1 << 16
BYTE_ORDER_MARK = "\ufeff"

_PARTIAL_ENDING = ".partial"
_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{32}" + re.escape(_PARTIAL_ENDING))
_ENCODING_CURE = (
    "Save it with the encoding UTF-8, or name its encoding, as in --encoding windows-1252 "
    "(data.encoding=windows-1252 for train, encoding=windows-1252 for bhmm)."
)


def describe(path: Path) -> str:
    """Return a file's name as a message gives it."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def error_at(path: Path, line: int | None, problem: str) -> UserError:
    """Return the error for a problem on one line of a file."""
    return UserError(f"{describe(path)}, line {line}: {problem}")


def format_suffix(path: Path) -> str:
    """Return the ending that tells a file's format, in lower case and without any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def folder_files(folder: Path) -> list[Path]:
    """List a folder's files in order, without hidden ones, and without `x.gz` where `x` lies beside it."""
    with naming_errors(folder):
        paths = {path for path in folder.iterdir() if not path.is_dir() and not path.name.startswith(".")}
    return sorted(path for path in paths if path.suffix != ".gz" or path.with_suffix("") not in paths)


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read a file into a message that names it."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is a truncated or damaged archive ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {describe(path)}: {error.strerror}. Check the path.") from None


def _too_large(path: Path, megabytes: int) -> UserError:
    return UserError(f"{describe(path)} holds more than the limit of {megabytes} MB. Check that it is the right file.")


@contextmanager
def open_binary(path: Path, megabytes: int | None = None) -> Iterator[io.BufferedIOBase]:
    """Open a file, unpacking it if it ends in `.gz`. The path `-` is standard input."""
    with naming_errors(path):
        if path == STANDARD_INPUT:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
        elif megabytes and path.stat().st_size > megabytes * MEGABYTE:
            raise _too_large(path, megabytes)
        else:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                yield file


def read_start(path: Path) -> bytes:
    """Read enough of a file to hold its header."""
    with open_binary(path) as file:
        return file.read(CHUNK_BYTES)


def read_bytes(path: Path, megabytes: int) -> bytes:
    """Read a whole file, which may unpack to no more than the given size."""
    with open_binary(path, megabytes) as file:
        content = file.read(megabytes * MEGABYTE + 1)
    if len(content) > megabytes * MEGABYTE:
        raise _too_large(path, megabytes)
    return content


def list_archive(path: Path, megabytes: int | None = None) -> list[Path]:
    """List the files in a zip file, each as a path below the zip file's own. Together they may have a size limit."""
    with open_binary(path) as file, zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    if megabytes and sum(member.file_size for member in members) > megabytes * MEGABYTE:
        raise _too_large(path, megabytes)
    return sorted(_member_path(path, member) for member in members)


def read_archive(path: Path, is_wanted: Callable[[Path], bool], megabytes: int) -> dict[Path, bytes]:
    """Read some of the files that `list_archive` names. None unpacks to more than the size that it declares."""
    with open_binary(path) as file, zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if is_wanted(_member_path(path, member))]
        if sum(member.file_size for member in members) > megabytes * MEGABYTE:
            raise _too_large(path, megabytes)
        try:
            return {_member_path(path, member): archive.open(member).read(member.file_size + 1) for member in members}
        except (RuntimeError, NotImplementedError):
            raise UserError(f"{path} has a password or an unusual compression. Unpack it first.") from None


def _member_path(archive: Path, member: zipfile.ZipInfo) -> Path:
    return archive / member.filename.replace("\\", "/").lstrip("/")


def find_encoding(name: str | None, declared_in: Path | None = None) -> webencodings.Encoding:
    """Look up an encoding by its name on the web or in Python. No name means UTF-8."""
    name = str(name or "utf-8")
    if encoding := webencodings.lookup(name):
        return encoding
    try:
        "a".encode(name)  # This fails for codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        subject = f"{declared_in}: its encoding" if declared_in else "The encoding"
        raise UserError(f"{subject} '{name}' is not known. Give one such as utf-8 or windows-1252.") from None
    return webencodings.Encoding(name, codecs.lookup(name))


def _decode(path: Path, chunks: Iterable[bytes], encoding: str | None, cure: str | None = None) -> Iterator[str]:
    """Decode by a byte-order mark, or else by the given encoding, with every kind of line end as a line feed.

    The last chunk must be empty.
    """
    decoder = webencodings.IncrementalDecoder(find_encoding(encoding), errors="strict")
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    for chunk in chunks:
        # The decoder would hold back a pipe's first line while it is shorter than a byte-order mark.
        is_short_line = decoder.encoding is None and len(chunk) < len(codecs.BOM_UTF8) and chunk.endswith(b"\n")
        try:
            text = decoder.decode(chunk, final=not chunk or is_short_line)
            _, holds_return = line_ends.getstate()
            if holds_return or "\r" in text:  # Translating line ends takes as long as decoding.
                text = line_ends.decode(text, final=not chunk)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(decoder.encoding.codec_info.name, "ignore")
            text = line_ends.decode(before + "\0")  # The null character marks the place for the check below.
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise error_at(path, line, f"this is not {decoder.encoding.name.upper()} text. {cure or _ENCODING_CURE}")
        line += text.count("\n")
        yield text


def decode_text(path: Path, content: bytes, encoding: str | None = None, cure: str | None = None) -> str:
    """Decode the whole of a file that was read already, as `read_lines` does.

    Where the encoding is declared and not given, `cure` says what to do if it is wrong.
    """
    return "".join(_decode(path, [content, b""], encoding, cure))


def _read_chunks(path: Path, megabytes: int | None) -> Iterator[bytes]:
    """Give a file's bytes as soon as they can be had, and then an empty chunk."""
    size = 0
    with open_binary(path, megabytes) as file:
        while chunk := file.read1(CHUNK_BYTES):
            size += len(chunk)
            if megabytes and size > megabytes * MEGABYTE:
                raise _too_large(path, megabytes)
            yield chunk
    yield b""


def read_lines(path: Path, megabytes: int | None = 1024, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Give a file's numbered lines without their ends, and each line of a pipe as it comes.

    A byte-order mark tells the encoding. Without one it is the given encoding, or else UTF-8.
    """
    return chain.from_iterable(read_line_batches(path, megabytes, encoding))


def read_line_batches(
    path: Path, megabytes: int | None = 1024, encoding: str | None = None
) -> Iterator[list[tuple[int, str]]]:
    """Give the lines of `read_lines` in lists of those that arrived together. A list may be empty."""
    number = 1
    unfinished = ""
    for text in _decode(path, _read_chunks(path, megabytes), encoding):
        lines = text.split("\n")
        lines[0] = unfinished + lines[0]
        if len(lines[0]) >= LONGEST_LINE:
            raise error_at(path, number, f"longer than the limit of {LONGEST_LINE:,} characters. Break it up.")
        unfinished = lines.pop()
        # Files joined with `cat` have byte-order marks on later lines too.
        yield list(enumerate((line.lstrip(BYTE_ORDER_MARK) for line in lines), number))
        number += len(lines)
    if unfinished:
        yield [(number, unfinished.lstrip(BYTE_ORDER_MARK))]


def cannot_write(path: Path, error: OSError) -> RunStopped:
    """Return the error for a file that could not be written."""
    if isinstance(error, FileExistsError | NotADirectoryError):
        return RunStopped(f"Cannot write {path}: a file stands where its folder should be. Choose another place.")
    cure = "Choose another place."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cure = "Free some space and run it again, or choose another place."
    elif isinstance(error, PermissionError):
        cure = "Close it if another program has it open, or choose another place."
    return RunStopped(f"Cannot write {path}: {error.strerror}. {cure}")


def partial_path(path: Path) -> Path:
    """Return a new hidden name beside a file, for it to have while it is half written."""
    return path.with_name(f".{uuid.uuid4().hex}{_PARTIAL_ENDING}")


def is_partial(path: Path) -> bool:
    """Say whether a file has a name from `partial_path`."""
    return _PARTIAL_NAME.fullmatch(path.name) is not None


def write_atomically(path: Path, content: bytes | str | Iterable[str | bytes], durable: bool = True) -> None:
    """Write a file so that it is either as it was or complete, whatever interrupts: if `durable`, even a power cut."""
    partial = partial_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                for piece in [content] if isinstance(content, bytes | str) else content:
                    file.write(piece.encode() if isinstance(piece, str) else piece)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None

"""A file that a user asks for: it holds what its ending says, and replaces nothing unasked."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bibletensor.errors import UserError
from bibletensor.runtime.files import format_suffix, write_atomically

# Other programs take each of these endings for a format. Any other ending, or none, promises nothing.
_FORMAT_ENDINGS = (
    ".txt .tsv .csv .json .jsonl .yaml .yml .toml .conllu .conll .conllx .html .htm .xml .lift .flextext .eaf .usfm "
    ".sfm .usx .osis .xlsx .xlsm .xls .ods .numbers .docx .doc .odt .rtf .pdf .tex .png .svg .jpg .jpeg .parquet .npy "
    ".npz .pt .pkl .safetensors .spacy .db .sqlite .zip .tar .tgz .bz2 .xz .zst .lz4 .7z .rar"
)
_GZIP_WINDOW = 31  # This asks zlib for gzip's header, with no time in it.


def is_gzipped(path: Path) -> bool:
    """Say whether a file's name ends in `.gz`."""
    return path.suffix.lower() == ".gz"


def require_ending(path: Path | None, endings: Sequence[str], may_gzip: bool = True) -> None:
    """Refuse a name whose ending stands for another format than those that can be written."""
    if path is None:
        return
    ending = ".gz" if is_gzipped(path) and not may_gzip else format_suffix(path)
    if ending not in endings and ending in (*_FORMAT_ENDINGS.split(), ".gz"):
        packed = ", with or without .gz" if may_gzip else ""
        raise UserError(f"{path}: this cannot be written as {ending}. End the name in {' or '.join(endings)}{packed}.")


def require_free(path: Path | None, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace a user's file unasked, or any of the command's inputs. Call this before any work is done."""
    if path is None or not path.exists():
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise UserError(
            f"{path} is an input of this command, which not even --overwrite replaces. Choose another file."
        )
    if not overwrite:
        raise UserError(f"{path} exists. Choose another file, or add --overwrite.")
    if not os.access(path, os.W_OK):
        raise UserError(f"{path} is read-only. Choose another file.")


def write_file(path: Path, content: bytes | Iterable[str]) -> None:
    """Write bytes or pieces of text, whole or not at all, and gzip them if the name ends in `.gz`."""
    pieces: Iterable[bytes] = [content] if isinstance(content, bytes) else map(str.encode, content)
    if is_gzipped(path):
        pieces = _gzipped(pieces)
    if not path.exists() or path.is_file():
        write_atomically(path.resolve() if path.is_symlink() else path, pieces)
        return
    with path.open("wb") as stream:  # A pipe or a device must not be replaced.
        stream.writelines(pieces)


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=_GZIP_WINDOW)
    yield from map(packer.compress, pieces)
    yield packer.flush()

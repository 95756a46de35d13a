"""Nested values of tensors and JSON, as safetensors bytes. Nothing in a file is ever executed.

A tensor is stored under its dotted path, and everything else as compressed JSON in the tensor `fields`. A matrix of
mostly zeros is stored as a bit mask and its other values, and 64-bit integers in the narrowest type that holds them.
The file's one metadata entry is a checksum of all of it.

The files that users keep hold dictionaries, which explicit code writes and reads. The cache also stores dataclasses
by the names of their fields, and of any cached properties that they list in `stored_properties`.
"""

import hashlib
import json
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy
import torch
import xxhash
from torch import Tensor

from bibletensor.errors import OutOfMemory, UserError
from bibletensor.runtime.devices import is_out_of_memory
from bibletensor.runtime.files import read_bytes

Record = TypeVar("Record")
Stored = dict[str, Any]  # A stored object is nested dictionaries of tensors and JSON values.
Arrays = dict[str, np.ndarray[Any, Any]]  # Tensors are packed and unpacked on the host.

MARK = "bibletensor"  # This metadata entry is a SHA-256, and the next an XXH3.
QUICK_MARK = "bibletensor-cache"
LEAST_PACKED_SIZE = 256  # A smaller tensor is stored as it is.
MOST_FIELD_BYTES = 1 << 28
MOST_MEGABYTES = 2048
HEADER_LENGTH_BYTES = 8  # A safetensors file starts with the length of its JSON header.

_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError, RuntimeError, zlib.error)


class DamagedRecord(Exception):
    """The bytes are not a record, or not the ones that were written."""


@contextmanager
def _reading() -> Iterator[None]:
    """Take an error for a sign of damage, unless it says that memory ran out."""
    try:
        yield
    except (*_MALFORMED, safetensors.SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        raise DamagedRecord from error


@cache
def _stored_properties(kind: type) -> dict[str, Any]:
    """Return the type of each cached property that a dataclass keeps in its record."""
    names = getattr(kind, "stored_properties", ())
    return {name: get_type_hints(getattr(kind, name).func)["return"] for name in names}


@cache
def _stored_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind) | _stored_properties(kind)


def _flatten_tensor(values: Tensor, path: str, arrays: Arrays) -> Any:
    array = values.detach().cpu().contiguous().numpy()
    if array.size >= LEAST_PACKED_SIZE and array.ndim == 2:
        mask = array.view(f"u{array.itemsize}").ravel() != 0  # NumPy compares integers far faster than half floats.
        if 2 * np.count_nonzero(mask) < array.size:
            arrays[path] = array.take(np.flatnonzero(mask))
            arrays[f"{path}.mask"] = np.packbits(mask)
            return {"masked": path, "shape": array.shape}
    if array.size >= LEAST_PACKED_SIZE and array.dtype == np.int64:
        largest = max(int(array.max()), ~int(array.min()))
        arrays[path] = array.astype(np.min_scalar_type(~largest))
        return {"narrowed": path}
    arrays[path] = array
    return path


def _flatten(value: Any, path: str, arrays: Arrays) -> Any:
    """Move a value's tensors into `arrays`, and return the JSON value that stands for it."""
    if isinstance(value, Tensor):
        return _flatten_tensor(value, path, arrays)
    if is_dataclass(value):
        names = [*(field.name for field in fields(value)), *getattr(value, "stored_properties", ())]
        value = {name: getattr(value, name) for name in names}
    if isinstance(value, dict):
        return {key: _flatten(part, f"{path}.{key}", arrays) for key, part in value.items()}
    return value


def _checksum(arrays: Arrays, is_quick: bool) -> str:
    digest = xxhash.xxh3_128() if is_quick else hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} torch.{array.dtype} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()


def _header(content: bytes) -> dict[str, Any]:
    length = int.from_bytes(content[:HEADER_LENGTH_BYTES], "little")
    return json.loads(content[HEADER_LENGTH_BYTES : HEADER_LENGTH_BYTES + length])


def encode(**records: Any) -> bytes:
    """Return the bytes of a file that holds these records, by name."""
    return _encode(records, is_quick=False)


def encode_quickly(**records: Any) -> bytes:
    """Return such bytes for the cache. They have a faster checksum, and their JSON is not compressed."""
    return _encode(records, is_quick=True)


def _encode(records: Stored, is_quick: bool) -> bytes:
    arrays: Arrays = {}
    plain = json.dumps({name: _flatten(record, name, arrays) for name, record in records.items()})
    level = zlib.Z_NO_COMPRESSION if is_quick else zlib.Z_BEST_SPEED
    arrays["fields"] = np.frombuffer(zlib.compress(plain.encode(), level), dtype=np.uint8)
    return safetensors.numpy.save(arrays, {QUICK_MARK if is_quick else MARK: _checksum(arrays, is_quick)})


class Records:
    """The records in some bytes, by name. Their tensors are put on the given device."""

    def __init__(self, content: bytes, device: torch.device) -> None:
        with _reading():
            self._arrays = safetensors.numpy.load(content)
            metadata = _header(content)["__metadata__"]
            is_quick = QUICK_MARK in metadata
            if metadata[QUICK_MARK if is_quick else MARK] != _checksum(self._arrays, is_quick):
                raise DamagedRecord
            packed = self._arrays["fields"].tobytes()
            self.plain: dict[str, Any] = json.loads(zlib.decompressobj().decompress(packed, MOST_FIELD_BYTES))
        self._device = device

    def get(self, name: str, kind: type[Record]) -> Record:
        """Return a record as a tensor, a plain value or a dataclass, whichever `kind` is."""
        with _reading():
            return self._build(self.plain[name], kind)

    def stored(self, name: str) -> Any:
        """Return a record as it was encoded, with a dictionary for each dataclass and a list for each tuple."""
        with _reading():
            return self._restore(self.plain[name], name)

    def _restore(self, value: Any, path: str) -> Any:
        if path in self._arrays:
            return self._tensor(value)
        if isinstance(value, dict):
            return {key: self._restore(part, f"{path}.{key}") for key, part in value.items()}
        return value

    def _build(self, value: Any, kind: Any) -> Any:
        if get_origin(kind) in (UnionType, Union):  # The only unions that are stored are `something | None`.
            return None if value is None else self._build(value, get_args(kind)[0])
        if kind is Tensor or getattr(kind, "array_type", None) is Tensor:  # The second is a jaxtyping shape.
            return self._tensor(value)
        if isinstance(kind, type) and is_dataclass(kind):
            parts = {name: self._build(part, _stored_types(kind)[name]) for name, part in value.items()}
            properties = {name: parts.pop(name) for name in _stored_properties(kind)}
            record = kind(**parts)
            vars(record).update(properties)
            return record
        return tuple(value) if get_origin(kind) is tuple else value

    def _tensor(self, value: Any) -> Tensor:
        if not isinstance(value, dict):
            return torch.from_numpy(self._arrays[value]).to(self._device)
        if "narrowed" in value:
            return torch.from_numpy(self._arrays[value["narrowed"]]).to(self._device).long()
        rows, columns = value["shape"]
        path = value["masked"]
        mask = np.unpackbits(self._arrays[f"{path}.mask"])[: rows * columns].view(bool)
        matrix = np.zeros(mask.shape, self._arrays[path].dtype)
        matrix[np.flatnonzero(mask)] = self._arrays[path]
        return torch.from_numpy(matrix.reshape(rows, columns)).to(self._device)


def is_intact(path: Path) -> bool:
    """Say whether a file holds records that match their checksum."""
    try:
        Records(read_bytes(path, MOST_MEGABYTES), torch.device("cpu"))
    except DamagedRecord:
        return False
    return True


@contextmanager
def stored_records(
    path: Path, what: str, version: int, kinds: Container[str] | None, device: torch.device, cure: str
) -> Iterator[Records]:
    """Open a file that a user keeps, which has the records `<what>_format` and `kind`.

    Any format up to `version` is opened, and with no `kinds` any kind. An error in the enclosed code, as it builds its
    objects, counts as damage.
    """
    try:
        records = Records(read_bytes(path, MOST_MEGABYTES), device)
        with _reading():
            is_new_kind = kinds is not None and str(records.get("kind", str)) not in kinds
            if records.get(f"{what}_format", int) > version or is_new_kind:
                raise UserError(f"{path} was saved by a later bibletensor. Upgrade to open it.")
            yield records
    except DamagedRecord:
        raise UserError(f"{path} is damaged or is not a bibletensor {what}. {cure}") from None
    except (MemoryError, RuntimeError, OSError) as error:
        if not is_out_of_memory(error):
            raise
        raise OutOfMemory(
            f"Memory ran out on {device} while loading {path}. Free some, or choose another device."
        ) from None

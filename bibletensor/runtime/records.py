"""Dataclasses of tensors and plain values, as safetensors bytes. Nothing in a file is ever executed.

Tensor fields are stored under their dotted path, and everything else as compressed JSON in the tensor
`fields`. A matrix of mostly zeros is stored as a bit mask and its other values.
The file's one metadata entry holds a checksum of all of it.
"""

import hashlib
import json
import types
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from bibletensor.errors import UserError
from bibletensor.runtime.files import read_bytes

Record = TypeVar("Record")
Stored = dict[str, Any]  # A stored object is nested dictionaries of tensors and JSON values.

MARK = "bibletensor"
MOST_FIELD_BYTES = 1 << 28
MOST_MEGABYTES = 2048


class DamagedRecord(Exception):
    """The bytes are not a record, or not the ones that were written."""


def _flatten(value: Any, path: str, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, Tensor):
        value = value.detach().cpu().contiguous()
        if value.ndim == 2 and 2 * value.count_nonzero() < value.numel():
            tensors[path], tensors[f"{path}.mask"] = (
                value[value != 0],
                torch.from_numpy(np.packbits(value.numpy() != 0)),
            )
            return {"masked": path, "shape": value.shape}
        tensors[path] = value.clone()
        return path
    if isinstance(value, dict):
        return {key: _flatten(part, f"{path}.{key}", tensors) for key, part in value.items()}
    if is_dataclass(value):
        return {
            field.name: _flatten(getattr(value, field.name), f"{path}.{field.name}", tensors) for field in fields(value)
        }
    return value


def _checksum(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.numpy().reshape(-1).data)
    return digest.hexdigest()


def encode(**records: Any) -> bytes:
    tensors: dict[str, Tensor] = {}
    plain = json.dumps({name: _flatten(record, name, tensors) for name, record in records.items()})
    tensors["fields"] = torch.frombuffer(bytearray(zlib.compress(plain.encode())), dtype=torch.uint8)
    return safetensors.torch.save(tensors, {MARK: _checksum(tensors)})


class Records:
    """The records in some bytes, by name."""

    def __init__(self, content: bytes, device: torch.device) -> None:
        try:
            self._tensors = safetensors.torch.load(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            if header["__metadata__"][MARK] != _checksum(self._tensors):
                raise DamagedRecord
            packed = self._tensors["fields"].numpy().tobytes()
            self.plain: dict[str, Any] = json.loads(zlib.decompressobj().decompress(packed, MOST_FIELD_BYTES))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, zlib.error) as error:
            raise DamagedRecord from error
        self._device = device

    def get(self, name: str, kind: type[Record]) -> Record:
        try:
            return self._build(self.plain[name], kind)
        except (KeyError, TypeError, AttributeError, ValueError, RuntimeError) as error:
            raise DamagedRecord from error

    def stored(self, name: str) -> Any:
        """A record as it was given to `encode`, with a dictionary for each dataclass and a list for each tuple."""
        try:
            return self._restore(self.plain[name], name)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise DamagedRecord from error

    def _restore(self, value: Any, path: str) -> Any:
        if path in self._tensors:
            return self._build(value, Tensor)
        if isinstance(value, dict):
            return {key: self._restore(part, f"{path}.{key}") for key, part in value.items()}
        return value

    def _build(self, value: Any, kind: Any) -> Any:
        if isinstance(kind, types.UnionType):  # only `something | None` is stored
            return None if value is None else self._build(value, get_args(kind)[0])
        if kind is Tensor and isinstance(value, dict):
            (rows, columns), path = value["shape"], value["masked"]
            bits = np.unpackbits(self._tensors[f"{path}.mask"].numpy())[: rows * columns].reshape(rows, columns)
            mask, values = torch.from_numpy(bits).bool(), self._tensors[path]
            return values.new_zeros(mask.shape).masked_scatter_(mask, values).to(self._device)
        if kind is Tensor:
            return self._tensors[value].to(self._device)
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            return kind(**{name: self._build(part, hints[name]) for name, part in value.items()})
        return tuple(value) if get_origin(kind) is tuple else value


@contextmanager
def stored_records(
    path: Path, what: str, version: int, kinds: Container[str], device: torch.device, cure: str
) -> Iterator[Records]:
    """A file that a user keeps. It has the records `<what>_format` and `kind`."""
    try:
        records = Records(read_bytes(path, MOST_MEGABYTES), device)
        if records.get(f"{what}_format", int) != version or str(records.get("kind", str)) not in kinds:
            raise UserError(f"{path} was saved by a later bibletensor. Upgrade to open it.")
        yield records
    except DamagedRecord:
        raise UserError(f"{path} is damaged or is not a bibletensor {what}. {cure}") from None

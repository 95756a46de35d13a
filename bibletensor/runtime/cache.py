"""Costly results, stored under a hash of everything that they depend on."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
import torch

from bibletensor.errors import UserError
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.locks import locked
from bibletensor.runtime.records import DamagedRecord, Records, encode

Record = TypeVar("Record")

# Raise a stage's number when a change to the code changes what it computes.
STAGE_VERSIONS = {"bibles": 3, "renumbered": 1, "links": 2, "tags": 1, "votes": 2, "networks": 2}
LONGEST_WRITE = 600  # seconds

_ENTRY, _PARTIAL = re.compile(r"[0-9a-f]{32}\.safetensors"), re.compile(r"\.[0-9a-f]{32}\.partial")


def digest_of(*parts: Any) -> str:
    """Of JSON values and dataclasses."""
    return hashlib.sha256(json.dumps(parts, default=asdict, sort_keys=True).encode()).hexdigest()[:32]


def seeded(device: torch.device, *parts: Any) -> torch.Generator:
    """A generator whose draws depend on these values alone, and not on what else a run does."""
    return torch.Generator(device).manual_seed(int(digest_of(*parts)[:15], 16))


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:  # the file's reader will report it
        return f"unreadable: {error.errno}"


def cache_folder(folder: str | Path | None) -> Path:
    return platformdirs.user_cache_path("bibletensor") if folder is None else Path(folder).expanduser()


def stored_files(folder: Path, stage: str) -> dict[Path, int]:
    """The bytes of a stage's entries, and of writes that a kill cut short. No other file is listed."""
    found = {}
    for path in (folder / stage).glob("*"):
        with suppress(FileNotFoundError):
            is_abandoned = _PARTIAL.fullmatch(path.name) and time.time() - path.stat().st_mtime > LONGEST_WRITE
            if is_abandoned or _ENTRY.fullmatch(path.name):
                found[path] = path.stat().st_size
    return found


def clear(folder: Path, stage: str) -> None:
    """A run that is under way computes again what it then misses."""
    for path in stored_files(folder, stage):
        try:
            path.unlink(missing_ok=True)
            _lock_of(path).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot remove {error.filename}: {error.strerror}. Check who owns it.") from None


def _lock_of(entry: Path) -> Path:
    return entry.with_name(f".{entry.stem}.lock")


class Cache:
    def __init__(self, folder: str | None, device: torch.device) -> None:
        self.folder, self.device = cache_folder(folder), device
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cache: cannot make the folder {self.folder}: {error.strerror}. Choose another.") from None

    def path(self, stage: str, key: Any) -> Path:
        return self.folder / stage / f"{digest_of(STAGE_VERSIONS[stage], key)}.safetensors"

    def claim(self, stage: str, key: Any, wait: bool) -> AbstractContextManager[bool]:
        """The right to compute an entry, which spares parallel jobs doing the same work."""
        return locked(_lock_of(self.path(stage, key)), wait)

    def put(self, stage: str, key: Any, value: Any) -> None:
        write_atomically(self.path(stage, key), encode(value=value), durable=False)  # a checksum guards it

    def _read(self, stage: str, key: Any, kind: type[Record]) -> Record | None:
        with suppress(OSError, DamagedRecord):
            return Records(self.path(stage, key).read_bytes(), self.device).get("value", kind)
        return None

    def get(self, stage: str, key: Any, kind: type[Record], compute: Callable[[], Record]) -> Record:
        """The stored result. One that is missing or damaged is computed and stored, or awaited from another job."""
        if (value := self._read(stage, key, kind)) is None:
            with self.claim(stage, key, wait=True):
                if (value := self._read(stage, key, kind)) is None:
                    self.put(stage, key, value := compute())
        return value

"""Costly results, stored under a hash of everything that they depend on."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
import torch

from bibletensor.errors import UserError
from bibletensor.formats.files import write_atomically
from bibletensor.formats.records import DamagedRecord, Records, encode

Record = TypeVar("Record")

# Raise a stage's number when a change to the code changes what it computes.
STAGE_VERSIONS = {"bibles": 3, "renumbered": 1, "links": 1, "tags": 1, "votes": 1, "networks": 1}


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


class Cache:
    def __init__(self, folder: str | None, device: torch.device) -> None:
        self.folder = platformdirs.user_cache_path("bibletensor") if folder is None else Path(folder).expanduser()
        self.device = device
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cache: cannot make the folder {self.folder}: {error.strerror}. Choose another.") from None

    def path(self, stage: str, key: Any) -> Path:
        return self.folder / stage / f"{digest_of(STAGE_VERSIONS[stage], key)}.safetensors"

    def get(self, stage: str, key: Any, kind: type[Record], compute: Callable[[], Record]) -> Record:
        """The stored result. One that is missing or damaged is computed and stored."""
        path = self.path(stage, key)
        with suppress(OSError, DamagedRecord):
            return Records(path.read_bytes(), self.device).get("value", kind)
        value = compute()
        write_atomically(path, encode(value=value))
        return value

"""Hashes of values and of files, and the random generators that they seed."""

import hashlib
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def digest_of(*parts: Any) -> str:
    """Return a hash of JSON values and dataclasses."""
    return hashlib.sha256(json.dumps(parts, default=asdict, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file. For a file that cannot be read it says so, and the file's reader reports why."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return f"unreadable: {error.errno}"


def threaded_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map a function that mostly hashes files. That frees Python's lock, so threads use every core."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, items))


def seeded(device: torch.device, *parts: Any) -> torch.Generator:
    """Return a generator whose draws depend on these values alone, and not on what else a run does."""
    seed = int(digest_of(*parts)[:15], 16)
    return torch.Generator(device).manual_seed(seed)

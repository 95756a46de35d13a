"""Costly results, stored under a hash of everything that they depend on.

Keys form a chain. A stage's key is made from its version, its settings, and the keys of the results that it reads.
So a new version of one stage renews every stage after it. Where a stage reads a Bible, the digest of the Bible's
tokens may stand for its key: it changes whenever the earlier stages give another result, and only then.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

import platformdirs
import torch

from bibletensor.errors import UserError
from bibletensor.runtime.digests import digest_of
from bibletensor.runtime.files import is_partial, write_atomically
from bibletensor.runtime.locks import locked
from bibletensor.runtime.records import DamagedRecord, Records, encode_quickly

Record = TypeVar("Record")

# Raise a stage's number when a change to the code changes what it computes.
STAGE_VERSIONS = {
    "bibles": 6,
    "renumbered": 5,
    "outlines": 1,
    "treebanks": 1,
    "sources": 3,
    "lexicons": 3,
    "pieces": 4,
    "links": 4,
    "glosses": 2,
    "tags": 2,
    "features": 1,
    "probes": 2,
    "networks": 8,
}
LONGEST_WRITE_SECONDS = 600
RECENT_RESULTS = 4  # This many of the results that are not held stay in memory after their use.

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.safetensors")


class Key(NamedTuple):
    """The name of one result of a stage."""

    stage: str
    digest: str


def stage_key(stage: str, *inputs: Any) -> Key:
    """Return the key of a stage's result. The inputs are settings, digests, and the keys of earlier stages."""
    return Key(stage, digest_of(stage, STAGE_VERSIONS[stage], inputs))


def cache_folder(folder: str | Path | None) -> Path:
    """Return the folder that was given, or else the user's own cache folder."""
    return platformdirs.user_cache_path("bibletensor") if folder is None else Path(folder).expanduser()


def stored_files(folder: Path, stage: str) -> dict[Path, int]:
    """Return the sizes of a stage's entries, and of writes that a kill cut short. No other file is listed."""
    sizes = {}
    for path in (folder / stage).glob("*"):
        with suppress(FileNotFoundError):
            is_abandoned = is_partial(path) and time.time() - path.stat().st_mtime > LONGEST_WRITE_SECONDS
            if is_abandoned or _ENTRY_NAME.fullmatch(path.name):
                sizes[path] = path.stat().st_size
    return sizes


def clear(folder: Path, stage: str) -> None:
    """Remove a stage's entries. A run that is under way computes again what it then misses."""
    for path in stored_files(folder, stage):
        try:
            path.unlink(missing_ok=True)
            _lock_of(path).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot remove {error.filename}: {error.strerror}. Check who owns it.") from None


def _lock_of(entry: Path) -> Path:
    return entry.with_name(f".{entry.stem}.lock")


class Cache:
    """A folder of results, which any number of runs may share. Results are read onto the given device."""

    def __init__(self, folder: str | None, device: torch.device) -> None:
        self.folder = cache_folder(folder)
        self.device = device
        self.expected: dict[Key, Callable[[], None]] = {}  # Each waits for a result that a worker was given.
        self._held: dict[Key, Any] = {}
        self._in_use: WeakValueDictionary[Key, Any] = WeakValueDictionary()
        self._recent: deque[Any] = deque(maxlen=RECENT_RESULTS)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cache: cannot make the folder {self.folder}: {error.strerror}. Choose another.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process has one cache for the whole run, so that it reads what it holds only once."""
        return _worker_cache, (str(self.folder), self.device)

    def __contains__(self, key: Key) -> bool:
        return self._path(key).exists()

    def size(self, key: Key) -> int:
        """Return the bytes of an entry, or 0 if there is none."""
        with suppress(OSError):
            return self._path(key).stat().st_size
        return 0

    def get(self, key: Key, kind: type[Record], compute: Callable[[], Record]) -> Record:
        """Return a result. One that is missing or damaged is computed and stored, or awaited from another job."""
        self.wait_for(key)
        value = self.read(key, kind)
        if value is None:
            with self.claim(key, wait=True):
                value = self.read(key, kind)
                if value is None:
                    value = compute()
                    self.put(key, value)
        return value

    def hold(self, key: Key, kind: type[Record], compute: Callable[[], Record]) -> Record:
        """Return a result as `get` does, and keep it in memory for as long as this object lives."""
        if key not in self._held:
            self._held.setdefault(key, self.get(key, kind, compute))
        return self._held[key]

    def borrow(self, key: Key, kind: type[Record], compute: Callable[[], Record]) -> Record:
        """Return a result as `get` does. It is not read again while it is in use, or is among the last few read."""
        value = self._held.get(key, self._in_use.get(key))
        if value is None:
            value = self.get(key, kind, compute)
            with suppress(TypeError):  # Python has no weak reference to a dictionary or a tuple.
                self._in_use[key] = value
                self._recent.append(value)
        return value

    def wait_for(self, key: Key) -> None:
        """Wait until the worker that was given a result, if one was, has stored it or failed."""
        if wait := self.expected.get(key):
            wait()
            self.expected.pop(key, None)

    def put(self, key: Key, value: Any) -> None:
        """Store a result. It is not flushed to the disk, since its checksum shows whether it arrived whole."""
        write_atomically(self._path(key), encode_quickly(value=value), durable=False)

    def claim(self, key: Key, wait: bool) -> AbstractContextManager[bool]:
        """Take the right to compute a result, which spares parallel jobs the same work."""
        return locked(_lock_of(self._path(key)), wait)

    def _path(self, key: Key) -> Path:
        return self.folder / key.stage / f"{key.digest}.safetensors"

    def read(self, key: Key, kind: type[Record]) -> Record | None:
        """Return a result, or None if it is missing or damaged."""
        with suppress(OSError, DamagedRecord):
            records = Records(self._path(key).read_bytes(), self.device)
            return records.stored("value") if kind is dict else records.get("value", kind)
        return None


_worker_cache = lru_cache(maxsize=2)(Cache)  # A run has a cache on its device, and one on the host.


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, Record]):
    """A stage's result for each language, read from the cache or computed when it is first looked up.

    So a job that refers to them all is sent to a worker without any, and the worker reads those that it needs.
    """

    cache: Cache
    kind: type[Record]
    cache_keys: Mapping[str, Key]
    compute: Callable[[str], Record]
    are_held: bool = True  # If not, a result stays in memory only while it is in use.

    def __getitem__(self, name: str) -> Record:
        read = self.cache.hold if self.is_held(name) else self.cache.borrow
        return read(self.cache_keys[name], self.kind, partial(self.compute, name))

    def __contains__(self, name: object) -> bool:
        return name in self.cache_keys

    def __iter__(self) -> Iterator[str]:
        return iter(self.cache_keys)

    def __len__(self) -> int:
        return len(self.cache_keys)

    def is_held(self, name: str) -> bool:
        """Say whether a language's result stays in memory for the whole run."""
        return self.are_held

    def expect(self, waits: Mapping[str, Callable[[], None]]) -> None:
        """Note that workers are computing some results, each with a function that waits for it."""
        self.cache.expected |= {self.cache_keys[name]: wait for name, wait in waits.items()}

    def missing(self) -> list[str]:
        """Return the languages for which the cache has no entry."""
        return [name for name, key in self.cache_keys.items() if key not in self.cache]

    def store(self, name: str) -> None:
        """See that the cache has a language's result, without holding it."""
        self.cache.get(self.cache_keys[name], self.kind, partial(self.compute, name))

    def only(self, names: Iterable[str]) -> Self:
        """Return the results of some of the languages."""
        return replace(self, cache_keys={name: self.cache_keys[name] for name in names})

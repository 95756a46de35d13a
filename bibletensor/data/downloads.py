"""Downloading files whole or not at all, from a server that has the layout of raw.githubusercontent.com."""

import hashlib
import io
import logging
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import pooch
import requests

from bibletensor.errors import RunStopped, UserError
from bibletensor.formats.bibles import MOST_MEGABYTES
from bibletensor.runtime.files import MEGABYTE, read_bytes, write_atomically

TIMEOUT_SECONDS = 60
RETRIES = 3  # pooch waits a second longer before each.


class Missing(UserError):
    """The server has no such file."""


class Outcome(Enum):
    """What came of asking for a file."""

    IN_PLACE = auto()
    MISSING = auto()
    FAILED = auto()


class Download(NamedTuple):
    """A file to get. If `remote` is a zip archive, the file is the member that has the checksum."""

    remote: str  # This is the path under the mirror.
    local: Path
    licence: str
    sha256: str = ""


@dataclass
class Fetcher:
    """Gets files from one mirror. A file that fails is recorded in `problems`, and costs no other."""

    mirror: str
    on_file: Callable[[Download], None]  # This is called for each file that is in place.
    done: list[Download] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _has_answered: bool = False

    def __post_init__(self) -> None:
        if urlsplit(self.mirror).scheme not in ("http", "https"):
            raise UserError(f"--mirror {self.mirror} is not a web address. Start it with https:// or http://.")
        pooch.get_logger().setLevel(logging.WARNING)  # It would announce each temporary file.

    def fetch(self, file: Download, optional: bool = False) -> Outcome:
        """Put a file in place, unless it is there already. It is no problem if an `optional` one is missing."""
        try:
            self._place(file)
        except RunStopped:
            raise
        except Missing as error:
            if not optional:
                self.problems.append(str(error))
            return Outcome.MISSING
        except UserError as error:
            self.problems.append(str(error))
            return Outcome.FAILED
        self.done.append(file)
        self.on_file(file)
        return Outcome.IN_PLACE

    def _place(self, file: Download) -> None:
        if file.local.exists():
            if file.sha256 and _digest(read_bytes(file.local, MOST_MEGABYTES)) != file.sha256:
                raise UserError(f"{file.local} is there already, with other content. Move it away to get it again.")
            return
        content = self.read(file.remote)
        for candidate in _unpack(file, content) if file.remote.endswith(".zip") else [content]:
            if file.sha256 in ("", _digest(candidate)):
                write_atomically(file.local, candidate)
                return
        raise UserError(f"{file.local.name} came with the wrong checksum, and was not kept. Run this again.")

    def read(self, remote: str) -> bytes:
        """Return a file's content, trying again after a broken connection or a busy server."""
        url = f"{self.mirror.rstrip('/')}/{quote(remote)}"
        with TemporaryDirectory() as folder:
            store = pooch.Pooch(Path(folder), "", {"file": None}, urls={"file": url}, retry_if_failed=RETRIES)
            try:
                return Path(store.fetch("file", downloader=self._download)).read_bytes()
            except requests.HTTPError as error:
                raise UserError(f"{_describe_answer(url, error)} Run this again later.") from None
            except (requests.RequestException, ValueError) as error:
                # A mirror that has never answered would fail every other file too.
                failure = UserError if self._has_answered else RunStopped
                raise failure(
                    f"Cannot get {url} ({type(error).__name__}). Check the connection and run this again."
                ) from None

    def _download(self, url: str, path: str, store: Any) -> None:
        """pooch tries again after any error of `requests`, so an answer that will not change becomes ours."""
        download = pooch.HTTPDownloader(chunk_size=MEGABYTE, timeout=TIMEOUT_SECONDS, hooks={"response": self._heard})
        try:
            download(url, path, store)
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            if status == HTTPStatus.NOT_FOUND:
                raise Missing(_describe_answer(url, error)) from None
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise UserError(_describe_answer(url, error)) from None
            raise

    def _heard(self, *_: object, **__: object) -> None:
        self._has_answered = True


def _describe_answer(url: str, error: requests.HTTPError) -> str:
    assert error.response is not None
    return f"{url} answers {error.response.status_code} {error.response.reason}."


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unpack(file: Download, content: bytes) -> list[bytes]:
    """Return the members that have the wanted file's ending. They stay in memory, so their paths do not matter."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if member.filename.lower().endswith(file.local.suffix)]
            if sum(member.file_size for member in members) > MOST_MEGABYTES * MEGABYTE:
                raise UserError(f"The archive of {file.local.name} holds over {MOST_MEGABYTES} MB. Check the mirror.")
            return [archive.read(member) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise UserError(f"{file.local.name} came in a damaged archive, and was not kept. Run this again.") from None

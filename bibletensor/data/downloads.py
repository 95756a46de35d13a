"""Downloading files whole or not at all."""

import hashlib
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from bibletensor.errors import UserError
from bibletensor.runtime.cache import file_digest
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.monitor import Monitor

TIMEOUT_SECONDS = 60


class Missing(UserError):
    """The server has no such file."""


class Download(NamedTuple):
    remote: str  # under the mirror
    local: Path
    licence: str = ""
    checksum: str | None = None  # SHA-256
    is_optional: bool = False


def get(mirror: str, remote: str) -> bytes:
    url = f"{mirror.rstrip('/')}/{quote(remote)}"
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except HTTPError as error:
        raise (Missing if error.code == 404 else UserError)(f"{url} answers {error.code} {error.reason}.") from None
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"Cannot get {url}: {getattr(error, 'reason', error)}. Check the connection and run this again."
        ) from None


def _download(mirror: str, file: Download) -> None:
    if file.local.exists():
        if file.checksum not in (None, file_digest(file.local)):
            raise UserError(f"{file.local} is there already, with other content. Move it away to get it again.")
        return
    content = get(mirror, file.remote)
    if file.checksum not in (None, hashlib.sha256(content).hexdigest()):
        raise UserError(f"{file.local.name} came with the wrong checksum, and was not kept. Run this again.")
    write_atomically(file.local, content)


def download_all(mirror: str, files: Sequence[Download], monitor: Monitor) -> tuple[list[Download], list[str]]:
    """The files that are now in place, and what went wrong with the others."""
    done, problems = [], []
    for file in monitor.track("Downloading", files, len(files)):
        try:
            _download(mirror, file)
            done.append(file)
        except UserError as error:
            problems += [] if file.is_optional and isinstance(error, Missing) else [str(error)]
    return done, problems

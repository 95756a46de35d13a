"""The record of what bibletensor wrote in a folder, so that it never removes or replaces a user's work.

Each written file has one small entry under `.manifest/`, with its path and its digest. Processes that write different
files therefore need no lock. An entry is written before its file, so a kill leaves no file that the manifest disowns.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bibletensor.errors import RunStopped
from bibletensor.runtime.digests import digest_of, file_digest
from bibletensor.runtime.files import cannot_write, write_atomically

MANIFEST = ".manifest"
ANY_CONTENT = "*"  # This stands for the digest of a log, which grows after it is recorded.


def in_the_way(path: Path) -> RunStopped:
    """Return the error for a user's file that stands where a run would write."""
    return RunStopped(
        f"{path} would be replaced, but it was changed, or no run wrote it. Move it away, or choose another out."
    )


class Manifest:
    """Writes files in a folder, and knows which of them are still as they were written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def exists(self) -> bool:
        """Say whether anything was ever written through a manifest of this folder."""
        return (self.folder / MANIFEST).is_dir()

    def lists(self, path: Path) -> bool:
        """Say whether a file was written, whatever has become of it."""
        return self._entry(path).exists()

    def is_unchanged(self, path: Path) -> bool:
        """Say whether a file of the folder is just as it was written."""
        digests = self._read(self._entry(path)).get("digests", ())
        if not digests or path.is_symlink() or not path.is_file():
            return False
        return ANY_CONTENT in digests or file_digest(path) in digests

    def unchanged_files(self) -> list[Path]:
        """Return every file that is just as it was written."""
        entries = map(self._read, sorted((self.folder / MANIFEST).glob("*.json")))
        names = [Path(entry["path"]) for entry in entries if entry]
        paths = [self.folder / name for name in names if not name.anchor and ".." not in name.parts]
        return list(filter(self.is_unchanged, paths))

    def write(self, path: Path, content: bytes | str) -> None:
        """Write a file of the folder atomically. A file that is there already must be unchanged."""
        content = content.encode() if isinstance(content, str) else content
        digests = [hashlib.sha256(content).hexdigest()]
        if path.exists():
            if not self.is_unchanged(path):
                raise in_the_way(path)
            digests.append(file_digest(path))  # A kill may leave the old content in place.
        self._record(path, digests)
        write_atomically(path, content)

    def adopt(self, paths: Iterable[Path]) -> None:
        """Record files that bibletensor is known to have written without a manifest."""
        for path in paths:
            self._record(path, [file_digest(path)])

    def adopt_logs(self, paths: Iterable[Path]) -> None:
        """Record files to which a run appends, and which no one edits."""
        for path in paths:
            self._record(path, [ANY_CONTENT])

    def remove(self, path: Path) -> None:
        """Remove a file if it is unchanged, and leave it if not."""
        if not self.is_unchanged(path):
            return
        try:
            path.unlink()
            self._entry(path).unlink()
        except OSError as error:
            raise cannot_write(path, error) from None

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _entry(self, path: Path) -> Path:
        return self.folder / MANIFEST / f"{digest_of(self._name(path))}.json"

    def _record(self, path: Path, digests: list[str]) -> None:
        write_atomically(self._entry(path), json.dumps({"path": self._name(path), "digests": digests}))

    @staticmethod
    def _read(entry: Path) -> dict[str, Any]:
        """A missing or damaged entry is empty, and its file then counts as the user's."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads(entry.read_bytes())
            return {"path": str(stored["path"]), "digests": list(stored["digests"])}
        return {}

"""Locks between processes. The system frees one when its holder dies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from bibletensor.runtime.files import cannot_write


@contextmanager
def locked(path: Path, wait: bool) -> Iterator[bool]:
    """Hold a lock file, and yield whether it was free. With `wait` it always is, in the end."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path, blocking=wait))
            free = True
        except filelock.Timeout:
            free = False
        except NotImplementedError:  # Some cluster file systems have no locks. Writes are atomic all the same.
            free = True
        except OSError as error:
            raise cannot_write(path, error) from None
        yield free

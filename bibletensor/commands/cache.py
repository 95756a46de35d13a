"""`bibletensor cache`: what the cache holds, and clearing it."""

from pathlib import Path
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.runtime.cache import STAGE_VERSIONS, cache_folder, clear, stored_files


class CacheContents(NamedTuple):
    """A cache's folder, and the sizes in bytes of each stage's entries."""

    folder: Path
    sizes: dict[str, list[int]]


def inspect_cache(given: Path | None, only: str | None, then_clear: bool) -> CacheContents:
    """Return the contents of a cache, or of one of its stages, as they were before any clearing."""
    if only and only not in STAGE_VERSIONS:
        raise UserError(f"--only {only} is not known. Choose from: {', '.join(STAGE_VERSIONS)}.")
    folder = cache_folder(given)
    if given and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the cache of a run.")
    sizes = {stage: list(stored_files(folder, stage).values()) for stage in ([only] if only else STAGE_VERSIONS)}
    if then_clear:
        for stage in sizes:
            clear(folder, stage)
    return CacheContents(folder, sizes)

"""What a run has left to align, said before it starts."""

import shutil

from bibletensor.errors import RunStopped
from bibletensor.pipeline.context import Context
from bibletensor.runtime.sizes import describe_size

NOTED_BYTES = 10**9  # The user is told if the cache will grow by more than this.


def announce(context: Context, missing: int, cached: int, link_bytes: int) -> None:
    """Tell the user how many pairs are to be aligned, and stop if their links would not fit the cache's disk."""
    context.note(f"Language pairs: {missing} to align, {cached} cached.")
    folder = context.cache.folder
    free = shutil.disk_usage(folder).free
    need = f"the links need {describe_size(link_bytes)} more in {folder}, which has {describe_size(free)} free."
    if link_bytes > free:
        raise RunStopped(f"cache: {need} Free some space (see: bibletensor cache), or choose another cache.")
    if link_bytes > NOTED_BYTES:
        context.note(f"cache: {need}")

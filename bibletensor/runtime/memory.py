"""The memory budget: how many jobs run at once, how many pairs share a launch, and what stays on the device."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from threading import Event
from traceback import extract_tb
from typing import Any, NamedTuple, TypeVar

import psutil
import torch

from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.devices import halvings, is_wide, pooled_map, shard_count

Item = TypeVar("Item")
Result = TypeVar("Result")

GIGABYTE = 10**9
CELL_BYTES, TOKEN_BYTES = 36, 1000  # at the peak of aligning a pair, and of training a language
MOST_BATCH_BYTES, MOST_MEMBERS = CELL_BYTES << 29, 128  # indices stay in int32, and each member holds a lock
WIDE_WORKERS = 3  # while one is in Python or writes to disk, the others keep the device busy
MOST_HALVINGS = 8


class Failed(NamedTuple):
    message: str
    out_of_memory: bool = False


def default_budget(device: torch.device) -> float:
    """In gigabytes: most of what a GPU has free, or half of the host's, which other programs need too."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return 0.8 * torch.cuda.mem_get_info(device)[0] / GIGABYTE
    return psutil.virtual_memory().available / 2 / GIGABYTE


def _attempt(function: Callable[[], Result]) -> Result | Failed:
    """The exception is not kept, since its traceback would hold on to the job's tensors."""
    try:
        return function()
    except RunStopped:
        raise
    except UserError as error:
        return Failed(str(error))
    except Exception as error:
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
            return Failed("It does not fit in memory, even alone. Choose fewer books, or another device.", True)
        place = extract_tb(error.__traceback__)[-1]
        return Failed(
            f"A fault in bibletensor ({Path(place.filename).name}:{place.lineno}): {error!r}. Please report it."
        )


class Budget:
    def __init__(self, gigabytes: float, device: torch.device) -> None:
        self.limit, self.device = int(gigabytes * GIGABYTE), device
        self.held = 0  # bytes that stay for the whole run
        self.resident: dict[Any, Any] | None = None  # what is kept only while memory lasts
        self._resident_bytes = halvings[device.type] = 0

    def keep_resident(self, size: int) -> None:
        """If that leaves as much again to work in."""
        if 2 * size <= self.limit - self.held:
            self.resident, self._resident_bytes = {}, size

    def _room(self) -> int:
        return self.limit - self.held - self._resident_bytes

    def workers(self, largest: int, crowd: int) -> int:
        most = WIDE_WORKERS if is_wide(self.device) else shard_count(self.device, crowd)
        return max(1, min(most, self._room() // max(1, largest)))

    def _batch_bytes(self, together: bool) -> int:
        return min(MOST_BATCH_BYTES, self._room() // WIDE_WORKERS) if together and is_wide(self.device) else 0

    def peak(self, sizes: Mapping[Any, int], together: bool = False) -> int:
        """The bytes in use while these jobs run."""
        largest = max(self._batch_bytes(together), *sizes.values(), 0)
        working = min(sum(sizes.values()), largest * self.workers(largest, len(sizes)))
        return self.held + self._resident_bytes + working

    def _batches(self, sizes: Mapping[Item, int], most_bytes: int) -> list[list[Item]]:
        batches, filled = list[list[Item]](), 0
        for item, size in sizes.items():
            if not batches or filled + size >= most_bytes or len(batches[-1]) == MOST_MEMBERS:
                batches.append([])
                filled = 0
            batches[-1].append(item)
            filled += size
        return batches

    def _release(self) -> bool:
        """Whether there was anything to let go of."""
        was_resident, self.resident, self._resident_bytes = self.resident is not None, None, 0
        torch.cuda.empty_cache()
        return was_resident

    def map(
        self, function: Callable[[list[Item]], Result], sizes: Mapping[Item, int], crowd: int, together: bool = False
    ) -> Iterator[tuple[list[Item], Result | Failed]]:
        """Run jobs of these sizes in bytes, side by side and, if `together`, in batches.

        When memory runs out, the rest go on in smaller batches, fewer at once, and then in smaller steps.
        `crowd` counts the stage's jobs, also those done before or elsewhere. It alone sets the threads of an op,
        on which the last bits of a sum may depend.
        """
        share = torch.get_num_threads() // shard_count(self.device, crowd)
        most_bytes, workers = self._batch_bytes(together), self.workers(max(sizes.values(), default=0), crowd)

        def run(short: Event, batch: list[Item]) -> Result | Failed:
            result = Failed("", True) if short.is_set() else _attempt(lambda: function(batch))
            if isinstance(result, Failed) and result.out_of_memory:
                short.set()
            return result

        while sizes:
            batches, left = self._batches(sizes, most_bytes), list[tuple[list[Item], Failed]]()
            for result, batch in zip(pooled_map(partial(run, Event()), batches, workers, share), batches, strict=True):
                if isinstance(result, Failed) and result.out_of_memory:
                    left.append((batch, result))
                else:
                    yield batch, result
            if not left:
                return
            if self._release() or workers > 1 or len(left[0][0]) > 1:
                largest = max(sum(sizes[item] for item in batch) for batch, _ in left)
                most_bytes, workers = min(most_bytes, largest) // 2, (workers + 1) // 2
            elif is_wide(self.device) and halvings[self.device.type] < MOST_HALVINGS:
                halvings[self.device.type] += 1
            else:
                halvings[self.device.type] = 0
                yield left.pop(0)
            sizes = {item: sizes[item] for batch, _ in left for item in batch}

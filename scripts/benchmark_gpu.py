"""What the kernels take on a GPU: their compiling, the aligners' batches with a profile, and the chains."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, cycle, islice
from pathlib import Path
from unittest.mock import patch

import torch
from benchmark_scale import other_steps
from timing import arguments, print_markdown, read_bible, timed
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.pairs import align_bibles
from bibletensor.alignment.settings import ALIGNERS, HmmSettings
from bibletensor.corpus.bible import Bible, spans_of_pairs
from bibletensor.corpus.text import Text
from bibletensor.runtime import kernels

WHOLE_BIBLES = ("eng", "deu", "fra", "spa")
NEW_TESTAMENTS = ("eus", "wol")
GPU_BATCH_PAIRS = 16  # A batch has this many pairs of whole Bibles, or twice as many of New Testaments.
LONG_LINE = 4000
REPEATS = 3
PROFILED_KERNELS = 10


def compiling(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print whether each kernel matches its twin, and how long that takes. Triton keeps what it has compiled."""
    if device.type != "cuda":
        print("A CPU runs no kernels.\n")
        return
    rows = []
    for name, kernel in kernels.KERNELS.items():
        seconds, chosen = timed(partial(kernel.chosen, bibles["eng"].text.device))
        rows.append([name, "no" if chosen is kernel.twin else "yes", f"{seconds:.1f}"])
    print_markdown(["kernel", "used", "seconds to compile and check"], rows)


def _peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    if device.type != "cuda":
        return 0
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    work()
    return torch.cuda.max_memory_allocated(device) - before


def _print_profile(title: str, work: Callable[[], object], device: torch.device) -> None:
    if device.type != "cuda":
        return
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        timed(work)
    events = [event for event in profiler.key_averages() if event.device_type == DeviceType.CUDA]
    events.sort(key=lambda event: -event.device_time_total)
    rows = [[event.key[:60], event.count, event.device_time_total] for event in events]
    total = ["all", sum(row[1] for row in rows), sum(row[2] for row in rows)]
    shown = ([name, count, f"{micros / 1000:.1f}"] for name, count, micros in [*rows[:PROFILED_KERNELS], total])
    print_markdown([title, "launches", "ms"], shown)


def aligners(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print the time and memory of a batch, with the kernels and with their twins, and the time of a long line."""
    size = GPU_BATCH_PAIRS if device.type == "cuda" else 1
    batches = {
        "Bibles": list(islice(cycle(combinations([bibles[name] for name in WHOLE_BIBLES], 2)), size)),
        "New Testaments": [(bibles[NEW_TESTAMENTS[0]], bibles[NEW_TESTAMENTS[1]])] * 2 * size,
    }
    rows = []
    for kind, pairs in batches.items():
        first, second = spans_of_pairs(pairs)
        cells = int((first.lengths * second.lengths).sum())
        for name, settings in ALIGNERS.items():
            title = f"{name}, {len(pairs)} pairs of {kind}"
            work = partial(align_bibles, pairs, settings())
            seconds = timed(work, REPEATS).seconds
            cell_bytes = _peak_bytes(work, device) / cells
            _print_profile(title, work, device)
            with patch.object(kernels, "KERNEL_DEVICE_TYPES", set()):
                twin_seconds = timed(work).seconds
            rows.append([title, f"{cells / 1e6:.0f}", f"{seconds:.2f}", f"{twin_seconds:.2f}", f"{cell_bytes:.1f}"])
    print_markdown(["batch", "million cells", "seconds", "with the twins", "GPU bytes a cell"], rows)

    texts = (bibles[name].text for name in ("eng", "deu"))
    lines = [Text(text.words, text.tokens[:LONG_LINE], text.tokens.new_tensor([0, LONG_LINE])) for text in texts]
    seconds = timed(partial(align_texts, *lines, HmmSettings())).seconds
    print(f"A line of {LONG_LINE:,} tokens a side takes {seconds:.2f} s.\n")


def chains(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print the speed of voting, of TnT on a whole Bible and of a Gibbs sweep."""
    rows = []
    for name, step in other_steps(data, bibles, device).items():
        seconds = timed(step.work, REPEATS).seconds
        rows.append([name, f"{seconds:.3f}", f"{step.items / seconds / 1e6:.1f}"])
    print_markdown(["work", "seconds", "millions a second"], rows)


SECTIONS = {"compiling": compiling, "aligners": aligners, "chains": chains}

if __name__ == "__main__":
    options = arguments(__doc__, *SECTIONS)
    read = {name: read_bible(options.data, name).to(options.device) for name in WHOLE_BIBLES + NEW_TESTAMENTS}
    for section in options.only:
        SECTIONS[section](options.data, read, options.device)

"""The default recipe on the 100-language benchmark.

run       trains them all from an empty cache, and prints the time by stage, the memory and the disk
counts    prints what that job asks of a GPU
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarking import SOURCES
from timing import print_markdown, whole_process
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

import bibletensor
from bibletensor.runtime.cache import STAGE_VERSIONS, stored_files
from bibletensor.runtime.devices import resolve_device

# These Bibles of the data are for other benchmarks.
LEFT_OUT = "amh azz bbj hau ibo kaz kir kmr lug luo mos nhi pes pus slk sna snd tat tsn twi urd yor"


def hundred_languages(data: Path) -> list[str]:
    """Return the benchmark's languages."""
    found = {path.name.partition(".")[0] for path in data.glob("bibles/???.*")}
    return sorted(found - set(LEFT_OUT.split()))


def run(settings: bibletensor.TrainSettings) -> None:
    """Time the command as a whole process. If it is cut short, the same command resumes it, and times only the rest."""
    assert settings.languages and settings.sources and settings.cache and settings.out
    overrides = {
        "data.bibles": settings.data.bibles,
        "data.treebanks": settings.data.treebanks,
        "languages": f"[{','.join(settings.languages)}]",
        "sources": f"[{','.join(settings.sources)}]",
    }
    overrides |= {key: getattr(settings, key) for key in ("books", "device", "cache", "out")}
    arguments = [f"{key}={value}" for key, value in overrides.items()]
    cost = whole_process(["-m", "bibletensor", "train", *arguments], is_shown=True)

    metrics = json.loads(Path(settings.out, "metrics.json").read_bytes())
    seconds = metrics["seconds"] | {"the rest": cost.seconds - sum(metrics["seconds"].values()), "all": cost.seconds}
    print_markdown(["stage", "seconds"], ([stage, f"{spent:,.1f}"] for stage, spent in seconds.items()))
    entries = {stage: list(stored_files(Path(settings.cache), stage).values()) for stage in STAGE_VERSIONS}
    entries["all"] = [size for sizes in entries.values() for size in sizes]
    rows = ([stage, f"{len(sizes):,}", f"{sum(sizes) / 1e6:,.0f}"] for stage, sizes in entries.items() if sizes)
    print_markdown(["cache", "entries", "MB"], rows)
    folder_bytes = sum(path.stat().st_size for path in Path(settings.out).rglob("*"))
    print(
        f"{len(settings.languages)} languages take {cost.seconds:.1f} s, with "
        f"{cost.core_seconds / cost.seconds:.2f} cores busy and a peak of {cost.gigabytes:.1f} GB. "
        f"The run folder has {folder_bytes / 1e9:.1f} GB, and the mean accuracy is {metrics['mean_accuracy']}.\n"
    )


def counts(settings: bibletensor.TrainSettings) -> None:
    """Train them all in this process, from another empty cache, and count the calls that it makes to CUDA."""
    if resolve_device(settings.device).type != "cuda":
        print("Counts need a GPU. On a CPU, `benchmark_scale.py --only operations` counts single steps.\n")
        return
    with TemporaryDirectory() as folder, profile(activities=[ProfilerActivity.CUDA]) as profiler:
        bibletensor.train(replace(settings, cache=f"{folder}/cache", out=f"{folder}/run"), quiet=True)
        processor_seconds = time.process_time()
    events = profiler.profiler.kineto_results.events()
    calls = [event for event in events if event.device_type() == DeviceType.CPU and event.name().startswith("cu")]
    on_device = [event.name() for event in events if event.device_type() == DeviceType.CUDA]
    row = [
        f"{len(on_device):,}",
        f"{sum(name.startswith('Memcpy DtoH') for name in on_device):,}",
        f"{processor_seconds:.1f}",
        f"{sum(call.duration_ns() for call in calls) / 1e9:.1f}",
    ]
    print_markdown(["launches, with copies", "host reads", "this process's core-seconds", "seconds in CUDA"], [row])


def main() -> None:
    """Run the sections that the command line asks for."""
    sections = {"run": run, "counts": counts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/hundred"), help="this gets the run and its own cache")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--languages", nargs="+", help="for a smaller job")
    parser.add_argument("--sources", nargs="+", default=SOURCES)
    parser.add_argument("--books", default="all")
    options = parser.parse_args()

    settings = bibletensor.TrainSettings(
        data=bibletensor.DataSettings(str(options.data / "bibles"), str(options.data / "treebanks")),
        languages=options.languages or hundred_languages(options.data),
        sources=options.sources,
        books=options.books,
        device=options.device,
        cache=str(options.out / "cache"),
        out=str(options.out / "run"),
    )
    for name in options.only:
        sections[name](settings)


if __name__ == "__main__":
    main()

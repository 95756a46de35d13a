"""The default recipe on the 100-language benchmark.

run       trains them all from an empty cache, and prints the time by stage, the memory and the disk
counts    prints what that job asks of a GPU, by stage; it needs the folder that `run` left
"""

import argparse
import json
from pathlib import Path

from benchmarking import SOURCES
from counting_run import count_run
from timing import print_markdown, whole_process

import bibletensor
from bibletensor.runtime.cache import STAGE_VERSIONS, stored_files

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
    print_markdown(["stage", "seconds"], ([stage, f"{spent:,.0f}"] for stage, spent in seconds.items()))
    entries = {stage: list(stored_files(Path(settings.cache), stage).values()) for stage in STAGE_VERSIONS}
    entries["all"] = [size for sizes in entries.values() for size in sizes]
    rows = ([stage, f"{len(sizes):,}", f"{sum(sizes) / 1e6:,.0f}"] for stage, sizes in entries.items() if sizes)
    print_markdown(["cache", "entries", "MB"], rows)
    folder_bytes = sum(path.stat().st_size for path in Path(settings.out).rglob("*"))
    print(
        f"{len(settings.languages)} languages take {cost.seconds / 60:.1f} minutes, with "
        f"{cost.core_seconds / cost.seconds:.2f} cores busy and a peak of {cost.gigabytes:.1f} GB. "
        f"The run folder has {folder_bytes / 1e9:.1f} GB, and the mean accuracy is {metrics['mean_accuracy']}.\n"
    )


def counts(settings: bibletensor.TrainSettings) -> None:
    """Print the counts by stage, each with how much of the stage was counted."""
    rows = [
        [
            name,
            stage.counted,
            f"{stage.counts.launches:,}",
            f"{stage.counts.host_reads:,}",
            f"{stage.counts.bytes_moved / 1e9:,.0f}",
            f"{stage.counts.python_seconds:,.1f}",
            f"{stage.worker_seconds:,.1f}",
        ]
        for name, stage in count_run(settings).items()
    ]
    header = ["stage", "counted", "launches", "host reads", "GB moved", "seconds of Python", "seconds in workers"]
    print_markdown(header, rows)


def main() -> None:
    """Run the sections that the command line asks for."""
    sections = {"run": run, "counts": counts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/hundred"), help="this gets the run and its own cache")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--device", default="auto", help="of the run; counts need a run on the CPU")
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

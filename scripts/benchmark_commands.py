"""What a user waits for: each command and the Python API as whole processes, and a new New Testament.

commands    times each on the built-in sample, and on a whole Bible with its treebank
testament   times `train` for one more New Testament, with the 17 sources cached
linked      gives the core-seconds of the far benchmark when only its links are cached, in --cache
"""

import argparse
import gzip
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from timing import ProcessCost, print_markdown, whole_process

from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.bibles import read_verses

LARGE = "ron"  # Nothing was tuned on this language.
REVIEWED_WORDS = 300


class Inputs(NamedTuple):
    """The files of one size of job."""

    data: Path  # It has bibles/ and treebanks/.
    language: str
    sources: list[str]
    labelled: Path  # This and the next are for `bhmm`.
    text: Path


def commands_for(inputs: Inputs, folder: Path) -> dict[str, list[object]]:
    """Return Python's arguments for each command, in an order in which each finds the files that it needs."""
    data, language, sources, labelled, text = inputs
    bible = next(data.glob(f"bibles/{language}.*"))
    dev = next(data.glob(f"treebanks/{language}-dev.*"))
    run = folder / "run"
    model = run / "models" / f"{language}.safetensors"
    raw = folder / "raw.txt"
    raw.write_text("".join(f"{verse.text}\n\n" for verse in read_verses(bible)), encoding="utf-8")
    answers = folder / "answers.tsv"
    with (gzip.open if dev.suffix == ".gz" else open)(dev, "rt", encoding="utf-8") as lines:
        rows = [line.split("\t") for line in lines if line.partition("\t")[0].isdecimal()]
    tags = {row[1].lower(): row[3] for row in rows if row[1].isalpha()}
    answers.write_text("".join(f"{word}\t{tags[word]}\n" for word in list(tags)[:REVIEWED_WORDS]), encoding="utf-8")

    train = ["train", f"data.bibles={data / 'bibles'}", f"data.treebanks={data / 'treebanks'}"]
    train += [f"languages=[{language}]", f"sources=[{','.join(sources)}]", f"cache={folder / 'cache'}"]
    tools = {
        "--help": ["--help"],
        "verses": ["verses", bible],
        "train, from an empty cache": [*train, f"out={run}"],
        "train, with all cached": [*train, f"out={folder / 'again'}"],
        "tag": ["tag", model, raw],
        "evaluate": ["evaluate", model, dev],
        "export interlinear": ["export", run, "interlinear", language, "--out", folder / "interlinear.html"],
        "the same, again": ["export", run, "interlinear", language, "--out", folder / "again.html"],
        "review": ["review", run, language, "--words", REVIEWED_WORDS, "--out", folder / "sheet.xlsx"],
        "correct": ["correct", model, answers, "--out", folder / "corrected.safetensors"],
        "export lexicon": ["export", run, "lexicon", language, "--out", folder / "lexicon.lift"],
        "report": ["report", run],
        "bhmm": ["bhmm", f"labelled={labelled}", f"text={text}", "labelled_tokens=5000", f"out={folder / 'bhmm'}"],
    }
    places = f"data=b.DataSettings({str(data / 'bibles')!r}, {str(data / 'treebanks')!r})"
    places += f", cache={str(folder / 'cache')!r}, out={str(folder / 'api')!r}"
    calls = {
        "train, with all cached": f"b.train(b.TrainSettings({places}, languages=[{language!r}], sources={sources}))",
        "load and tag": f"b.load({str(model)!r}).tag(open({str(raw)!r}, encoding='utf-8').read())",
        "evaluate": f"b.evaluate(b.load({str(model)!r}), {str(dev)!r})",
    }
    from_python = {f"Python: {name}": ["-c", f"import bibletensor as b; {call}"] for name, call in calls.items()}
    return {name: ["-m", "bibletensor", *arguments] for name, arguments in tools.items()} | from_python


def commands(options: argparse.Namespace) -> None:
    """Print each command's seconds on both sizes, and its memory on the larger."""
    english = SAMPLE / "treebanks"
    bengali = options.data / "bengali"
    sizes = [
        Inputs(SAMPLE, "nld", ["eng", "deu"], english / "eng-train.conllu", english / "eng-dev.conllu"),
        Inputs(options.data, LARGE, ["eng", "fra"], bengali / "ben-train.tsv.gz", bengali / "ben-test.tsv.gz"),
    ]
    costs: dict[str, list[ProcessCost]] = {}
    for inputs in sizes:
        with TemporaryDirectory() as folder:
            for name, arguments in commands_for(inputs, Path(folder)).items():
                costs.setdefault(name, []).append(whole_process(arguments))
    costs["importing torch alone"] = 2 * [whole_process(["-c", "import torch"])]
    rows = (
        [name, f"{small.seconds:.1f}", f"{large.seconds:.1f}", f"{large.gigabytes:.1f}"]
        for name, (small, large) in costs.items()
    )
    print_markdown(["command", "sample, s", "whole Bible, s", "whole Bible, GB"], rows)


def _packages(options: argparse.Namespace) -> dict[str, Path | None]:
    return {"this version": None} | ({"the baseline": options.baseline} if options.baseline else {})


def _train(options: argparse.Namespace, *overrides: str) -> list[str]:
    places = [f"data.bibles={options.data}/bibles", f"data.treebanks={options.data}/treebanks"]
    return ["-m", "bibletensor", "train", *places, *overrides]


def testament(options: argparse.Namespace) -> None:
    """Print the cost of a run from an empty cache, and of a second language after it."""
    rows = []
    for name, package in _packages(options).items():
        with TemporaryDirectory() as folder:
            cache = Path(folder, "cache")
            runs = {"Wolof, from an empty cache": "wol", "Swahili, with the sources cached": "swh"}
            for title, language in runs.items():
                overrides = [f"languages=[{language}]", f"cache={cache}", f"out={folder}/{language}"]
                train = _train(options, "benchmark=sources", *overrides)
                seconds, core_seconds, gigabytes = whole_process(train, package)
                rows.append([title, name, f"{seconds:.1f}", f"{core_seconds / seconds:.2f}", f"{gigabytes:.1f}"])
    print_markdown(["run", "code", "seconds", "cores busy", "GB"], rows)


def linked(options: argparse.Namespace) -> None:
    """Print the cost of reading and of all the rest, on one core."""
    rows = []
    links = options.cache.absolute() / "links"
    links.mkdir(parents=True, exist_ok=True)
    for name, package in _packages(options).items():
        with TemporaryDirectory() as folder, patch.dict(os.environ, OMP_NUM_THREADS="1"):
            Path(folder, "links").symlink_to(links)
            cost = whole_process(_train(options, "benchmark=far", f"cache={folder}", f"out={folder}/run"), package)
            seconds = json.loads(Path(folder, "run", "metrics.json").read_bytes())["seconds"]
        reading = seconds["Reading Bibles"]
        rest = (
            "some links were missing: run it again" if "Aligning" in seconds else f"{cost.core_seconds - reading:.1f}"
        )
        rows.append([name, f"{reading:.1f}", rest])
    print_markdown(["code", "reading, core-seconds", "the rest"], rows)


def main() -> None:
    """Run the sections that the command line asks for."""
    sections = {"commands": commands, "testament": testament, "linked": linked}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--baseline", type=Path, help="another checkout, which is timed too")
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"), help="this has the links of both")
    options = parser.parse_args()
    for name in options.only:
        sections[name](options)


if __name__ == "__main__":
    main()

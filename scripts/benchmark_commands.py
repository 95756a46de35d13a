"""What a user waits for: each command and the Python API as whole processes, and a new New Testament.

commands    times each on the built-in sample, and on a whole Bible with its treebank
testament   times `train` for one more New Testament, with the 17 sources cached
"""

import argparse
import gzip
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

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
        "review": ["review", run, language, "--words", REVIEWED_WORDS, "--out", folder / "sheet.xlsx"],
        "correct": ["correct", model, answers, "--out", folder / "corrected.safetensors"],
        "export lexicon": ["export", run, "lexicon", language, "--out", folder / "lexicon.lift"],
        "export interlinear": ["export", run, "interlinear", language, "--out", folder / "interlinear.html"],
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


def testament(options: argparse.Namespace) -> None:
    """Print the cost of a run from an empty cache, and of a second language after it."""
    rows = []
    for name, package in {"this version": None, "the baseline": options.baseline}.items():
        if name == "the baseline" and package is None:
            continue
        with TemporaryDirectory() as folder:
            cache = Path(folder, "cache")
            runs = {"Wolof, from an empty cache": "wol", "Swahili, with the sources cached": "swh"}
            if package and options.baseline_cache:
                shutil.copytree(options.baseline_cache, cache)
                del runs["Wolof, from an empty cache"]
            for title, language in runs.items():
                train = ["train", f"data.bibles={options.data}/bibles", f"data.treebanks={options.data}/treebanks"]
                train += ["benchmark=sources", f"languages=[{language}]", f"cache={cache}", f"out={folder}/{language}"]
                seconds, core_seconds, gigabytes = whole_process(["-m", "bibletensor", *train], package)
                rows.append([title, name, f"{seconds:.1f}", f"{core_seconds / seconds:.2f}", f"{gigabytes:.1f}"])
    print_markdown(["run", "code", "seconds", "cores busy", "GB"], rows)


def main() -> None:
    """Run the sections that the command line asks for."""
    sections = {"commands": commands, "testament": testament}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--baseline", type=Path, help="another checkout, whose New Testament is timed too")
    parser.add_argument("--baseline-cache", type=Path, help="a cache in which it has the sources, to spare filling one")
    options = parser.parse_args()
    for name in options.only:
        sections[name](options)


if __name__ == "__main__":
    main()

"""What the benchmarks of accuracy share: their languages, their runs and their tables."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from timing import print_markdown

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.settings import CONF
from bibletensor.reporting.tables import format_cell


def _listed(benchmark: str, key: str) -> list[str]:
    return yaml.safe_load((CONF / "train" / "benchmark" / f"{benchmark}.yaml").read_bytes())[key]


SOURCES = _listed("sources", "sources")
PAPER = _listed("paper", "languages")
FAR = _listed("far", "languages")

SCORE_TITLES = ("12 tags", "17 tags")
RAW_TOKENS = 20_000
EMPTY_COLUMNS = "\t_" * 8  # These follow the number and the form in a line of CoNLL-U.

Rows = Mapping[str, Sequence[float | None]]


def parse_options(description: str | None, sections: Sequence[str]) -> argparse.Namespace:
    """Read a benchmark's command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/accuracy"), help="each run has a folder here, and resumes"
    )
    parser.add_argument("--cache")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    return parser.parse_args()


def run(options: argparse.Namespace, name: str, languages: list[str], **changes: Any) -> dict[str, Any]:
    """Train on the New Testament from the 17 sources, unless `changes` say otherwise. Return the scores by language."""
    data = bibletensor.DataSettings(
        options.data / "bibles", str(options.data / "treebanks"), raw=changes.pop("raw", None)
    )
    settings = {
        "data": data,
        "sources": SOURCES,
        "languages": languages,
        "books": "NT",
        "out": str(options.out / name),
        "cache": options.cache,
        "device": options.device,
    }
    return bibletensor.train(bibletensor.TrainSettings(**settings | changes))["rounds"]["k-SRC"]["languages"]


def load(options: argparse.Namespace, name: str, language: str) -> bibletensor.Model:
    """Open a model of a finished run."""
    return bibletensor.load(options.out / name / "models" / f"{language}.safetensors", options.device)


def treebank_path(options: argparse.Namespace, language: str, split: str) -> Path:
    """Return where a treebank would be."""
    return options.data / "treebanks" / f"{language}-{split}.conllu.gz"


def treebank(options: argparse.Namespace, language: str, split: str) -> TaggedText:
    """Read a treebank in UD's tags."""
    return read_treebank([treebank_path(options, language, split)], UD)


def raw_text_folder(options: argparse.Namespace, languages: Sequence[str]) -> str:
    """Write a sample of each language's training file without its tags, and return the folder."""
    folder = options.out / "raw_text"
    folder.mkdir(parents=True, exist_ok=True)
    for language in languages:
        sentences = treebank(options, language, "train").text.sample(RAW_TOKENS).sentences()
        blocks = (
            "".join(f"{place}\t{word}{EMPTY_COLUMNS}\n" for place, word in enumerate(words, 1)) for words in sentences
        )
        (folder / f"{language}.conllu").write_text("\n".join(blocks) + "\n", encoding="utf-8")
    return str(folder)


def both_scores(scores: Mapping[str, Any]) -> list[float]:
    """Return the accuracies that SCORE_TITLES name."""
    return [scores["accuracy_12_tags"], scores["accuracy"]]


def column_means(rows: Rows) -> list[float]:
    """Return each column's mean over the rows that have a value there."""
    return [fmean(value for value in column if value is not None) for column in zip(*rows.values(), strict=True)]


def print_table(header: Iterable[str], rows: Rows, with_mean: bool = True) -> None:
    """Print a table as Markdown."""
    if with_mean:
        rows = {**rows, "**mean**": column_means(rows)}
    print_markdown(list(header), ([name, *map(format_cell, row)] for name, row in rows.items()))

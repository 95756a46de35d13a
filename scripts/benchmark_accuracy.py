"""The accuracy tables of docs/results.md, as Markdown. Each run has a folder under --out, and resumes."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import bibletensor
from bibletensor import DataSettings, Ibm2Settings, StackedSettings, TntSettings, TrainSettings
from bibletensor.corpus.references import book_of, format_reference, select_books
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.evaluation.scores import score_model
from bibletensor.formats.bibles import read_verses
from bibletensor.formats.treebanks import read_treebank
from bibletensor.reporting.tables import format_cell
from bibletensor.taggers.supervision import Supervision

SOURCES = [
    "bul",
    "ces",
    "dan",
    "deu",
    "ell",
    "eng",
    "eus",
    "fra",
    "hun",
    "ind",
    "ita",
    "nor",
    "pol",
    "por",
    "spa",
    "swe",
    "tur",
]
PAPER = sorted([*SOURCES, "hin", "hrv", "isl", "mar", "slv", "srp"])
LOW_RESOURCE = ["gla", "glv", "quc", "wol"]
OTHERS = [
    "afr", "ara", "cop", "est", "fin", "heb", "hye", "kor", "lat", "lav", "nld", "ron", "rus", "sqi", "tam", "tgl",
    "ukr", "vie",
]  # fmt: skip
WITH_TRAINING_FILES = ["gla", "hin", "hrv", "slv", "wol"]
WHOLE_BIBLES = ["hin", "hrv", "mar", "slv", "srp"]
SCORE = "accuracy_12_tags"


def run(
    name: str, languages: list[str] | None, bibles: Iterable[Path] = (), text: Mapping[str, str] = {}, **changes: Any
) -> dict[str, Any]:
    data = DataSettings(
        [str(place) for place in (options.data / "bibles", *bibles)], str(options.data / "treebanks"), **text
    )
    settings = {
        "data": data,
        "sources": SOURCES,
        "languages": languages,
        "out": str(options.out / name),
        "cache": options.cache,
        "device": options.device,
    }
    return bibletensor.train(TrainSettings(**settings | changes))["rounds"]["k-SRC"]["languages"]


def table(header: Iterable[str], rows: Mapping[str, list[float]]) -> None:
    lines = [
        list(header),
        ["---"] * (1 + len(next(iter(rows.values())))),
        *([name, *map(format_cell, row)] for name, row in rows.items()),
    ]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def with_mean(rows: dict[str, list[float]]) -> dict[str, list[float]]:
    return rows | {"**mean**": list(map(fmean, zip(*rows.values(), strict=True)))}


def languages() -> None:
    for name, group in (("paper", PAPER), ("low_resource", LOW_RESOURCE), ("others", OTHERS)):
        scores, keys = run(name, group), (SCORE, "accuracy", "unknown_rate")
        table(
            ["language", "12 tags", "17 tags", "unknown words"],
            with_mean({own: [scores[own][key] for key in keys] for own in group}),
        )


def amounts() -> None:
    """The target has only some books, and the sources all of theirs."""
    parts, folder = ("MRK", "gospels", "NT"), options.out / "parts"
    folder.mkdir(parents=True, exist_ok=True)
    for name in WHOLE_BIBLES:
        verses = read_verses(next(options.data.glob(f"bibles/{name}.*")))
        for part in parts:
            books = set(select_books(part))
            lines = (
                f"{format_reference(place, spans)}\t{text}\n"
                for place, text, spans in verses
                if book_of(place) in books
            )
            (folder / f"{name}-{part}.tsv").write_text("".join(lines), encoding="utf-8")
    names = {name: [*(f"{name}-{part}" for part in parts), name] for name in WHOLE_BIBLES}
    scores = run("amounts", [own for group in names.values() for own in group], [folder])
    table(
        ["language", "Mark", "Gospels", "New Testament", "whole Bible"],
        with_mean({name: [scores[own][SCORE] for own in group] for name, group in names.items()}),
    )


def own_text() -> None:
    """The first 1,000 tokens of the training file with their tags, and its first 60,000 without."""
    folders, alone = {kind: options.out / f"{kind}_text" for kind in ("labelled", "raw")}, {}
    for name in WITH_TRAINING_FILES:
        train, dev = (
            read_treebank([options.data / f"treebanks/{name}-{split}.conllu.gz"], UD) for split in ("train", "dev")
        )
        in_order = train.text.scattered().sort().values
        for (kind, folder), tokens in zip(folders.items(), (1000, 60_000), strict=True):
            part = train.select(train.text.within(in_order, tokens))
            sentences = zip(part.text.sentences(), part.text.strings(part.tags, UD), strict=True)
            folder.mkdir(parents=True, exist_ok=True)
            blocks = ("".join(map("{}\t{}\n".format, *sentence)) for sentence in sentences)
            (folder / f"{name}.tsv").write_text("\n".join(blocks), encoding="utf-8")
            if kind == "labelled":
                gold = Supervision.from_gold(part)
                alone[name] = score_model(
                    bibletensor.Model(name, TntSettings().train(gold), Tokeniser(), gold.dictionary), dev
                )
    given = [run(kind, WITH_TRAINING_FILES, text={kind: str(folder)}) for kind, folder in folders.items()]
    columns = [run("projected", WITH_TRAINING_FILES), alone, *given]
    table(
        ["language", "projection", "TnT on 1,000 tokens", "projection + 1,000 tokens", "projection + raw text"],
        with_mean({name: [own[name][SCORE] for own in columns] for name in WITH_TRAINING_FILES}),
    )


def ablation() -> None:
    ibm2 = {"tagger": TntSettings(), "aligner": Ibm2Settings(learn_tension=False)}
    steps: dict[str, dict[str, Any]] = {
        "filtered": ibm2 | {"renumber": False},
        "renumbered": ibm2,
        "hmm": {"tagger": TntSettings()},
        "untrained": {"tagger": StackedSettings(teachers=0)},
        "paper": {},
    }
    table(
        ["step", "mean"],
        {name: [fmean(own[SCORE] for own in run(name, PAPER, **changes).values())] for name, changes in steps.items()},
    )


def sources() -> None:
    groups = ["eng"], ["deu", "eng", "spa"], ["ces", "deu", "eng", "fra", "ind", "spa", "tur"], SOURCES
    targets = sorted({*PAPER, *LOW_RESOURCE} - {*SOURCES})
    table(
        ["sources", "mean"],
        {
            " ".join(group): [fmean(own[SCORE] for own in run(f"sources{len(group)}", targets, sources=group).values())]
            for group in groups
        },
    )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (own_text, amounts, sources, languages, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--cache")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = parser.parse_args()
    for section in options.only:
        sections[section]()

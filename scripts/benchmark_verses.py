"""How many verses matching drops, of those whose number a Bible shares with the English one."""

import argparse
from pathlib import Path

import torch
from timing import print_markdown

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.corpus.text import ragged_range
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.bibles import load_bible
from bibletensor.runtime.cache import Cache
from bibletensor.verses.renumbering import find_renumbering

WORST_SHOWN = 5


def count_dropped(bible: Bible, pivot: Bible) -> tuple[int, int]:
    """Return how many of the verses with a number of the pivot's are dropped, and how many there are."""
    renumbering = find_renumbering(bible, pivot)
    kept = ragged_range(renumbering.first, renumbering.last - renumbering.first + 1)
    is_shared = torch.isin(bible.references, pivot.references)
    return int(is_shared.sum() - is_shared[kept].sum()), int(is_shared.sum())


def main() -> None:
    """Print the count for all the Bibles, and for those that lose the most."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--books", default="NT")
    parser.add_argument("--cache")
    options = parser.parse_args()
    books = select_books(options.books)
    cache = Cache(options.cache, torch.device("cpu"))
    files = {path.name.partition(".")[0]: BibleFiles.at(path) for path in sorted(options.data.glob("bibles/*.gz"))}
    pivot = load_bible(files.pop("eng"), books, cache)

    counts = {name: count_dropped(load_bible(found, books, cache), pivot) for name, found in files.items()}
    worst = sorted(counts, key=lambda name: -counts[name][0])[:WORST_SHOWN]
    shown = {f"all {len(counts)}": tuple(map(sum, zip(*counts.values(), strict=True)))}
    shown |= {name: counts[name] for name in worst}
    rows = [
        [name, f"{dropped:,}", f"{shared:,}", f"{dropped / shared:.3%}"] for name, (dropped, shared) in shown.items()
    ]
    print_markdown(["Bibles", "dropped", "shared verses", "share"], rows)


if __name__ == "__main__":
    main()

"""The processor time that reading, cleaning and tokenising Bibles takes, on one core.

To measure another version, put its checkout in PYTHONPATH.
"""

import argparse
import time
from pathlib import Path

import torch
from timing import print_markdown

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.runtime.collection import collect_seldom


def main() -> None:
    """Print the seconds of each step, over all the Bibles."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--books", default="all")
    parser.add_argument("--every", type=int, default=1, help="take only one Bible of this many")
    options = parser.parse_args()
    books = select_books(options.books)
    paths = sorted(options.data.glob("bibles/*.gz"))[:: options.every]
    torch.set_num_threads(1)
    collect_seldom()

    reading = tokenising = 0.0
    tokens = 0
    for path in paths:
        start = time.process_time()
        cleaned = BibleFiles.at(path).cleaned(books, english_numbers=True)
        middle = time.process_time()
        tokens += len(Bible.from_cleaned(cleaned).text.tokens)
        reading += middle - start
        tokenising += time.process_time() - middle
    seconds = [f"{taken:.1f}" for taken in (reading, tokenising, reading + tokenising)]
    header = ["Bibles", "tokens", "parsing and cleaning, s", "tokenising, s", "in all, s"]
    print_markdown(header, [[str(len(paths)), f"{tokens:,}", *seconds]])


if __name__ == "__main__":
    main()

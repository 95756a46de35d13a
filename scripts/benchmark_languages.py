"""How a run's time and memory grow with its languages, on ciphered copies of real Bibles."""

import argparse
import json
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, permutations, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

from benchmark_hundred import hundred_languages
from benchmarking import SOURCES
from timing import print_markdown, whole_process

from bibletensor.corpus.references import format_reference, select_books
from bibletensor.data.languages import is_code, matching_key
from bibletensor.formats.bibles import BibleFiles

CIPHERED_LETTERS = 7  # They have 5,040 orders.
PARTS_OF_BIBLES = ("bla", "gla", "glv", "got", "pot", "ttq")  # These lack much of the New Testament.


def spare_codes(data: Path, count: int) -> list[str]:
    """Return ISO 639 codes of different languages, none of which has a treebank."""
    taken = {path.name[:3] for path in data.glob("treebanks/*")}
    codes = map("".join, product(ascii_lowercase, repeat=3))
    spare = (code for code in codes if is_code(code) and matching_key(code) == code and code not in taken)
    return list(islice(spare, count))


def write_ciphers(original: Path, names: list[str], books: str, folder: Path) -> None:
    """Write copies of a Bible, each with its commonest letters in another order. So no two share a cache entry."""
    verses = BibleFiles.at(original).cleaned(select_books(books)).verses
    references = [format_reference(verse.reference, verse.spans) for verse in verses]
    text = "\n".join(" ".join(verse.text.split()) for verse in verses)
    letters = [letter for letter, _ in Counter(text.lower()).most_common() if letter.isalpha()][:CIPHERED_LETTERS]
    for name, order in zip(names, islice(permutations(letters), 1, None), strict=False):
        cipher = dict(zip(letters, order, strict=True))
        capitals = {plain.upper(): secret.upper() for plain, secret in cipher.items()}
        lines = zip(references, text.translate(str.maketrans(capitals | cipher)).split("\n"), strict=True)
        (folder / f"{name}.txt").write_text("".join(map("{0[0]}\t{0[1]}\n".format, lines)), encoding="utf-8")


def write_bibles(data: Path, originals: list[str], count: int, books: str, folder: Path) -> None:
    """Fill a folder with this many Bibles, which are copies of each original in turn."""
    folder.mkdir(parents=True)
    codes = spare_codes(data, count)
    files = [next(data.glob(f"bibles/{name}.*")) for name in originals[:count]]
    names = [codes[start :: len(files)] for start in range(len(files))]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_ciphers, books=books, folder=folder), files, names))


def main() -> None:
    """Run the default recipe from an empty cache for each number of languages, and print what it took."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--languages", type=int, nargs="+", default=[100, 1000], help="with the sources")
    parser.add_argument("--books", default="NT", help="JUD is short enough for a laptop")
    parser.add_argument("--originals", nargs="+", help="the Bibles to copy; by default those of the 100 languages")
    parser.add_argument("--sources", nargs="+", default=SOURCES)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    originals = options.originals or [name for name in hundred_languages(options.data) if name not in PARTS_OF_BIBLES]
    source_files = [next(options.data.glob(f"bibles/{name}.*")) for name in options.sources]
    costs = {}
    stages = {}
    for count in options.languages:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_bibles(options.data, originals, count - len(source_files), options.books, folder / "bibles")
            settings = {
                "data.bibles": f"[{','.join(map(str, [folder / 'bibles', *source_files]))}]",
                "data.treebanks": options.data / "treebanks",
                "sources": f"[{','.join(options.sources)}]",
                "books": options.books,
                "device": options.device,
                "cache": folder / "cache",
                "out": folder / "run",
            }
            costs[count] = whole_process(["-m", "bibletensor", "train", *map("{0[0]}={0[1]}".format, settings.items())])
            stages[count] = json.loads((folder / "run" / "metrics.json").read_bytes())["seconds"]

    first, last = min(costs), max(costs)
    rows = [[stage, *(f"{seconds.get(stage, 0):.1f}" for seconds in stages.values())] for stage in stages[last]]
    rows.append(["all, seconds", *(f"{cost.seconds:.1f}" for cost in costs.values())])
    rows.append(["all, core-seconds", *(f"{cost.core_seconds:.1f}" for cost in costs.values())])
    rows.append(["peak of all processes, GB", *(f"{cost.gigabytes:.2f}" for cost in costs.values())])
    print_markdown(["languages", *map(str, costs)], rows)
    if last > first:
        seconds = (costs[last].seconds - costs[first].seconds) / (last - first)
        megabytes = 1000 * (costs[last].gigabytes - costs[first].gigabytes) / (last - first)
        print(f"Each further language takes {seconds:.2f} s and {megabytes:.2f} MB.")


if __name__ == "__main__":
    main()

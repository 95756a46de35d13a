"""How a run's time and memory grow with its languages, on ciphered copies of one short book."""

import argparse
import json
import random
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

from timing import print_markdown, read_bible, whole_process

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import book_number, book_of, format_reference
from bibletensor.data.languages import is_code, matching_key

SOURCES = ("eng", "deu", "fra")
CIPHERED = "wol"


def spare_codes(data: Path, count: int) -> list[str]:
    """Return ISO 639 codes of different languages, none of which has a treebank."""
    taken = {path.name[:3] for path in data.glob("treebanks/*")}
    codes = map("".join, product(ascii_lowercase, repeat=3))
    spare = (code for code in codes if is_code(code) and matching_key(code) == code and code not in taken)
    return list(islice(spare, count))


def write_ciphers(bible: Bible, book: str, names: list[str], folder: Path) -> None:
    """Write copies of a book, each with its letters permuted in another way. So no two share a cache entry."""
    verses = zip(bible.references.tolist(), bible.text.sentences(), strict=True)
    lines = [(reference, " ".join(words)) for reference, words in verses if book_of(reference) == book_number(book)]
    folder.mkdir()
    for name in names:
        letters = "".join(random.Random(name).sample(ascii_lowercase, len(ascii_lowercase)))
        cipher = str.maketrans(ascii_lowercase + ascii_lowercase.upper(), letters + letters.upper())
        text = "".join(f"{format_reference(reference)}\t{verse.translate(cipher)}\n" for reference, verse in lines)
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def main() -> None:
    """Run the default recipe from an empty cache for each number of languages, and print what it took."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("--languages", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--book", default="GAL")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    original = read_bible(options.data, CIPHERED)
    source_files = [next(options.data.glob(f"bibles/{name}.*")) for name in SOURCES]
    costs = {}
    stages = {}
    for count in options.languages:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_ciphers(original, options.book, spare_codes(options.data, count), folder / "bibles")
            settings = {
                "data.bibles": f"[{','.join(map(str, [folder / 'bibles', *source_files]))}]",
                "data.treebanks": options.data / "treebanks",
                "sources": f"[{','.join(SOURCES)}]",
                "books": options.book,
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

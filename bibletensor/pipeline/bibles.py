"""The first stages: a run's Bibles are read, tokenised, and brought to one verse numbering."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.problems import describe_problem
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.context import Context
from bibletensor.runtime.cache import Cache, Key, file_digest, stage_key
from bibletensor.verses.losses import TOO_LONG, long_verse_problems
from bibletensor.verses.pivot import choose_pivot
from bibletensor.verses.renumbering import renumber

READING_BYTES = 200 << 20  # Reading a whole Bible takes this much at its peak.
WORKING_TOKEN_BYTES = 1000  # Training a language takes this much for each token of its Bible.
HELD_TOKEN_BYTES = 17  # A run keeps each token's word, its lower-case word and its tag.
HELD_WORD_BYTES = 200  # It keeps each word's strings and stems.


class Matched(NamedTuple):
    """Bibles in the numbering of one of them."""

    bibles: dict[str, Bible]
    pivot: str | None  # This is the most typical source, so that adding a target changes no other Bible.


def _reading_key(files: BibleFiles, books: list[int]) -> Key:
    """The paths count too, since a Bible's problems name them and a file's name can decide its book."""
    contents = {str(path): file_digest(path) for path in files.inputs()}
    return stage_key("bibles", list(contents.items()), files.encoding, books)


def load_bible(files: BibleFiles, books: list[int], cache: Cache) -> Bible:
    """Return the tokenised books of a Bible, from the cache if it has them."""
    return cache.get(_reading_key(files, books), Bible, lambda: files.read(books).to(cache.device))


def load_renumbered(files: BibleFiles, books: list[int], bible: Bible, pivot: Bible, cache: Cache) -> Bible:
    """Return the Bible that `load_bible` gave for these files in the pivot's numbering, from the cache if it can."""
    key = stage_key("renumbered", _reading_key(files, books), pivot.digest, str(files))
    return cache.get(key, Bible, lambda: renumber(bible, pivot, str(files)))


def job_bytes(bibles: Mapping[str, Bible]) -> dict[str, int]:
    """Return the memory that it takes to work on each language."""
    return {name: WORKING_TOKEN_BYTES * len(bible.text.tokens) for name, bible in bibles.items()}


def read_bibles(context: Context) -> dict[str, Bible]:
    """Read and tokenise the Bibles of the targets and the sources."""
    books = select_books(context.settings.books)
    files = context.inputs.languages

    def read(name: str) -> Bible:
        return load_bible(files[name].bible, books, context.cache)

    bibles = context.executor.map_everywhere("Reading Bibles", read, dict.fromkeys(files, READING_BYTES))
    tokens = sum(len(bible.text.tokens) for bible in bibles.values())
    words = sum(len(bible.text.words) for bible in bibles.values())
    context.executor.reserve(HELD_TOKEN_BYTES * tokens + HELD_WORD_BYTES * words)
    return bibles


def match_verses(context: Context, bibles: dict[str, Bible]) -> Matched:
    """Bring the Bibles to one numbering, unless the settings keep the numbers of their files."""
    if not context.settings.renumber or not bibles:
        return Matched(bibles, None)
    books = select_books(context.settings.books)
    sources = {name: bibles[name] for name in context.inputs.sources if name in bibles}
    pivot = choose_pivot(sources or bibles)

    def match(name: str) -> Bible:
        return load_renumbered(context.inputs.languages[name].bible, books, bibles[name], bibles[pivot], context.cache)

    return Matched(context.executor.map_everywhere(f"Matching verses to {pivot}", match, job_bytes(bibles)), pivot)


def describe_bibles(context: Context, bibles: Mapping[str, Bible]) -> dict[str, Any]:
    """Return the `data` part of the metrics, and tell the user what each Bible lost and where."""
    described = {}
    for name, bible in bibles.items():
        files = context.inputs.languages[name]
        too_long = long_verse_problems(bible, context.settings.aligner.longest_verse, str(files.bible))
        problems = [*bible.problems, *too_long]
        skipped = dict(bible.skipped)
        if too_long:
            skipped[TOO_LONG] = len(too_long[0]["references"])
        for problem in problems:
            context.note(f"{name}: {describe_problem(problem)}")
        if bible.renumbering:
            context.note(f"{name} has " + ", ".join(f"{count} {what}" for what, count in bible.renumbering.items()))
        described[name] = {
            "place": str(files.bible.place.absolute()),
            "files": [str(path.absolute()) for path in files.bible.files],
            "file_digests": [file_digest(path) for path in files.bible.files],
            "encoding": files.bible.encoding,
            "named_by": files.named_by,
            "digest": bible.digest,
            "verses": len(bible.references),
            "tokens": len(bible.text.tokens),
            "skipped": skipped,
            "problems": problems,
            "renumbering": bible.renumbering,
        }
    return described

"""The first stages: a run's Bibles are read, tokenised, and brought to one verse numbering."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.problems import describe_problem
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.context import Context
from bibletensor.runtime.cache import Cache, Key, Results, file_digest, stage_key
from bibletensor.verses.losses import TOO_LONG, long_verse_problems
from bibletensor.verses.pivot import choose_pivot
from bibletensor.verses.renumbering import renumber, renumber_together

READING_BYTES = 200 << 20  # Reading a whole Bible takes this much at its peak.
READING_FILE_BYTES = 100  # Less is read in this much for each byte of its files, which may be compressed.
STORED_TOKEN_BYTES = 8  # A Bible's entry in the cache has about this much for each token.
WORKING_TOKEN_BYTES = 1000  # Training a language takes this much for each token of its Bible.
HELD_TOKEN_BYTES = 17  # A run keeps each token's word, its lower-case word and its tag.
HELD_WORD_BYTES = 200  # It keeps each word's strings and stems.


class Matched(NamedTuple):
    """Bibles in the numbering of one of them."""

    bibles: Results[Bible]
    pivot: str | None  # This is the most typical source, so that adding a target changes no other Bible.


def _reading_key(files: BibleFiles, books: list[int]) -> Key:
    """The paths count too, since a Bible's problems name them and a file's name can decide its book."""
    contents = {str(path): file_digest(path) for path in files.inputs()}
    return stage_key("bibles", list(contents.items()), files.encoding, books)


def _renumbering_key(reading_key: Key, files: BibleFiles, pivot: Bible) -> Key:
    return stage_key("renumbered", reading_key, pivot.digest, str(files))


def load_bible(files: BibleFiles, books: list[int], cache: Cache) -> Bible:
    """Return the tokenised books of a Bible, from the cache if it has them."""
    return cache.get(_reading_key(files, books), Bible, lambda: files.read(books).to(cache.device))


def load_renumbered(files: BibleFiles, books: list[int], bible: Bible, pivot: Bible, cache: Cache) -> Bible:
    """Return the Bible that `load_bible` gave for these files in the pivot's numbering, from the cache if it can."""
    key = _renumbering_key(_reading_key(files, books), files, pivot)
    return cache.get(key, Bible, lambda: renumber(bible, pivot, str(files)))


def job_bytes(bibles: Mapping[str, Bible]) -> dict[str, int]:
    """Return the memory that it takes to work on each language."""
    return {name: WORKING_TOKEN_BYTES * len(bible.text.tokens) for name, bible in bibles.items()}


def reading_bytes(paths: Iterable[Path]) -> int:
    """Return the memory that it takes to read some files."""
    return min(READING_BYTES, READING_FILE_BYTES * sum(path.stat().st_size for path in paths if path.is_file()))


def read_bibles(context: Context) -> Results[Bible]:
    """Read and tokenise the Bibles of the targets and the sources."""
    books = select_books(context.settings.books)
    files = {name: found.bible for name, found in context.inputs.languages.items()}
    keys = {name: _reading_key(found, books) for name, found in files.items()}
    bibles = Results(context.cache, Bible, keys, lambda name: files[name].read(books).to(context.cache.device))
    sizes = {name: reading_bytes(found.files) for name, found in files.items()}
    return bibles.only(context.executor.fill("Reading Bibles", bibles, sizes))


def match_verses(context: Context, bibles: Results[Bible]) -> Matched:
    """Bring the Bibles to one numbering, unless the settings keep the numbers of their files."""
    pivot = None
    if context.settings.renumber and bibles:
        passing = replace(bibles, are_held=False)
        pivot = choose_pivot(passing.only(filter(bibles.__contains__, context.inputs.sources)) or passing)
        bibles = _renumbered(context, bibles, pivot)
    tokens = sum(len(bible.text.tokens) for bible in bibles.values())
    words = sum(len(bible.text.words) for bible in bibles.values())
    context.executor.reserve(HELD_TOKEN_BYTES * tokens + HELD_WORD_BYTES * words)
    return Matched(bibles, pivot)


def _renumbered(context: Context, bibles: Results[Bible], pivot: str) -> Results[Bible]:
    """Match the Bibles in batches, and then singly any that failed there, or that another run had taken."""
    cache = context.cache
    files = {name: context.inputs.languages[name].bible for name in bibles}
    keys = {name: _renumbering_key(bibles.cache_keys[name], files[name], bibles[pivot]) for name in bibles}
    passing = replace(bibles, are_held=False)

    def match(names: list[str]) -> list[Bible]:
        return renumber_together([(passing[name], str(files[name])) for name in names], bibles[pivot])

    def store(batch: list[str]) -> list[None]:
        with ExitStack() as claims:
            claimed = [name for name in batch if claims.enter_context(cache.claim(keys[name], wait=False))]
            names = [name for name in claimed if keys[name] not in cache]
            for name, bible in zip(names, match(names), strict=True):
                cache.put(keys[name], bible)
        return [None] * len(batch)

    matched = Results(cache, Bible, keys, lambda name: match([name])[0])
    sizes = {name: WORKING_TOKEN_BYTES * cache.size(bibles.cache_keys[name]) // STORED_TOKEN_BYTES for name in bibles}
    missing = sorted(context.executor.once(matched.missing), key=lambda name: -sizes[name])
    stage = f"Matching verses to {pivot}"
    context.executor.map_batches(stage, store, {name: sizes[name] for name in missing}, len(sizes))
    return matched.only(context.executor.fill(stage, matched, sizes))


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

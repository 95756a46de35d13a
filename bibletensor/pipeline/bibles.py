"""The first stages: a run's Bibles are read, tokenised, and brought to one verse numbering."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from bibletensor.alignment.overlap import Outline, VerseOverlap
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.problems import describe_problem
from bibletensor.corpus.references import select_books
from bibletensor.data.discovery import LanguageFiles
from bibletensor.data.folders import list_some
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.context import Context
from bibletensor.runtime.cache import Cache, Key, Results, stage_key
from bibletensor.runtime.digests import file_digest, threaded_map
from bibletensor.runtime.memory import HOST
from bibletensor.verses.losses import TOO_LONG, long_verse_problems
from bibletensor.verses.pivot import choose_pivot
from bibletensor.verses.renumbering import renumber

READING_BYTES = 200 << 20  # Reading a whole Bible takes this much at its peak.
READING_FILE_BYTES = 100  # Less is read in this much for each byte of its files, which may be compressed.
WORKING_TOKEN_BYTES = 1000  # Training a language takes this much for each token of its Bible.
HELD_TOKEN_BYTES = 17  # A run keeps each token's word, its lower-case word and its tag.
HELD_WORD_BYTES = 200  # It keeps each word's strings and stems.
LOADING_FACTOR = 10  # Loading a Bible takes this many times the size of its entry.
MATCHING_FACTOR = 100  # Matching its verses takes this many times.
MOST_LINES = 12  # No more lines of problems are printed, unless they are all of one Bible.


@dataclass(frozen=True, eq=False, kw_only=True)
class Bibles(Results[Bible]):
    """A run's Bibles. Only those that vote for many others stay in memory, so plan from the outlines."""

    outlines: Results[Outline]
    voters: frozenset[str]

    def is_held(self, name: str) -> bool:
        """Say whether a language's Bible stays in memory for the whole run."""
        return name in self.voters


class Matched(NamedTuple):
    """Bibles in the numbering of one of them."""

    bibles: Bibles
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


def job_bytes(bibles: Mapping[str, Bible], names: Iterable[str] | None = None) -> dict[str, int]:
    """Return the memory that it takes to work on each language, or on each of some."""
    outline = VerseOverlap(bibles).outline
    return {name: WORKING_TOKEN_BYTES * outline(name).tokens for name in (bibles if names is None else names)}


def reading_bytes(paths: Iterable[Path]) -> int:
    """Return the memory that it takes to read some files."""
    return min(READING_BYTES, READING_FILE_BYTES * sum(path.stat().st_size for path in paths if path.is_file()))


def read_bibles(context: Context) -> Results[Bible]:
    """Read and tokenise the sources' and targets' Bibles, and return those that could be read."""
    books = select_books(context.settings.books)
    files = {name: found.bible for name, found in context.inputs.languages.items()}
    keys = dict(zip(files, threaded_map(lambda found: _reading_key(found, books), files.values()), strict=True))
    cache = context.cache
    bibles = Results(cache, Bible, keys, lambda name: files[name].read(books).to(cache.device), are_held=False)
    sizes = {name: reading_bytes(found.files) for name, found in files.items()}
    return bibles.only(context.executor.fill("Reading Bibles", bibles, sizes, text=True))


def match_verses(context: Context, bibles: Results[Bible]) -> Matched:
    """Bring the Bibles to one numbering, unless the settings keep the numbers of their files."""
    if not (context.settings.renumber and bibles):
        return Matched(_outlined(context, bibles), pivot=None)
    sources = bibles.only(name for name in context.inputs.sources if name in bibles)
    pivot = choose_pivot(sources or bibles)
    return Matched(_outlined(context, _renumbered(context, bibles, pivot)), pivot)


def _renumbered(context: Context, bibles: Results[Bible], pivot: str) -> Results[Bible]:
    files = {name: context.inputs.languages[name].bible for name in bibles}
    pivots = replace(bibles.only([pivot]), are_held=True)
    keys = {name: _renumbering_key(bibles.cache_keys[name], files[name], pivots[pivot]) for name in bibles}

    def match(name: str) -> Bible:
        return renumber(bibles[name], pivots[pivot], str(files[name]))

    matched = Results(context.cache, Bible, keys, match, are_held=False)
    sizes = _sizes_by_entry(bibles, MATCHING_FACTOR)
    return matched.only(context.executor.fill(f"Matching verses to {pivot}", matched, sizes, text=True))


def _outlined(context: Context, bibles: Results[Bible]) -> Bibles:
    """Outline the Bibles, and set aside the memory of those that every process will come to hold."""
    settings = context.settings
    keys = {name: stage_key("outlines", key) for name, key in bibles.cache_keys.items()}
    outlines = Results(Cache(settings.cache, HOST), Outline, keys, lambda name: Outline.of(bibles[name]))
    names = context.executor.fill("Measuring the Bibles", outlines, _sizes_by_entry(bibles), text=True)
    do_all_vote = settings.last_round > 1 and settings.partners is None
    voters = frozenset(name for name in names if do_all_vote or name in context.inputs.sources)
    held = [outlines[name] for name in voters]
    context.executor.reserve(sum(HELD_TOKEN_BYTES * found.tokens + HELD_WORD_BYTES * found.words for found in held))
    cache_keys = bibles.only(names).cache_keys
    return Bibles(bibles.cache, Bible, cache_keys, bibles.compute, outlines=outlines, voters=voters)


def _sizes_by_entry(bibles: Results[Bible], factor: int = LOADING_FACTOR) -> dict[str, int]:
    return {name: factor * bibles.cache.size(key) for name, key in bibles.cache_keys.items()}


def describe_bibles(context: Context, bibles: Results[Bible]) -> dict[str, Any]:
    """Return the `data` part of the metrics, and tell the user what the Bibles lost."""
    longest_verse = context.settings.aligner.longest_verse

    def describe(name: str) -> dict[str, Any]:
        return _describe(bibles[name], context.inputs.languages[name], longest_verse)

    described, failed = context.executor.map("Listing the problems", describe, _sizes_by_entry(bibles), text=True)
    context.executor.record_failures(failed)
    for line in describe_losses(described, context.inputs.targets):
        context.note(line)
    return described


def _describe(bible: Bible, files: LanguageFiles, longest_verse: int) -> dict[str, Any]:
    too_long = long_verse_problems(bible, longest_verse, str(files.bible))
    skipped = dict(bible.skipped)
    if too_long:
        skipped[TOO_LONG] = len(too_long[0]["references"])
    return {
        "place": str(files.bible.place.absolute()),
        "files": [str(path.absolute()) for path in files.bible.files],
        "file_digests": [file_digest(path) for path in files.bible.files],
        "encoding": files.bible.encoding,
        "named_by": files.named_by,
        "digest": bible.digest,
        "verses": len(bible.references),
        "tokens": len(bible.text.tokens),
        "skipped": skipped,
        "problems": [*bible.problems, *too_long],
        "renumbering": bible.renumbering,
    }


def describe_losses(described: Mapping[str, Any], targets: Sequence[str]) -> list[str]:
    """List the Bibles' problems in a few lines: all of them if they fit, or else the targets', or else only a count."""

    def lines_of(name: str) -> list[str]:
        lines = [f"{name}: {describe_problem(problem)}" for problem in described[name]["problems"]]
        if changes := described[name]["renumbering"]:
            lines.append(f"{name} has " + ", ".join(f"{count} {what}" for what, count in changes.items()))
        return lines

    lines = {name: found for name in described if (found := lines_of(name))}
    choices: list[list[str]] = [list(lines), [name for name in targets if name in lines], []]
    shown = next(names for names in choices if len(names) <= 1 or sum(len(lines[name]) for name in names) <= MOST_LINES)
    listed = [line for name in shown for line in lines[name]]
    if unshown := [name for name in lines if name not in shown]:
        listed.append(
            f"`bibletensor report` lists the verses that were left out or renumbered in {list_some(unshown)}."
        )
    return listed

"""A run's Bibles: tokenised, and in one numbering."""

from typing import NamedTuple

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.plan import Plan
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.cache import Cache, file_digest
from bibletensor.runtime.memory import TOKEN_BYTES
from bibletensor.runtime.scheduler import Scheduler
from bibletensor.verses.renumbering import choose_pivot, renumber

READING_BYTES = 200 << 20  # for a whole Bible
HELD_TOKEN_BYTES, HELD_WORD_BYTES = 17, 200  # ids as written and in lower case, a tag; strings and stems


def load_bible(files: BibleFiles, books: list[int], cache: Cache) -> Bible:
    key = list(map(file_digest, files.inputs())), books
    return cache.get(
        "bibles", key, Bible, lambda: Bible.from_verses(files.in_usual_numbering(), set(books)).to(cache.device)
    )


def renumbered(bible: Bible, pivot: Bible, cache: Cache) -> Bible:
    key = bible.digest, pivot.digest, bible.tokeniser, bible.skipped
    return cache.get("renumbered", key, Bible, lambda: renumber(bible, pivot))


def job_sizes(bibles: dict[str, Bible]) -> dict[str, int]:
    """The bytes that it takes to work on each."""
    return {name: TOKEN_BYTES * len(bible.text.tokens) for name, bible in bibles.items()}


class Library(NamedTuple):
    bibles: dict[str, Bible]
    pivot: str | None  # of their numbering: the most typical source, so that adding a target changes no other Bible
    read_digests: dict[str, str]  # before renumbering


def load_bibles(settings: TrainSettings, plan: Plan, cache: Cache, scheduler: Scheduler) -> Library:
    books, files, pivot = select_books(settings.books), plan.translations, None
    bibles = read = scheduler.each(
        "Reading Bibles", dict.fromkeys(files, READING_BYTES), lambda name: load_bible(files[name].bible, books, cache)
    )
    scheduler.budget.held = sum(
        HELD_TOKEN_BYTES * len(bible.text.tokens) + HELD_WORD_BYTES * len(bible.text.words) for bible in read.values()
    )
    if settings.renumber and read:
        chosen = pivot = choose_pivot({name: read[name] for name in plan.sources if name in read} or read)
        bibles = scheduler.each(
            f"Matching verses to {pivot}", job_sizes(read), lambda name: renumbered(read[name], read[chosen], cache)
        )
    return Library(bibles, pivot, {name: bible.digest for name, bible in read.items()})

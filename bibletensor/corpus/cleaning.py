"""From the verses that files hold to those that are used, with an account of all that is left out.

Each file is cleaned in its own numbering, so that its problems name the verses that the user sees. Then the files of
one Bible are merged.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import regex

from bibletensor.corpus.markup import may_have_markup, remove_markup
from bibletensor.corpus.problems import Problem, ProblemLog
from bibletensor.corpus.references import ALL_BOOKS, BOOK_STEP, CHAPTER_STEP, Verse, book_of, format_reference

RANGE = "<range>"  # This is eBible's text for a verse that is part of the one before.

OUTSIDE = "verses outside the 66 books"
REPEATED = "verses whose id comes again"
EMPTY = "empty verses"
TYPED_NOTE = "verses with a note or caller typed into the text, which is left out"

# Private and unassigned characters count, as they stand for the letters of scripts that are new to Unicode.
LETTER = regex.compile(r"[\p{L}\p{N}\p{Co}\p{Cn}]")

_HAN_GAP = regex.compile(r"(?<=\p{Han})\s+(?=\p{Han})")
_HAN_PAIR = regex.compile(r"\p{Han}\p{Han}")
_HAN_SAMPLE = 200  # This many verses are enough to tell how a Bible is spaced.
_LEAST_GAPS_PER_PAIR = 9


class FileVerses(NamedTuple):
    """The verses of one file, or of one sheet of a workbook."""

    file: str
    verses: list[Verse]


class CleanedVerses(NamedTuple):
    """A Bible's verses in rising order, with none empty or overlapping, and what was left out of them."""

    verses: list[Verse]
    problems: list[Problem]

    @property
    def skipped(self) -> dict[str, int]:
        """Count the verses that were left out whole, by reason."""
        counts: Counter[str] = Counter()
        for problem in self.problems:
            if problem["reason"] in (OUTSIDE, REPEATED, EMPTY):
                counts[problem["reason"]] += len(problem["references"])
        return dict(counts)


def clean_file(read: FileVerses, books: Collection[int], log: ProblemLog) -> FileVerses:
    """Clean one file's verses of the given books, and leave one text for each reference.

    A reference repeated at once continues its verse. Repeated further on, the later text wins: in the files seen, the
    earlier run is a book under the wrong number.
    """
    found: dict[int, Verse] = {}
    empty: list[Verse] = []
    previous: Verse | None = None

    def report(reason: str, verse: Verse) -> None:
        log.add(reason, read.file, format_reference(verse.reference, verse.spans))

    for verse in read.verses:
        reference, text, _ = verse
        book = reference // BOOK_STEP
        if book not in books:
            if book not in ALL_BOOKS and text:
                report(OUTSIDE, verse)
            continue
        if text == RANGE:
            if previous and book_of(previous.reference) == book:
                previous = found[previous.reference] = _continued(previous, verse._replace(text=""))
            continue
        if may_have_markup(text):
            text, had_note = remove_markup(text)
            verse = verse._replace(text=text)
            if had_note:
                report(TYPED_NOTE, verse)
        if not (text[:1].isalpha() or LETTER.search(text)):
            empty.append(verse)
            continue
        if previous and 0 <= reference - previous.reference < previous.spans and text != previous.text:
            verse = _continued(previous, verse)
        elif reference in found:
            report(REPEATED, verse)
        previous = found[verse.reference] = verse

    books_with_text = {reference // BOOK_STEP for reference in found} if empty else set()
    for verse in empty:
        if book_of(verse.reference) in books_with_text and verse.reference not in found:
            report(EMPTY, verse)
    return FileVerses(read.file, list(found.values()))


def _continued(verse: Verse, rest: Verse) -> Verse:
    """Join a further piece to a verse, which then covers the numbers of both."""
    spans = max(verse.spans, rest.reference + rest.spans - verse.reference)
    return Verse(verse.reference, f"{verse.text} {rest.text}" if rest.text else verse.text, spans)


def merge_files(files: Sequence[FileVerses], books: Collection[int], log: ProblemLog) -> CleanedVerses:
    """Put cleaned files together. A verse that several files have is taken from the earliest.

    Within one file, verses that a versification table has brought to one number are joined.
    """
    found: dict[int, Verse] = {}
    origins: dict[int, str] = {}
    used = set(books).intersection(ALL_BOOKS)
    for file, verses in files:
        for verse in verses:
            reference = verse.reference
            if reference // BOOK_STEP not in used:
                if book_of(reference) not in ALL_BOOKS:
                    log.add(OUTSIDE, file, format_reference(reference, verse.spans))
            elif reference not in found:
                found[reference] = verse
                origins[reference] = file
            elif origins[reference] == file:
                found[reference] = _continued(found[reference], verse)
            else:
                reason = f"verses that {origins[reference]} has too, and that are taken from there"
                log.add(reason, file, format_reference(reference, verse.spans))
    in_order = [found[reference] for reference in sorted(found)]
    return CleanedVerses(_close_han_gaps(_without_overlaps(in_order)), log.problems())


def _without_overlaps(verses: list[Verse]) -> list[Verse]:
    """End each bridge before the next verse. One that takes in a psalm's title, verse 0, starts at verse 1."""
    result = list(verses)
    for index, verse in enumerate(verses):
        if verse.spans == 1:
            continue
        first = verse.reference
        end = first + verse.spans
        if index + 1 < len(verses):
            end = min(end, verses[index + 1].reference)
        if first % CHAPTER_STEP == 0 and end > first + 1:
            first += 1
        result[index] = Verse(first, verse.text, end - first)
    return result


def _close_han_gaps(verses: list[Verse]) -> list[Verse]:
    """Close up a Chinese Bible that has a space after every character, which then says nothing about words."""
    sample = " ".join(verse.text for verse in verses[:: 1 + len(verses) // _HAN_SAMPLE])
    if len(_HAN_GAP.findall(sample)) <= _LEAST_GAPS_PER_PAIR * len(_HAN_PAIR.findall(sample)):
        return verses
    return [verse._replace(text=_HAN_GAP.sub("", verse.text)) for verse in verses]


def clean_verses(verses: Iterable[Verse], books: Collection[int]) -> CleanedVerses:
    """Clean verses that come from no file."""
    log = ProblemLog()
    return merge_files([clean_file(FileVerses("", list(verses)), books, log)], books, log)

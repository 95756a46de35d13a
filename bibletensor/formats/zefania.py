"""Zefania XML: `BIBLEBOOK`, `CHAPTER` and `VERS` elements."""

from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse, reference
from bibletensor.formats.xml import Element, number_of, text_of

_NOT_TEXT = {"note", "xref", "div", "caption", "remark", "media"}


def read_zefania(path: Path, root: Element) -> Iterator[Verse]:
    for book in root.iter("biblebook"):
        book_number = number_of(path, book, "bnumber")
        for chapter in book.iter("chapter"):
            chapter_number = number_of(path, chapter, "cnumber")
            for verse in chapter.iter("vers"):
                place = reference(book_number, chapter_number, number_of(path, verse, "vnumber"))
                yield Verse(place, text_of(verse, _NOT_TEXT, {"br"}))

"""CES XML, the format of the Edinburgh Bible corpus: `<seg id="b.MAR.1.1">`."""

import re
from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse, book_number, reference
from bibletensor.formats.xml import Element, text_of
from bibletensor.runtime.files import error_at

# Some ids lack the `b.`, and some go on with the verse's number in another tradition.
_ID = re.compile(r"(?:b\.)?(\w+)\.(\d{1,3})\.(\d{1,3})(?!\d)")


def read_ces(path: Path, root: Element) -> Iterator[Verse]:
    for segment in root.iter("seg"):
        name = (segment.get("id") or "").strip()
        if not (match := _ID.match(name)):
            raise error_at(path, segment.sourceline, f"the verse id is '{name}'. Write it like b.MAR.1.1.")  # type: ignore[arg-type]
        book = book_number(match[1])
        yield Verse(reference(book, int(match[2]), int(match[3])), text_of(segment, {"note"}, {"br"}))

"""Which book a USFM or USX file holds, where its `\\id` and its name may disagree."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import webencodings

from bibletensor.corpus.problems import ProblemLog
from bibletensor.corpus.references import NAMED_BOOKS, book_code, book_number, is_book
from bibletensor.formats.documents import BOOK_SUFFIXES, Document
from bibletensor.formats.paratext import numbered_book
from bibletensor.formats.usfm import declared_books
from bibletensor.runtime.files import format_suffix

_USX_BOOK = re.compile(r"""<book\s[^<>]*code=["'](\w+)""")


def settle_books(documents: Sequence[Document], books: Collection[int], log: ProblemLog) -> list[int | None]:
    """Return the book of each document that is known to hold just one, and report names that contradict an `\\id`."""
    declared = [_declared_books(document) for document in documents]
    holders = defaultdict(list)
    for document, found in zip(documents, declared, strict=True):
        for book in found:
            holders[book].append(document)

    settled: list[int | None] = []
    for document, found in zip(documents, declared, strict=True):
        if not found:
            settled.append(_project_book(document) or _numbered_book(document))
        elif len(found) == 1:
            settled.append(_settle_book(document, found[0], holders[found[0]], books, log))
        else:
            settled.append(None)
    return settled


def _settle_book(
    document: Document, declared: int, holders: Sequence[Document], books: Collection[int], log: ProblemLog
) -> int:
    """Go by the name if the project gives it, if the `\\id` is no book, or if another file is named for that book."""
    named = _project_book(document) or _numbered_book(document)
    has_rival = any(other is not document and declared in _books_in_name(other) for other in holders)
    if has_rival and not named and len(mentioned := _books_in_name(document)) == 1:
        named = mentioned.pop()
    if named is None or named in (declared, NAMED_BOOKS):
        return declared
    book = named if _project_book(document) or has_rival or not is_book(book_code(declared)) else declared
    if named in books or declared in books:
        conflict = f"\\id says {book_code(declared)} and whose file's name says {book_code(named)}"
        log.add(f"books whose {conflict}, which are read as {book_code(book)}", document.path, book_code(book))
    return book


def _project_book(document: Document) -> int | None:
    return document.project.book_named(document.path) if document.project else None


def _numbered_book(document: Document) -> int | None:
    return numbered_book(document.path) if format_suffix(document.path) in BOOK_SUFFIXES else None


def _books_in_name(document: Document) -> set[int]:
    """Return the books that a name mentions. A word in lower case is passed over, as `dan` may be a language."""
    words = re.findall(r"[^\W_]+", document.path.name.partition(".")[0])
    mentioned = {book_number(word) for word in words if is_book(word) and (len(word) > 3 or not word.islower())}
    numbered = _numbered_book(document)
    return {numbered} if numbered else mentioned


def _declared_books(document: Document) -> list[int]:
    """List the books that a file says it holds, which can be found even where its encoding is wrong."""
    if format_suffix(document.path) not in BOOK_SUFFIXES and not document.project:
        return []
    text = webencodings.decode(document.read(document.path), "utf-8")[0]
    if format_suffix(document.path) == ".usx":
        return list(map(book_number, _USX_BOOK.findall(text)))
    return declared_books(text)

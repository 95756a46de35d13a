"""Two Bibles as their readers know them: in their own spelling, and in the first one's verse numbers.

Both are kept in the cache, since reading them and matching their verses take longer than any export.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from jaxtyping import Bool
from torch import Tensor

from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.references import Verse, book_of, format_reference
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.lexicon.headwords import UsualSpellings, best_spellings
from bibletensor.runtime.cache import Cache, Key, stage_key
from bibletensor.runtime.digests import file_digest
from bibletensor.verses.renumbering import find_renumbering

HOST = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class WrittenBible:
    """A Bible's verses as they are written, beside their tokens. Its tensors are on the CPU."""

    texts: list[str]
    bible: Bible  # It has a sentence for each of those verses.
    forms: Text  # These are the same tokens, spelled as they are written.
    spaced: Bool[Tensor, " token"]  # A space follows these tokens.

    @classmethod
    def of(cls, verses: Sequence[Verse], tokeniser: Tokeniser | None = None) -> Self:
        """Tokenise verses whose references rise. Without a tokeniser, learn one from them."""
        texts = [_tidied(verse.text) for verse in verses]
        tokeniser = tokeniser or tokenise_verses(texts).tokeniser
        tokens = list(map(tokeniser.spaced_tokens, texts))
        forms = Text.from_sentences(verse.forms for verse in tokens)
        spaced = torch.tensor([space for verse in tokens for space in verse.spaced], dtype=torch.bool)
        references = torch.tensor([verse.reference for verse in verses], dtype=torch.int64)
        ends = torch.tensor([verse.reference + verse.spans - 1 for verse in verses], dtype=torch.int64)
        return cls(texts, Bible(tokeniser.looked_up(forms), references, ends, tokeniser, {}), forms, spaced)

    @cached_property
    def verses(self) -> list[Verse]:
        """Each verse with its reference."""
        spans = self.bible.ends - self.bible.references + 1
        return list(map(Verse, self.bible.references.tolist(), self.texts, spans.tolist()))

    def numbered_like(self, other: "WrittenBible") -> Self:
        """Match these verses by their text to another Bible's, and give them its numbers."""
        found = find_renumbering(self.bible, other.bible)
        passages = torch.stack([found.first, found.last, found.references, found.ends], dim=1).tolist()
        verses = [
            Verse(reference, " ".join(self.texts[first : last + 1]), end - reference + 1)
            for first, last, reference, end in passages
        ]
        return self if verses == self.verses else self.of(verses, self.bible.tokeniser)

    def reference(self, verse: int) -> str:
        """Write the reference of the verse at this index."""
        return format_reference(self.verses[verse].reference, self.verses[verse].spans)

    @cached_property
    def spellings(self) -> list[str]:
        """Each word's usual spelling. A capital at the start of a verse or after a mark hardly counts."""
        return UsualSpellings.of(self.forms, self.bible.lower_case).forms

    @cached_property
    def lower_spellings(self) -> list[str]:
        """Each word's commonest spelling in lower case, as word lists show it. Its key may have other letters."""
        best = best_spellings(self.forms, self.bible.lower_case, self.forms.word_counts())
        return [self.bible.text.key(self.forms.words[form]) for form in best.tolist()]


def read_written(files: BibleFiles, books: list[int], tokeniser: Tokeniser | None, cache: Cache) -> WrittenBible:
    """Read a Bible in its own numbering, in the tokens of a tagger or else in those that it teaches itself."""
    if tokeniser is not None:
        tokeniser = replace(tokeniser, splits=None)  # What labelled text taught does not bear on a Bible's tokens.

    def read() -> WrittenBible:
        verses = files.cleaned(books).verses
        if not verses:
            raise UserError(f"{files} has no verses in the books that are asked for. Check the file.")
        return WrittenBible.of(verses, tokeniser)

    return _cached(cache, _reading_key(files, books, tokeniser), read)


def read_first_bible(inputs: GlossInputs) -> WrittenBible:
    """Read the Bible to be glossed."""
    tokeniser = inputs.model.tokeniser if inputs.model else None
    return read_written(inputs.bible.files, inputs.books, tokeniser, inputs.cache)


def read_other_bible(inputs: GlossInputs, written: WrittenBible) -> WrittenBible:
    """Read the Bible that gives the glosses, and number its verses like the first: by their tables, then by text."""
    files = inputs.bible.files
    other_files = inputs.gloss_bible.files
    references = set(written.bible.references.tolist())
    books = sorted(set(map(book_of, references)))

    def read() -> WrittenBible:
        verses = other_files.cleaned(books, english_numbers=True).verses
        moves = _moves_from_english(written, files.cleaned(books, english_numbers=True).verses)
        placed = {verse.reference: verse for verse in verses if verse.reference not in moves}
        for verse in verses:
            if verse.reference in moves:
                placed[moves[verse.reference]] = Verse(moves[verse.reference], verse.text)
        if references.isdisjoint(placed):
            raise UserError(f"{files} and {other_files} have no verse in common. Choose another with --gloss.")
        return WrittenBible.of(sorted(placed.values())).numbered_like(written)

    readings = [_reading_key(each, books, None) for each in (files, other_files)]
    return _cached(inputs.cache, stage_key("renumbered", readings, written.bible.digest), read)


def _moves_from_english(written: WrittenBible, in_english_numbers: Sequence[Verse]) -> dict[int, int]:
    """Map English references to a Bible's own, for the verses that its declared versification numbers otherwise."""
    references_by_text = defaultdict(list)
    for verse in reversed(written.verses):
        references_by_text[verse.text].append(verse.reference)
    moves = {}
    for verse in in_english_numbers:
        if references := references_by_text[_tidied(verse.text)]:
            moves[verse.reference] = references.pop()
    return {english: reference for english, reference in moves.items() if english != reference}


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _reading_key(files: BibleFiles, books: list[int], tokeniser: Tokeniser | None) -> Key:
    """The paths count too, since a file's name can decide its book."""
    contents = [(str(path), file_digest(path)) for path in files.inputs()]
    return stage_key("bibles", "as written", contents, files.encoding, books, tokeniser and tokeniser.to_stored())


def _cached(cache: Cache, key: Key, read: Callable[[], WrittenBible]) -> WrittenBible:
    found = cache.get(key, WrittenBible, read)
    return WrittenBible(found.texts, found.bible.to(HOST), found.forms.to(HOST), found.spaced.to(HOST))

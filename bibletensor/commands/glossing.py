"""Glossing one Bible from another. It needs no treebank: a token's gloss is the word that it is aligned with."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import langcodes
import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.glosses import is_punctuation, is_word
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.references import Verse, book_of, format_reference
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.languages import three_letters
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.verses.renumbering import find_renumbering

LEAST_SHARE = 0.1  # A translation is listed if it has this share of a word's links.
UNLISTED_LANGUAGE = "qaa"  # This is the tag that FieldWorks gives a language without a code.


class Translation(NamedTuple):
    """A word of the other Bible that a word is aligned with."""

    partner: int  # This indexes the other Bible's lower-case words.
    links: int
    share: float  # This is a share of all the word's links.


def count_translations(text: Text, other: Text, partners: Int[Tensor, " token"]) -> dict[int, list[Translation]]:
    """List each word's translations, the commonest first. The words come by falling number of links.

    `partners` gives each token of `text` a token of `other`, or NO_LINK. Both texts are in lower case.
    """
    is_linked = partners != NO_LINK
    linked_words = text.tokens[is_linked]
    pairs, links = (linked_words * len(other.words) + other.tokens[partners[is_linked]]).unique(return_counts=True)
    words = pairs // len(other.words)
    totals = linked_words.bincount()[words]
    shares = links.double() / totals
    order = links.argsort(descending=True, stable=True)
    order = order[(words - totals * len(text.words))[order].argsort(stable=True)]
    order = order[shares[order] >= LEAST_SHARE]

    translations: dict[int, list[Translation]] = {}
    columns = [column[order].tolist() for column in (words, pairs % len(other.words), links, shares)]
    for word, partner, count, share in zip(*columns, strict=True):
        if is_word(text.words[word]) and is_word(other.words[partner]):
            translations.setdefault(word, []).append(Translation(partner, count, share))
    return translations


@dataclass(frozen=True, eq=False)
class WrittenBible:
    """A Bible's verses as they are written, beside their tokens."""

    verses: Sequence[Verse]
    bible: Bible  # It has a sentence for each of those verses, on the CPU.

    @classmethod
    def of(cls, verses: Sequence[Verse], tokeniser: Tokeniser | None = None) -> Self:
        """Tokenise verses whose references rise. Without a tokeniser, learn one from them."""
        verses = [verse._replace(text=unicodedata.normalize("NFC", " ".join(verse.text.split()))) for verse in verses]
        if tokeniser is None:
            text, tokeniser = tokenise_verses([verse.text for verse in verses])
        else:
            chunks = Text.from_sentences(verse.text.split() for verse in verses)
            text = chunks.split_words(tokeniser.tokenise).map_words(tokeniser.lookup_form)
        references = torch.tensor([verse.reference for verse in verses], dtype=torch.int64)
        ends = torch.tensor([verse.reference + verse.spans - 1 for verse in verses], dtype=torch.int64)
        return cls(verses, Bible(text, references, ends, tokeniser, {}))

    def numbered_like(self, other: "WrittenBible") -> Self:
        """Match these verses by their text to another Bible's, and give them its numbers."""
        found = find_renumbering(self.bible, other.bible)
        passages = torch.stack([found.first, found.last, found.references, found.ends], dim=1).tolist()
        verses = [
            Verse(reference, " ".join(verse.text for verse in self.verses[first : last + 1]), end - reference + 1)
            for first, last, reference, end in passages
        ]
        return self if verses == self.verses else self.of(verses, self.bible.tokeniser)

    def reference(self, verse: int) -> str:
        """Write the reference of the verse at this index."""
        return format_reference(self.verses[verse].reference, self.verses[verse].spans)

    @cached_property
    def spellings(self) -> list[str]:
        """Each lower-case word's usual spelling. A capital at the start of a verse or after a mark hardly counts."""
        text = self.bible.text
        is_mark = torch.tensor([is_punctuation(word) for word in text.words])
        may_open_sentence = text.shifted(is_mark[text.tokens].long(), distance=-1, outside=1).bool()
        inner_counts = text.tokens[~may_open_sentence].bincount(minlength=len(text.words))
        is_lower_case = torch.tensor([word == word.lower() for word in text.words])
        spelling_of = {}
        for word in (2 * inner_counts + is_lower_case.long()).argsort(stable=True).tolist():
            spelling_of[text.words[word].lower()] = text.words[word]
        return [spelling_of[word] for word in self.bible.lower_case.words]


@dataclass(frozen=True, eq=False)
class GlossedBible:
    """A whole Bible in its own numbering, with links into another."""

    language: str  # Both languages are BCP 47 tags.
    gloss_language: str
    written: WrittenBible
    other: WrittenBible  # It has been given the numbers of `written`.
    partners: Int[Tensor, " token"]  # These are the tokens of `other` that are linked both ways, or NO_LINK.

    @property
    def words(self) -> Text:
        """The Bible in lower case."""
        return self.written.bible.lower_case

    @cached_property
    def translations(self) -> dict[int, list[Translation]]:
        """Each lower-case word's translations, the best first.

        They are ranked by Dice's coefficient, 2 links / (count + partner's count), so that a word that is linked with
        many others, such as "he", does not come before the name that it stands for.
        """
        counts = self.words.word_counts().tolist()
        partner_counts = self.other.bible.lower_case.word_counts().tolist()
        translations = count_translations(self.words, self.other.bible.lower_case, self.partners)
        for word, found in translations.items():
            dice = {each: 2 * each.links / (counts[word] + partner_counts[each.partner]) for each in found}
            found.sort(key=dice.__getitem__, reverse=True)
        return translations

    @cached_property
    def partner_words(self) -> Int[Tensor, " token"]:
        """The lower-case word of the other Bible that each token is linked with, or NO_LINK."""
        return torch.where(self.partners == NO_LINK, NO_LINK, self.other.bible.lower_case.tokens[self.partners])

    def has_usual_gloss(self) -> Bool[Tensor, " token"]:
        """Say of each token whether it is linked with its word's best translation."""
        usual = [self.translations.get(word) for word in range(len(self.words.words))]
        usual_partners = torch.tensor([found[0].partner if found else NO_LINK for found in usual])
        return (self.partner_words != NO_LINK) & (self.partner_words == usual_partners[self.words.tokens])

    def glosses(self, word: int, most: int = 3) -> list[str]:
        """Spell a lower-case word's best translations."""
        return [self.other.spellings[found.partner] for found in self.translations.get(word, [])[:most]]

    @cached_property
    def verse_translations(self) -> list[str]:
        """The text of the other Bible's passages that overlap each verse."""
        starts = torch.searchsorted(self.other.bible.ends, self.written.bible.references).tolist()
        ends = torch.searchsorted(self.other.bible.references, self.written.bible.ends, right=True).tolist()
        passages = [verse.text for verse in self.other.verses]
        return [" ".join(passages[start:end]) for start, end in zip(starts, ends, strict=True)]


def read_first_bible(inputs: GlossInputs) -> WrittenBible:
    """Read the Bible to be glossed, in the tokens of its tagger."""
    verses = inputs.bible.files.cleaned(inputs.books).verses
    if not verses:
        raise UserError(f"{inputs.bible.files} has no verses in the books that are asked for. Check the file.")
    return WrittenBible.of(verses, inputs.model.tokeniser if inputs.model else None)


def _read_other_bible(inputs: GlossInputs, written: WrittenBible) -> WrittenBible:
    """Read the Bible that gives the glosses, and number its verses like the first: by their tables, then by text."""
    books = sorted({book_of(verse.reference) for verse in written.verses})
    verses = inputs.gloss_bible.files.cleaned(books, english_numbers=True).verses
    moves = _moves_from_english(inputs.bible.files, books)
    placed = {verse.reference: verse for verse in verses if verse.reference not in moves}
    for verse in verses:
        if verse.reference in moves:
            placed[moves[verse.reference]] = Verse(moves[verse.reference], verse.text)
    if not placed.keys() & {verse.reference for verse in written.verses}:
        raise UserError(
            f"{inputs.bible.files} and {inputs.gloss_bible.files} have no verse in common. Choose another with --gloss."
        )
    return WrittenBible.of(sorted(placed.values())).numbered_like(written)


def _moves_from_english(files: BibleFiles, books: list[int]) -> dict[int, int]:
    """Map English references to a Bible's own, for the verses that its declared versification numbers otherwise."""
    references_by_text = defaultdict(list)
    for verse in reversed(files.cleaned(books).verses):
        references_by_text[verse.text].append(verse.reference)
    moves = {}
    for verse in files.cleaned(books, english_numbers=True).verses:
        if references_by_text[verse.text]:
            moves[verse.reference] = references_by_text[verse.text].pop()
    return {english: reference for english, reference in moves.items() if english != reference}


def gloss_bible(inputs: GlossInputs, written: WrittenBible) -> GlossedBible:
    """Align a Bible with the second of `inputs`, or find their links in the cache.

    A run's own links do not serve, as they follow a source's numbering and leave out the verses that it lacks.
    """
    other = _read_other_bible(inputs, written)
    bibles = {"first": written.bible.to(inputs.cache.device), "other": other.bible.to(inputs.cache.device)}
    tensor = AlignmentTensor(bibles, LinkStore(HmmSettings(), inputs.cache))
    if not tensor.are_linked("first", "other"):
        raise UserError(f"No verse of {inputs.gloss_bible.files} matches {inputs.bible.files}. Check both files.")
    partners, _ = tensor.links("first", "other", mutual=True)
    language = language_tag(inputs.bible.name)
    gloss_language = language_tag(inputs.gloss_bible.name)
    if gloss_language == language:
        gloss_language += "-x-gloss"
    return GlossedBible(language, gloss_language, written, other, partners.cpu())


def language_tag(name: str) -> str:
    """Turn a Bible's name into the BCP 47 tag that other programs expect, such as `en` for `eng-WEB`."""
    code = name.partition("-")[0]
    if len(code) <= len(UNLISTED_LANGUAGE) and langcodes.tag_is_valid(code):
        shortest = langcodes.standardize_tag(code)
        return shortest if three_letters(shortest) == code else code
    return UNLISTED_LANGUAGE

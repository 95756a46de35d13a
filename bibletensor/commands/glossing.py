"""Glossing one Bible from another. It needs no treebank: a token's gloss is a word of the verse's translation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.store import LinkStore, links_key
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.written_bible import WrittenBible, read_other_bible
from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.text import Text, look_up
from bibletensor.errors import UserError
from bibletensor.lexicon.glosses import LEAST_SHARE, Glossary, RankedGlosses, TokenGlosses
from bibletensor.lexicon.induction import find_lexemes
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.partners import LinkedText, PartnerModel, Partners
from bibletensor.runtime.cache import stage_key

MOST_GLOSSES = 3
FIRST = "first"  # These name the two Bibles in their alignment tensor.
OTHER = "other"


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
class CachedGlosses:
    """What the cache keeps of a glossed Bible."""

    heads: Int[Tensor, " word"]
    other_heads: Int[Tensor, " other_word"]
    words: Int[Tensor, " token"]  # These two are the fields of `Partners`.
    is_doubtful: Bool[Tensor, " token"]


@dataclass(frozen=True, eq=False)
class GlossedBible:
    """A whole Bible in its own numbering, with its lexemes and its glosses from another."""

    language: str  # Both languages are BCP 47 tags.
    gloss_language: str
    written: WrittenBible
    other: WrittenBible  # It has been given the numbers of `written`.
    lexemes: Lexemes  # These are the model's, or else those that the two Bibles show.
    glossary: Glossary

    @property
    def words(self) -> Text:
        """The Bible in lower case."""
        return self.glossary.text

    @property
    def heads(self) -> Int[Tensor, " word"]:
        """Each word's headword, as a word of this Bible."""
        return self.glossary.heads

    @property
    def other_heads(self) -> Int[Tensor, " other_word"]:
        """The same for the words of the other Bible."""
        return self.glossary.other_heads

    @property
    def token_glosses(self) -> TokenGlosses:
        """Each token's gloss, as an index into `other.spellings`."""
        return self.glossary.token_glosses

    def has_usual_gloss(self) -> Bool[Tensor, " token"]:
        """Say of each token whether its verse's translation has its word's usual gloss."""
        words, is_linked = self.token_glosses
        return is_linked & (words == self.glossary.usual_glosses[self.words.tokens])

    def glosses(self, word: int, most: int = MOST_GLOSSES) -> list[str]:
        """Spell a word's best glosses. A word that has none takes its lexeme's."""
        return self._word_glosses.get(word, self._spell([self._usual_glosses[word]]))[:most]

    def sense_glosses(self, senses: Int[Tensor, " token"], most: int = MOST_GLOSSES) -> dict[int, list[str]]:
        """Spell the best glosses of any groups of tokens, such as a lexeme's with one tag. Negative ones get none."""
        return self._by_sense(self.glossary.rank(senses, most))

    def gloss_forms(self, keys: Sequence[str]) -> list[str]:
        """Gloss words that have no translation beside them: by their usual gloss, their lexeme's, or not at all."""
        words = look_up(keys, self.words.word_ids, self.words.device)
        heads = look_up(self.lexemes.headwords(keys), self.words.word_ids, self.words.device)
        lexeme_glosses = self.glossary.lexeme_glosses[heads].masked_fill_(heads < 0, NO_LINK)
        glosses = torch.where(words < 0, lexeme_glosses, self.glossary.usual_glosses[words])
        return ["" if gloss == NO_LINK else self.other.spellings[gloss] for gloss in glosses.tolist()]

    @cached_property
    def verse_translations(self) -> list[str]:
        """The text of the other Bible's passages that overlap each verse."""
        starts = torch.searchsorted(self.other.bible.ends, self.written.bible.references).tolist()
        ends = torch.searchsorted(self.other.bible.references, self.written.bible.ends, right=True).tolist()
        return [" ".join(self.other.texts[start:end]) for start, end in zip(starts, ends, strict=True)]

    @cached_property
    def _word_glosses(self) -> dict[int, list[str]]:
        return self._by_sense(self.glossary.settled().rank(self.words.tokens, MOST_GLOSSES, inflected=True))

    @cached_property
    def _usual_glosses(self) -> list[int]:
        return self.glossary.usual_glosses.tolist()

    def _spell(self, words: Sequence[int]) -> list[str]:
        return [self.other.spellings[word] for word in words if word != NO_LINK]

    def _by_sense(self, ranked: RankedGlosses) -> dict[int, list[str]]:
        glosses: dict[int, list[str]] = {}
        for sense, gloss in zip(ranked.senses.tolist(), self._spell(ranked.words.tolist()), strict=True):
            glosses.setdefault(sense, []).append(gloss)
        return glosses


def gloss_bible(inputs: GlossInputs, written: WrittenBible) -> GlossedBible:
    """Gloss a Bible from the second of `inputs`, or find the glosses in the cache."""
    other = read_other_bible(inputs, written)
    known = inputs.model.lexemes if inputs.model else None

    def find_glosses() -> CachedGlosses:
        own, translation = link_bibles(inputs, written, other, known)
        return CachedGlosses(own.heads, translation.heads, *PartnerModel(own, translation).best_partners())

    links = links_key(written.bible, other.bible, HmmSettings())
    key = stage_key("glosses", links, written.bible.digest, known and (known.forms, known.heads.tolist()))
    found = inputs.cache.get(key, CachedGlosses, find_glosses)
    words = written.bible.lower_case
    partners = Partners(found.words.cpu(), found.is_doubtful.cpu())
    glossary = Glossary(words, found.heads.cpu(), other.bible.lower_case, found.other_heads.cpu(), partners)
    language = inputs.bible.tag
    gloss_language = inputs.gloss_bible.tag
    if gloss_language == language:
        gloss_language += "-x-gloss"
    return GlossedBible(
        language, gloss_language, written, other, known or Lexemes(words.words, glossary.heads), glossary
    )


def link_bibles(
    inputs: GlossInputs, written: WrittenBible, other: WrittenBible, known: Lexemes | None = None
) -> tuple[LinkedText, LinkedText]:
    """Align two Bibles and find the lexemes of both, unless the first one's are known.

    A run's own links do not serve, as they follow a source's numbering and leave out the verses that it lacks.
    """
    bibles = {FIRST: written.bible.to(inputs.cache.device), OTHER: other.bible.to(inputs.cache.device)}
    tensor = AlignmentTensor(bibles, LinkStore(HmmSettings(), inputs.cache))
    if not tensor.are_linked(FIRST, OTHER):
        raise UserError(f"No verse of {inputs.gloss_bible.files} matches {inputs.bible.files}. Check both files.")

    def side(name: str, partner: str, lexemes: Lexemes | None) -> LinkedText:
        bible = bibles[name]
        lexemes = lexemes or find_lexemes(bible, bibles, {partner: tensor.block(name, partner, mutual=True)})
        return LinkedText(bible, lexemes.heads_within(bible.lower_case), tensor.links(name, partner))

    return side(FIRST, OTHER, known), side(OTHER, FIRST, None)

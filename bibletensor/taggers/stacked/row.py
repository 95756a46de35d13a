"""A text as one row of places, with an edge before and after each sentence, and what its spelling alone shows."""

from collections.abc import Collection
from typing import NamedTuple

import regex
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.tagsets import shape_tags
from bibletensor.corpus.text import NO_TAG, Text, run_sums
from bibletensor.taggers.stacked.hashing import BUCKETS, LAST_TWO_LETTERS, MULTIPLIER, PRIME, Form, HashedWords

LONGEST_MEASURED_WORD = 15
USUAL_LOG_LENGTH = 1.5
SLOT_SALT = 1_000_003

_LOOKS = {
    "capitalised": regex.compile(r"^\p{Lu}"),
    "several_capitals": regex.compile(r"^\p{Lu}.*\p{Lu}"),
    "has_digit": regex.compile(r"\d"),
    "has_hyphen": regex.compile(r"\w-"),
    "has_stop": regex.compile(r"\w[.]"),
    "has_apostrophe": regex.compile(r"['’]"),
}
_PREFIXED_CAPITAL = regex.compile(r"\p{Ll}[\p{Ll}'-]{0,5}\p{Lu}")
SPELLING_TRAITS = (*_LOOKS, "length")


class Row(NamedTuple):
    """A text laid out for the network. The edge is one more word, after those of the text."""

    words: list[str]
    hashed: HashedWords
    spelling: Float[Tensor, "word trait"]  # These are the SPELLING_TRAITS.
    ruled: Int[Tensor, " word+1"]  # This is the tag that a word's shape gives it, or NO_TAG. The edge has the last tag.
    place_words: Int[Tensor, " place"]
    has_mixed_case: Bool[Tensor, " place"]  # Its sentence has both capitals and small letters.
    token_places: Int[Tensor, " token"]

    def spread(self, values: Tensor, at_edges: int) -> Tensor:
        """Put a value for each token at its place."""
        by_place = values.new_full((len(self.place_words), *values.shape[1:]), at_edges)
        return by_place.index_copy_(0, self.token_places, values)


def _has_mixed_case(text: Text) -> Bool[Tensor, " token"]:
    def in_sentence(flags: list[bool]) -> Bool[Tensor, " sentence"]:
        return run_sums(torch.tensor(flags, device=text.device).long()[text.tokens], text.offsets) > 0

    has_capital = in_sentence([word != word.lower() for word in text.words])
    # Python writes the small ß as SS, but text in capitals often keeps it.
    has_small_letter = in_sentence(
        [word != word.upper() and not word.replace("ß", "").isupper() for word in text.words]
    )
    return (has_capital & has_small_letter)[text.sentence_ids()]


def with_prefixed_capitals(row: Row) -> Row:
    """Count a word as capitalised if its capital follows a prefix, as in the names of many Bantu languages."""
    is_prefixed = row.spelling.new_tensor([_PREFIXED_CAPITAL.match(word) is not None for word in row.words])
    spelling = row.spelling.clone()
    spelling[:, SPELLING_TRAITS.index("capitalised")] += is_prefixed
    return row._replace(spelling=spelling)


def lay_out(text: Text, tagset: tuple[str, ...], worded_symbols: Collection[str] = ()) -> Row:
    """Lay out a text that has at least one token. The rule of shapes leaves `worded_symbols` alone."""
    device = text.device
    words = text.words
    looks = [[look.search(word) is not None for word in words] for look in _LOOKS.values()]
    lengths = torch.tensor(list(map(len, words)), device=device).clamp(max=LONGEST_MEASURED_WORD)
    spelling = torch.cat([torch.tensor(looks, device=device).T, lengths[:, None].log() - USUAL_LOG_LENGTH], 1)

    ruled = shape_tags(words, tagset, device)
    ruled[[text.word_ids[symbol] for symbol in worded_symbols if symbol in text.word_ids]] = NO_TAG

    token_places = torch.arange(len(text.tokens), device=device) + text.sentence_ids() + 1
    place_words = text.tokens.new_full((len(token_places) + text.sentence_count + 1,), len(words))
    has_mixed_case = torch.zeros_like(place_words, dtype=torch.bool)
    return Row(
        words=words,
        hashed=HashedWords.of(words, device),
        spelling=spelling,
        ruled=pad(ruled, (0, 1), value=len(tagset)),
        place_words=place_words.index_copy_(0, token_places, text.tokens),
        has_mixed_case=has_mixed_case.index_copy_(0, token_places, _has_mixed_case(text)),
        token_places=token_places,
    )


class LexicalSlots(NamedTuple):
    """Hashed features of the words themselves, which only weights learned in the language can use."""

    affixes: Int[Tensor, "place affix"]
    forms: Int[Tensor, "place form"]
    neighbours: Int[Tensor, "place neighbour"]  # These are the spelling and the last two letters on each side.

    def joined(self) -> Int[Tensor, "place slot"]:
        """Return all the slots of each place."""
        return torch.cat(self, 1)


def lexical_slots(row: Row, places: slice = slice(None)) -> LexicalSlots:
    """Return the features of a run of places. Those of its first and last place have the wrong neighbours."""
    words = row.place_words[places]
    keys = pad(row.hashed.keys, (0, 0, 0, 1)).index_select(0, words)
    affixes = pad(row.hashed.affixes, (0, 0, 0, 1)).index_select(0, words)
    as_neighbour = torch.stack([keys[:, Form.LOWER_CASE], affixes[:, LAST_TWO_LETTERS]], 1)
    unsalted = torch.cat([keys, as_neighbour.roll(1, 0), as_neighbour.roll(-1, 0)], 1).long()
    salts = SLOT_SALT * torch.arange(unsalted.shape[1], device=words.device)
    buckets = ((unsalted * MULTIPLIER + salts) % PRIME % (BUCKETS - 1) + 1).int()
    return LexicalSlots(affixes, buckets[:, : len(Form)], buckets[:, len(Form) :])

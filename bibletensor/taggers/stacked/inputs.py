"""The network's inputs. Features are extracted once for each word, and then read at windows of positions."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.tagsets import shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText, Text, run_sums
from bibletensor.features.contexts import token_positions, with_boundaries
from bibletensor.features.extraction import extract
from bibletensor.features.hashing import BUCKETS, LAST_TWO_LETTERS, MULTIPLIER, PRIME, Form, HashedWords
from bibletensor.features.names import Features
from bibletensor.features.tables import FeatureTables
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.keys import pack_key, unpack_key

POSITIONAL_FEATURES = ("opens_clause", "capitalised_inside")
REACH = 2  # The network looks this many positions to either side.
ELEMENTS_FOR_A_POSITION = 64
SLOT_SALT = 1_000_003
NEIGHBOUR_SLOTS = 4  # This many of a position's lexical slots, the last, describe its neighbours.


class Batch(NamedTuple):
    """What the network reads at some windows of positions. Each window may be in another language."""

    features: Features
    allowed: Bool[Tensor, "window position tag+1"]
    bigrams: Float[Tensor, "window tag+1 tag+1"]


class Chunk(NamedTuple):
    """A part of a text, with a margin on both sides."""

    positions: Int[Tensor, " position"]
    inside: slice  # These of the positions are not in the margins.


class TextInputs(NamedTuple):
    """A text as one sequence of positions. The boundary between sentences is one more word, with one more tag."""

    hashed: HashedWords
    features: Features  # Those of the boundary are all 0. `is_fixed` is added, for the words with one allowed tag.
    allowed: Bool[Tensor, "word+1 tag+1"]  # A number, a symbol and a punctuation mark have just the tag of their shape.
    bigrams: Float[Tensor, "tag+1 tag+1"]
    words: Int[Tensor, " position"]
    has_mixed_case: Bool[Tensor, " position"]  # Its sentence has both capitals and small letters.
    token_positions: Int[Tensor, " token"]

    @classmethod
    def of(cls, text: Text, tables: FeatureTables, hashed: HashedWords | None = None) -> Self:
        """Extract the features of a text that has at least one token."""
        hashed = hashed or HashedWords.of(list(map(text.key, text.words)), text.device)
        allowed = allowed_by_shape(text, tables.tagset, tables.worded_symbols)
        return cls.with_features(text, hashed, extract(tables, text, hashed), allowed, tables.bigrams)

    @classmethod
    def with_features(
        cls, text: Text, hashed: HashedWords, features: Features, allowed: Tensor, bigrams: Tensor
    ) -> Self:
        """Lay out a text whose words' features are given."""
        words = with_boundaries(text)
        positions = token_positions(text)
        has_mixed_case = torch.zeros_like(words, dtype=torch.bool).index_copy_(0, positions, _has_mixed_case(text))
        padded = {name: torch.cat([values, torch.zeros_like(values[:1])]) for name, values in features.items()}
        padded["is_fixed"] = allowed.sum(1) == 1
        return cls(hashed, padded, allowed, bigrams, words, has_mixed_case, positions)

    @property
    def is_free(self) -> Bool[Tensor, " position"]:
        """Whether the tag at each position is left to the tagger, and is not given by its shape."""
        return ~self.features["is_fixed"][self.words]

    def targets(self, tagged: TaggedText) -> Int[Tensor, " position"]:
        """Return the tag at each position of this text, with NO_TAG wherever there is nothing to learn."""
        tags = torch.full_like(self.words, NO_TAG).index_copy_(0, self.token_positions, tagged.tags)
        return tags.masked_fill_(~self.is_free, NO_TAG)

    def batch(self, positions: Int[Tensor, " position"], without: Collection[str] = ()) -> Batch:
        """Return a batch of one window, without any features that are not needed."""
        windows = positions[None]
        features = {name: values for name, values in self.features.items() if name not in without}
        return gather(features, self.allowed, self.words[windows], self.has_mixed_case[windows], self.bigrams[None])

    def distinct_positions(self) -> tuple[Iterator[Batch], Int[Tensor, " position"]]:
        """Return batches that have one position for each distinct set of features, and each position's place there."""
        keys = pack_key(self.words, self.has_mixed_case, ~self.is_free.roll(1), bits=1)
        distinct, places = keys.unique(return_inverse=True)

        def batch(window: Int[Tensor, " position"]) -> Batch:
            words, mixed, opens = unpack_key(window[None], 3, bits=1)
            return gather(self.features, self.allowed, words, mixed.bool(), self.bigrams[None], opens.bool())

        return map(batch, distinct.split(batch_elements(keys.device) // ELEMENTS_FOR_A_POSITION)), places

    def chunks(self) -> Iterator[Chunk]:
        """Cut the text into chunks, so that the network's memory does not grow with it."""
        length = len(self.words)
        step = batch_elements(self.words.device) // ELEMENTS_FOR_A_POSITION
        margin = REACH + 1  # The features of the farthest neighbour look one position further.
        for start in range(0, length, step):
            first = max(0, start - margin)
            positions = torch.arange(first, min(length, start + step + margin), device=self.words.device)
            yield Chunk(positions, slice(start - first, start - first + step))

    def lexical_slots(self, positions: Int[Tensor, " position"]) -> Int[Tensor, "position slot"]:
        """Hash each word's affixes and forms, and the spelling and the last two letters of both of its neighbours.

        Only weights that are learned in the language can use these. The window's two ends get the wrong neighbours.
        """
        words = self.words[positions]
        hashes = pad(self.hashed.hashes, (0, 0, 0, 1)).index_select(0, words)
        affixes = pad(self.hashed.affixes, (0, 0, 0, 1)).index_select(0, words)
        as_neighbour = torch.stack([hashes[:, Form.LOWER_CASE], affixes[:, LAST_TWO_LETTERS]], 1)
        unsalted = torch.cat([hashes, as_neighbour.roll(1, 0), as_neighbour.roll(-1, 0)], 1).long()
        salts = SLOT_SALT * torch.arange(unsalted.shape[1], device=words.device)
        buckets = (unsalted * MULTIPLIER + salts) % PRIME % (BUCKETS - 1) + 1
        return torch.cat([affixes, buckets.int()], 1)


def gather(
    features: Features,
    allowed: Bool[Tensor, "word tag+1"],
    words: Int[Tensor, "window position"],
    has_mixed_case: Bool[Tensor, "window position"],
    bigrams: Float[Tensor, "window tag+1 tag+1"],
    opens_clause: Bool[Tensor, "window position"] | None = None,
) -> Batch:
    """Read the features at some windows, and add the POSITIONAL_FEATURES.

    Unless `opens_clause` is given, a window's first position gets wrong ones.
    """

    def at_words(values: Tensor) -> Tensor:
        return values.index_select(0, words.flatten()).unflatten(0, words.shape)

    gathered = {name: at_words(values) for name, values in features.items()}
    if opens_clause is None:
        opens_clause = gathered["is_fixed"].roll(1, 1)
    # A capital says nothing in a sentence that is all in capitals.
    gathered["capitalised"] = gathered["capitalised"] * has_mixed_case
    gathered["opens_clause"] = opens_clause.float()
    gathered["capitalised_inside"] = gathered["capitalised"].masked_fill(opens_clause, 0)
    return Batch(gathered, at_words(allowed), bigrams)


def allowed_by_shape(
    text: Text, tagset: tuple[str, ...], worded_symbols: Collection[str]
) -> Bool[Tensor, "word+1 tag+1"]:
    """Return the tags that each word may take, and then the boundary. `worded_symbols` may take any word's."""
    shapes = shape_tags(text.words, tagset, text.device)
    shapes[[text.word_ids[symbol] for symbol in worded_symbols if symbol in text.word_ids]] = NO_TAG
    shapes = pad(shapes, (0, 1), value=len(tagset))[:, None]
    tags = torch.arange(len(tagset) + 1, device=text.device)
    return torch.where(shapes == NO_TAG, tags < len(tagset), tags == shapes)


def _has_mixed_case(text: Text) -> Bool[Tensor, " token"]:
    def in_sentence(flags: list[bool]) -> Bool[Tensor, " sentence"]:
        return run_sums(torch.tensor(flags, device=text.device).long()[text.tokens], text.offsets) > 0

    has_capital = in_sentence([word != word.lower() for word in text.words])
    # Python writes the small ß as SS, but text in capitals often keeps it.
    has_small_letter = in_sentence(
        [word != word.upper() and not word.replace("ß", "").isupper() for word in text.words]
    )
    return (has_capital & has_small_letter)[text.sentence_ids()]

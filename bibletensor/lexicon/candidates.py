"""Which pairs of forms are compared. Each form starts a fixed number, so their count grows as the vocabulary does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.text import Text
from bibletensor.lexicon.meanings import Meanings
from bibletensor.lexicon.tables import best_in_groups, pack_pairs, pick, select_pairs, unpack_pairs
from bibletensor.runtime.keys import pack_key, unpack_key

LEADING_CONCEPTS = 8  # A form is compared with others that share one of its weightiest concepts.
ANCHORS = 5  # Of those, it meets the next in alphabetical order, and these few that stand most surely for the concept.
NEIGHBOURS = 4  # It also meets the next forms of all, sorted from the front and from the back, whatever they mean.


class _Entries(NamedTuple):
    """The forms' leading concepts, in order of concept."""

    forms: Int[Tensor, " entry"]
    concepts: Int[Tensor, " entry"]  # These are numbered from 0, without gaps.
    weights: Float[Tensor, " entry"]


def find_candidates(text: Text, meanings: Meanings) -> Int[Tensor, "side pair"]:
    """List distinct pairs of the words of a lower-case text."""
    words = [form for form, word in enumerate(text.words) if word[:1].isalpha() or is_word(word)]
    alphabetical = _sorted(words, text.words, text.device)
    rhyming = _sorted(words, [word[::-1] for word in text.words], text.device)
    found = list(_sharing_concepts(_leading_concepts(alphabetical, meanings), text.word_counts()))
    for distance in range(1, NEIGHBOURS + 1):
        found += [(forms[:-distance], forms[distance:]) for forms in (alphabetical, rhyming)]
    form_bits = len(text.words).bit_length()
    keys = torch.cat([pack_pairs(first, second, form_bits) for first, second in found]).unique()
    pairs = unpack_pairs(keys, form_bits)
    return select_pairs(pairs, (pairs[0] != pairs[1]).nonzero().squeeze(1))


def _sorted(forms: Sequence[int], spellings: Sequence[str], device: torch.device) -> Int[Tensor, " form"]:
    return torch.from_numpy(np.array(sorted(forms, key=spellings.__getitem__), dtype=np.int64)).to(device)


def _leading_concepts(forms: Int[Tensor, " form"], meanings: Meanings) -> _Entries:
    """List some forms' weightiest concepts. The forms of each concept stay in the order in which they are given."""
    slot_count = meanings.weights.shape[1]
    slot_bits = slot_count.bit_length()
    every_slot = torch.arange(slot_count, dtype=torch.int32, device=forms.device)
    ranked = pack_key(meanings.weights.index_select(0, forms).int(), every_slot, bits=slot_bits)  # None are tied.
    leading = ranked.topk(min(slot_count, LEADING_CONCEPTS), sorted=False).values
    weights, slots = unpack_key(leading.flatten(), 2, slot_bits)
    filled = weights.nonzero().squeeze(1)
    forms = pick(forms, filled // leading.shape[1])
    slots = pick(slots, filled)
    concepts = pick(meanings.concepts.flatten(), forms * slot_count + slots).int()
    concepts, order = pack_key(concepts, slots, bits=slot_bits).sort(stable=True)
    numbers = concepts.unique_consecutive(return_inverse=True)[1]
    return _Entries(pick(forms, order), numbers, pick(weights, pick(filled, order)).float())


def _sharing_concepts(entries: _Entries, counts: Int[Tensor, " form"]) -> Iterator[tuple[Tensor, Tensor]]:
    """Pair each form with the next one of each of its concepts, and with those concepts' anchors."""
    forms, concepts, weights = entries
    followed = (concepts[:-1] == concepts[1:]).nonzero().squeeze(1)
    yield pick(forms, followed), pick(forms, followed + 1)

    best, ranks = best_in_groups(concepts, weights.square() * pick(counts.sqrt(), forms), ANCHORS)
    anchors = pick(forms, best[ranks == 0]).repeat(ANCHORS, 1)  # A concept with too few forms repeats its best.
    anchors[ranks, pick(concepts, best)] = pick(forms, best)
    for ranked_anchors in anchors:
        yield forms, pick(ranked_anchors, concepts)

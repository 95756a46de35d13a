"""A text as the network reads it: one row of tokens, with an edge before and after each sentence."""

from typing import NamedTuple

import regex
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from bibletensor.corpus.tagsets import shape_tags
from bibletensor.corpus.text import NO_TAG, Text
from bibletensor.taggers.stacked.evidence import Evidence, WordEvidence, shares
from bibletensor.taggers.stacked.hashing import HashedWords

_LOOKS = [
    regex.compile(pattern).search for pattern in (r"^\p{Lu}", r"^\p{Lu}.*\p{Lu}", r"\d", r"\w-", r"\w[.]", r"['’]")
]


OPINIONS, TRAITS = 8, 24


class Row(NamedTuple):
    """What depends on the text alone. The last word is the edge."""

    hashed: HashedWords
    looks: Tensor  # [word, look]
    ruled: Tensor  # [word + 1] the tag that its shape gives it, or NO_TAG; the edge's is one past the tagset
    words: Tensor  # [place]
    places: Tensor  # [token]


class Inputs(NamedTuple):
    """Every field but the last has a place's axis after the language's."""

    opinions: Tensor  # [language, place, opinion, tag]
    traits: Tensor  # [language, place, trait]
    expected: Tensor  # [language, place, side, tag] what the Bible has next to the word before, and the word after
    ruled: Tensor  # [language, place, tag + 1] one-hot where the tag is given, else 0
    bigrams: Tensor  # [language, tag + 1, tag + 1]

    def at(self, places: Tensor) -> "Inputs":
        return Inputs(*(values.index_select(1, places) for values in self[:-1]), self.bigrams)  # type: ignore[call-arg]


def lay_out(text: Text, tagset: tuple[str, ...]) -> Row:
    device, words = text.device, text.words
    places = torch.arange(len(text.tokens), device=device) + text.sentence_ids() + 1
    row = text.tokens.new_full((len(places) + text.sentence_count + 1,), len(words)).index_copy_(0, places, text.tokens)
    looks = torch.tensor([[look(word) is not None for word in words] for look in _LOOKS], device=device).T
    lengths = torch.tensor([len(word) for word in words], device=device).clamp(max=15)[:, None]
    ruled = pad(shape_tags(words, tagset, device), (0, 1), value=len(tagset))
    return Row(HashedWords.of(words, device), torch.cat([looks, lengths.log() - 1.5], 1), ruled, row, places)


def read_row(
    row: Row, evidence: Evidence, known: WordEvidence | None = None, start: int = 0, end: int | None = None
) -> Inputs:
    opinions, traits, neighbours = known or evidence.about(row.hashed)
    tags, words = opinions.shape[-1], row.words[start:end]

    def spread(values: Tensor) -> Tensor:
        return torch.cat([values, torch.zeros_like(values[:1])]).index_select(0, words)

    prior = shares(evidence.bigrams.sum(0))
    around = spread(neighbours + (1 - neighbours.sum(-1, keepdim=True)) * prior)
    lifts = ((around + 0.05 * prior) / (1.05 * prior)).log()[..., :-1] * (words < len(traits))[:, None, None]
    expected = torch.stack([lifts[:, 1].roll(1, 0), lifts[:, 0].roll(-1, 0)], 1)
    opens = (row.ruled[words] != NO_TAG).roll(1)[:, None]
    capital = spread(row.looks[:, :1])
    language = torch.stack([evidence.kinship.sqrt(), evidence.counts[:, 2].sum().gt(0)]).expand(len(words), -1)
    own = torch.cat(
        [
            spread(torch.cat([traits, row.looks], 1)),
            opens,
            capital * ~opens,
            capital.roll(1, 0),
            capital.roll(-1, 0),
            language,
        ],
        1,
    )
    ruled = one_hot(row.ruled[words] + 1, tags + 2)[:, 1:].float()
    return Inputs(*(values[None] for values in (spread(opinions), own, expected, ruled, evidence.bigrams)))

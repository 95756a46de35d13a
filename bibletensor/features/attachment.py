"""What a function word does, read off the words that it stands beside.

An aligner seldom links a postposition with its preposition, as they are on opposite sides of their nouns. But it does
link the nouns. So a content word of the target is given the markers of its partners: the function words that come
before them in the sources. If the nouns before w have partners with a preposition more often than nouns usually do,
then w is an adposition, wherever it stands. For the neighbour on each side,

    attachment(w, marker) = Σ_{tokens i of w} (votes(i ± 1, marker) - expected(i ± 1, marker)) / Σ_i links(i ± 1),

where the expected votes are those of all tokens that have the neighbour's tag.
"""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.tagsets import conversion
from bibletensor.corpus.text import Text
from bibletensor.features.names import MARKER_TAGS
from bibletensor.runtime.sums import ordered_index_add_

MODIFIER_TAGS = ("ADP", "DET", "AUX", "PRON", "PART", "ADJ", "NUM", "ADV")  # A marker reaches across these.
HOST_TAGS = ("NOUN", "PROPN", "VERB", "ADJ", "PRON", "NUM")
MARKER_REACH = 3
MODIFIER_BIT = 1 << len(MARKER_TAGS)
SMOOTHING = 3  # A word is treated as if it had this many more neighbours, which show nothing.


def tag_ids(names: tuple[str, ...], tagset: tuple[str, ...], device: torch.device) -> Int[Tensor, " name"]:
    """Return the ids in a standard tagset of some of UD's tags."""
    return torch.tensor([tagset.index(conversion(tagset)[name]) for name in names], device=device)


def marker_ballots(text: Text, tags: Int[Tensor, " token"], tagset: tuple[str, ...]) -> Bool[Tensor, "token marker+1"]:
    """Say which markers come before each token of a source. The last column is always true, and counts the links."""
    # A token's code has a bit for each marker that it is, and above those the bit of a modifier.
    bits = 1 << torch.arange(len(MARKER_TAGS) + 1, device=text.device)
    all_tags = torch.arange(len(tagset), device=text.device)
    is_marker = all_tags[:, None] == tag_ids(MARKER_TAGS, tagset, text.device)
    is_modifier = torch.isin(all_tags, tag_ids(MODIFIER_TAGS, tagset, text.device))
    codes = (torch.cat([is_marker, is_modifier[:, None]], 1) * bits).sum(1).byte().index_select(0, tags.int())

    earlier = torch.full_like(codes, MODIFIER_BIT)
    found = earlier.clone()  # Here the modifier's bit is always set, and stands for the last column.
    for distance in range(1, MARKER_REACH + 1):
        earlier = text.shifted(codes, -distance, 0).mul_(earlier >= MODIFIER_BIT)
        found |= earlier
    ballots_of_code = (torch.arange(2 * MODIFIER_BIT, device=text.device)[:, None] & bits) > 0
    return ballots_of_code.index_select(0, found.int())


def measure_attachment(
    words: Text, marker_votes: Float[Tensor, "token marker+1"], tags: Int[Tensor, " token"], tagset: tuple[str, ...]
) -> Float[Tensor, "word attachment"]:
    """Return each word's attachment on its stronger side for each marker, and then on its weaker side.

    Which side that is plays no part, so what the network learns of prepositions holds for postpositions too.
    `marker_votes` are the mean over the voters, and `tags` are the tokens' most voted.
    """
    is_host = torch.isin(tags, tag_ids(HOST_TAGS, tagset, words.device))
    votes = marker_votes * is_host[:, None]
    by_tag = ordered_index_add_(votes.new_zeros(len(tagset), votes.shape[1]), tags, votes)
    usual = pad(by_tag[:, :-1] / by_tag[:, -1:].clamp(min=1e-3), (0, 1))
    surplus = votes.addcmul_(usual.index_select(0, tags), votes[:, -1:].clone(), value=-1)

    sides = []
    word_counts = words.word_counts()[:, None]
    boundary = len(words.words)
    for distance in (-1, 1):
        neighbours = words.shifted(words.tokens, distance, boundary)
        totals = ordered_index_add_(votes.new_zeros(boundary + 1, votes.shape[1]), neighbours, surplus)[:boundary]
        hosts = totals[:, -1:]
        hosted_share = hosts / (word_counts + SMOOTHING)
        sides.append(totals[:, :-1] / (hosts + SMOOTHING) * hosted_share.sqrt())
    return torch.cat([torch.maximum(*sides), torch.minimum(*sides)], 1)

"""The features that say whether two forms are one lexeme."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.lexicon.candidates import find_candidates
from bibletensor.lexicon.meanings import Meanings
from bibletensor.lexicon.spellings import Spellings, scrambled
from bibletensor.lexicon.tables import Features, hash_buckets, pick, select_pairs, sum_by

LEAST_SHARED_LETTERS = 0.65  # This quick test drops many of the candidates, and very few likely ones.
SHORT_FORM = 4  # A form of up to this many letters may have a stem of one letter. Longer ones need two.
TELLING_STEM = 3  # Only a stem of this many letters is evidence for the affixes around it, or can be a name's.
BUCKETS_PER_ITEM = 2  # Affixes are counted in a hash table. A larger one has fewer collisions, and is no more accurate.

# These keep logarithms finite, and pull rates that rest on few pairs towards a prior.
LEAST_COSINE = 0.01
LEAST_SUPPORT = 0.3
LEAST_SHARE = 3e-5
PRIOR_COSINE = 0.1
PRIOR_PAIRS = 2
PRIOR_SOURCES = 0.5  # With few sources, pairs that were chosen for sharing a concept have high cosines by chance.


class Pairs(NamedTuple):
    """Pairs of forms with their features."""

    forms: Int[Tensor, "side pair"]
    features: Features
    meanings: Meanings
    names: dict[int, str]  # These forms are mostly written with a capital, in this way.


def compare_forms(text: Text, spellings: Spellings, meanings: Meanings, names: dict[int, str]) -> Pairs:
    """Describe each pair of a lower-case text's words that is alike enough in meaning and spelling to be judged."""
    is_name = torch.zeros(len(text.words), dtype=torch.bool, device=text.device)
    is_name[list(names)] = True
    pairs = find_candidates(text, meanings)
    shared_letters = spellings.shared_letters(pairs)
    alike = (shared_letters >= LEAST_SHARED_LETTERS).nonzero().squeeze(1)
    pairs = select_pairs(pairs, alike)
    stems = spellings.common_stems(pairs)
    shorter = torch.minimum(*pick(spellings.lengths, pairs))
    least_stems = (1 + (shorter > SHORT_FORM)).masked_fill_(torch.logical_or(*pick(is_name, pairs)), TELLING_STEM)
    kept = (stems.lengths >= least_stems.minimum(shorter)).nonzero().squeeze(1)
    pairs = select_pairs(pairs, kept)
    stem_lengths = pick(stems.lengths, kept)
    starts = select_pairs(stems.starts, kept)

    prefixes = scrambled(spellings.prefixes(pairs, starts))
    suffixes = scrambled(spellings.suffixes(pairs, starts + stem_lengths))
    cosines = meanings.cosines(pairs)
    support = cosines * (stem_lengths >= TELLING_STEM)
    trusted_cosines = cosines * meanings.source_count / (meanings.source_count + PRIOR_SOURCES)
    alternations = (prefixes ^ (suffixes << 1)).sum(0)  # A sum of hashes stands for a pair in either order.
    features = {
        "meaning": (cosines + LEAST_COSINE).log(),
        "specificity": torch.minimum(*pick(meanings.specificity, pairs)),
        "frequency": torch.minimum(*pick(text.word_counts().log(), pairs)),
        "shared_letters": pick(shared_letters, pick(alike, kept)),
        "is_contained": (stem_lengths == pick(shorter, kept)).float(),
        "differs_at_both_ends": (torch.ne(*prefixes) & torch.ne(*suffixes)).float(),
        "alternation": (_sum_of_others(alternations, support) + LEAST_SUPPORT).log(),
        "affix_meaning": _mean_of_others(prefixes, trusted_cosines) + _mean_of_others(suffixes, trusted_cosines),
        "productivity": _productivity(prefixes, support) + _productivity(suffixes, support),
    }
    return Pairs(pairs, features, meanings, names)


def _sum_of_others(hashes: Int[Tensor, " item"], values: Float[Tensor, " item"]) -> Float[Tensor, " item"]:
    """Sum the values of the other items that have each item's hash, so that nothing is evidence for itself."""
    bits = (BUCKETS_PER_ITEM * len(hashes) + 1).bit_length()
    buckets = hash_buckets(hashes, bits)
    return (pick(sum_by(buckets, values, 1 << bits), buckets) - values).clamp_(min=0)


def _mean_of_others(affixes: Int[Tensor, "side pair"], cosines: Float[Tensor, " pair"]) -> Float[Tensor, " pair"]:
    """Say how well swapping one affix for the other keeps the meaning of other words."""
    swaps = affixes.sum(0)
    sums, counts = (_sum_of_others(swaps, values) for values in (cosines, torch.ones_like(cosines)))
    return (sums + PRIOR_PAIRS * PRIOR_COSINE) / (counts + PRIOR_PAIRS)


def _productivity(affixes: Int[Tensor, "side pair"], support: Float[Tensor, " pair"]) -> Float[Tensor, " pair"]:
    """Return the log probability of both affixes, by their shares of the support. It is 0 if they are the same."""
    differs: Bool[Tensor, " pair"] = affixes[0] != affixes[1]
    totals = _sum_of_others(affixes.flatten(), (support * differs).repeat(2)).view(affixes.shape)
    return (totals / (support.sum() + 1) + LEAST_SHARE).log().sum(0) * differs

"""The pairs of forms that may be one lexeme, and the features that say whether they are."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.text import Text
from bibletensor.lexicon.affixes import Spellings, scrambled, unordered_hash
from bibletensor.lexicon.meanings import Meanings
from bibletensor.lexicon.tables import Features, best_in_groups, sum_of_others

LEADING_CONCEPTS = 8  # A form is compared with others that have one of its weightiest concepts.
ANCHORS = 5  # Of those, it meets the ones that are most strongly and often linked with the concept,
CONCEPT_NEIGHBOURS = 2  # and the next ones in alphabetical order.
NEIGHBOURS = 4  # It also meets the next forms of all, sorted from the front and from the back, whatever they mean.
SHORT_FORM = 4  # A form of up to this many letters may have a stem of one letter. Longer ones need two.
TELLING_STEM = 3  # Only a stem of this many letters is evidence for the affixes around it, or can be a name's.

# These keep logarithms finite, and pull rates that rest on few pairs towards a prior.
LEAST_COSINE = 0.01
LEAST_SUPPORT = 0.3
LEAST_SHARE = 3e-5
PRIOR_COSINE = 0.1
PRIOR_PAIRS = 2
PRIOR_SOURCES = 2  # With few sources, pairs that were chosen for sharing a concept have high cosines by chance.


class Pairs(NamedTuple):
    """Pairs of forms with their features."""

    forms: Int[Tensor, "side pair"]
    features: Features
    meanings: Meanings


def compare_forms(text: Text, spellings: Spellings, meanings: Meanings, is_name: Bool[Tensor, " form"]) -> Pairs:
    """Describe each pair of a lower-case text's words that is alike enough in meaning and spelling to be judged."""
    counts = text.word_counts()
    pairs = _candidates(text, meanings)
    stems = spellings.common_stems(pairs)
    shorter = spellings.lengths[pairs].amin(0)
    least_stems = torch.where(shorter > SHORT_FORM, 2, 1).masked_fill_(is_name[pairs].any(0), TELLING_STEM)
    kept = (stems.lengths >= least_stems.minimum(shorter)).nonzero().squeeze(1)
    pairs = pairs[:, kept]
    stem_lengths = stems.lengths[kept]
    starts = stems.starts[:, kept]

    prefixes, _, suffixes = spellings.cut(pairs, starts, starts + stem_lengths)
    cosines = meanings.cosines(*pairs)
    support = cosines * (stem_lengths >= TELLING_STEM)
    trusted_cosines = cosines * meanings.source_count / (meanings.source_count + PRIOR_SOURCES)
    alternations = unordered_hash(scrambled(prefixes) + suffixes)
    features = {
        "meaning": (cosines + LEAST_COSINE).log(),
        "specificity": meanings.specificity[pairs].amin(0),
        "frequency": counts[pairs].amin(0).log(),
        "shared_letters": spellings.shared_letters(pairs),
        "is_contained": (stem_lengths == shorter[kept]).float(),
        "alternation": (sum_of_others(alternations, support) + LEAST_SUPPORT).log(),
        "affix_meaning": _mean_of_others(prefixes, trusted_cosines) + _mean_of_others(suffixes, trusted_cosines),
        "productivity": _productivity(prefixes, support) + _productivity(suffixes, support),
    }
    return Pairs(pairs, features, meanings)


def _candidates(text: Text, meanings: Meanings) -> Int[Tensor, "side pair"]:
    """List distinct pairs of words. Each word starts a fixed number, so their count grows as the vocabulary does."""
    form_count = len(text.words)
    words = sorted(
        (form for form, word in enumerate(text.words) if word[:1].isalpha() or is_word(word)),
        key=text.words.__getitem__,
    )
    rhyming = sorted(words, key=lambda form: text.words[form][::-1])
    forms = torch.tensor(words, dtype=torch.int64, device=text.device)
    concepts = meanings.concepts[:, forms].transpose(0, 1).flatten(1).long()
    weights = meanings.weights[:, forms].transpose(0, 1).flatten(1)

    rows, slots = weights.nonzero().unbind(1)
    strengths = weights[rows, slots].square() * text.word_counts()[forms[rows]].sqrt()
    distinct, concept_ids = concepts[rows, slots].unique(return_inverse=True)
    best, ranks = best_in_groups(concept_ids, strengths, ANCHORS)
    anchors = forms.new_full((len(distinct), ANCHORS), -1)
    anchors[concept_ids[best], ranks] = forms[rows[best]]

    leading = best_in_groups(rows, weights[rows, slots], LEADING_CONCEPTS).items
    leading_concepts, order = concept_ids[leading].sort(stable=True)  # A concept's forms stay in alphabetical order.
    leading_forms = forms[rows[leading[order]]]
    found = [
        torch.stack([leading_forms.repeat_interleave(ANCHORS), anchors[leading_concepts].flatten()]),
        *_neighbours(leading_forms, leading_concepts, CONCEPT_NEIGHBOURS),
        *_neighbours(forms, torch.zeros_like(forms), NEIGHBOURS),
        *_neighbours(forms.new_tensor(rhyming), torch.zeros_like(forms), NEIGHBOURS),
    ]
    lower, upper = torch.cat(found, dim=1).aminmax(dim=0)
    keys = (lower * form_count + upper)[(lower >= 0) & (lower != upper)].unique()
    return torch.stack([keys // form_count, keys % form_count])


def _neighbours(forms: Int[Tensor, " item"], groups: Int[Tensor, " item"], reach: int) -> list[Tensor]:
    """Pair each form with those of its group that follow it within reach."""
    return [
        torch.stack([forms[:-distance], forms[distance:]])[:, groups[:-distance] == groups[distance:]]
        for distance in range(1, reach + 1)
    ]


def _mean_of_others(affixes: Int[Tensor, "side pair"], cosines: Float[Tensor, " pair"]) -> Float[Tensor, " pair"]:
    """Say how well swapping one affix for the other keeps the meaning of other words."""
    sums, counts = sum_of_others(unordered_hash(affixes), torch.stack([cosines, torch.ones_like(cosines)], dim=1)).T
    return (sums + PRIOR_PAIRS * PRIOR_COSINE) / (counts + PRIOR_PAIRS)


def _productivity(affixes: Int[Tensor, "side pair"], support: Float[Tensor, " pair"]) -> Float[Tensor, " pair"]:
    """Return the log probability of both affixes, by their shares of the support. It is 0 if they are the same."""
    differs: Bool[Tensor, " pair"] = affixes[0] != affixes[1]
    totals = sum_of_others(affixes.flatten(), (support * differs).repeat(2)).view(affixes.shape)
    return (totals / (support.sum() + 1) + LEAST_SHARE).log().sum(0) * differs

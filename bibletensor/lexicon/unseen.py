"""Which lexeme a form that the Bible lacks belongs to, judged by its spelling alone.

The Bible's lexemes show which affixes the language has. Every form is then cut in all the ways that those allow.
A new form that has a stem in common with some known ones joins their lexeme, if a logistic regression finds that
likely enough.

The default tagger looks new forms up here, so a change to this file or to UNSEEN_WEIGHTS changes stored models' tags.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.lexicon.spellings import Spellings, scrambled
from bibletensor.lexicon.tables import Features, Totals, best_in_groups, logits, sum_by
from bibletensor.lexicon.weights import UNSEEN_WEIGHTS

NO_LEXEME = -1
SHORTEST_STEM = 2
LEAST_LEXEMES = 2  # An affix must be found in this many lexemes.
LEAST_PROBABILITY = 0.5
PRIOR_PRECISION = 0.3
PRIOR_TRIALS = 3


class Analyses(NamedTuple):
    """Ways to cut forms into a known prefix, a stem and a known suffix."""

    forms: Int[Tensor, " analysis"]
    prefixes: Int[Tensor, " analysis"]  # These three are hashes.
    stems: Int[Tensor, " analysis"]
    suffixes: Int[Tensor, " analysis"]
    stem_lengths: Int[Tensor, " analysis"]
    prefix_shares: Float[Tensor, " analysis"]
    suffix_shares: Float[Tensor, " analysis"]

    def patterns(self) -> dict[str, Int[Tensor, " analysis"]]:
        """Hash what an analysis has in common with those of other forms."""
        return {
            "prefix_precision": self.prefixes,
            "suffix_precision": self.suffixes,
            "circumfix_precision": scrambled(self.prefixes) + self.suffixes,
            "length_precision": self.stem_lengths,
        }


class Precision(NamedTuple):
    """How often the known forms with a pattern are in the lexeme that their stem leads to through other forms."""

    right: Totals
    tried: Totals

    def at(self, patterns: Int[Tensor, " analysis"]) -> Float[Tensor, " analysis"]:
        """Return the smoothed precision of each pattern."""
        return (self.right.at(patterns) + PRIOR_TRIALS * PRIOR_PRECISION) / (self.tried.at(patterns) + PRIOR_TRIALS)


class Affixes(NamedTuple):
    """Each affix's share of the lexemes that have several forms. The empty affix has a share of 1."""

    prefixes: Totals
    suffixes: Totals

    @classmethod
    def of(cls, spellings: Spellings, heads: Int[Tensor, " form"]) -> Self:
        """Compare each form with its headword."""
        forms = (heads != torch.arange(len(heads), device=heads.device)).nonzero().squeeze(1)
        pairs = torch.stack([forms, heads[forms]])
        stems = spellings.common_stems(pairs)
        has_stem = stems.lengths >= SHORTEST_STEM
        prefixes, _, suffixes = spellings.cut(pairs, stems.starts, stems.starts + stems.lengths)
        lexemes = heads[pairs[:, has_stem]].flatten()
        return cls(*(_lexeme_shares(affixes[:, has_stem].flatten(), lexemes) for affixes in (prefixes, suffixes)))

    def analyse(self, spellings: Spellings) -> Analyses:
        """Cut forms in every way."""
        device = spellings.lengths.device
        positions = torch.arange(spellings.letters.shape[1] + 1, device=device)
        forms, cuts = (positions <= spellings.lengths[:, None]).nonzero().unbind(1)
        prefixes, _, suffixes = spellings.cut(forms, cuts, cuts)
        prefix_shares = self.prefixes.at(prefixes).masked_fill_(prefixes == 0, 1)
        suffix_shares = torch.zeros(len(spellings.lengths), len(positions), device=device)
        suffix_shares[forms, cuts] = self.suffixes.at(suffixes).masked_fill_(suffixes == 0, 1)

        known = prefix_shares.nonzero().squeeze(1)
        may_end = (suffix_shares > 0)[forms[known]] & (positions >= cuts[known, None] + SHORTEST_STEM)
        rows, ends = may_end.nonzero().unbind(1)
        chosen = known[rows]
        forms = forms[chosen]
        starts = cuts[chosen]
        parts = spellings.cut(forms, starts, ends)
        return Analyses(forms, *parts, ends - starts, prefix_shares[chosen], suffix_shares[forms, ends])


def _lexeme_shares(affixes: Int[Tensor, " use"], lexemes: Int[Tensor, " use"]) -> Totals:
    distinct, affix_ids = affixes.unique(return_inverse=True)
    uses = (lexemes * len(distinct) + affix_ids).unique()
    counts = (uses % max(1, len(distinct))).bincount(minlength=len(distinct))
    is_kept = counts >= LEAST_LEXEMES
    return Totals(distinct[is_kept], counts[is_kept] / len(lexemes.unique()))


class Matches(NamedTuple):
    """The lexemes that new forms share a stem with. A form may have several matches, or none."""

    forms: Int[Tensor, " match"]
    heads: Int[Tensor, " match"]
    features: Features


@dataclass(frozen=True, eq=False)
class StemIndex:
    """For each stem that a known form may have, the lexeme that supports it best."""

    affixes: Affixes
    precisions: dict[str, Precision]
    support: Totals  # A form supports a stem by the geometric mean of the shares of the affixes around it.
    heads: Int[Tensor, " stem"]
    shares: Float[Tensor, " stem"]  # This is that lexeme's share of all the support.
    coverage: Float[Tensor, " stem"]  # This share of the lexeme's forms has the stem.
    sizes: Int[Tensor, " form"]  # A headword's lexeme has this many forms.

    @classmethod
    def of(cls, forms: Sequence[str], heads: Int[Tensor, " form"]) -> Self:
        """Index the forms of a Bible, given the index of each one's headword."""
        spellings = Spellings.of(forms, heads.device)
        affixes = Affixes.of(spellings, heads)
        analyses = affixes.analyse(spellings)
        stems, stem_ids = analyses.stems.unique(return_inverse=True)
        uses, use_ids, form_counts = (stem_ids * len(forms) + heads[analyses.forms]).unique(
            return_inverse=True, return_counts=True
        )
        own_support = (analyses.prefix_shares * analyses.suffix_shares).sqrt()
        support = sum_by(use_ids, own_support, len(uses))
        stem_support = sum_by(stem_ids, own_support, len(stems))

        is_shared = stem_ids.bincount()[stem_ids] > 1
        right = ((support[use_ids] - own_support) / (stem_support[stem_ids] - own_support))[is_shared].clamp(0, 1)
        precisions = {
            name: Precision(*(Totals.of(patterns[is_shared], values) for values in (right, torch.ones_like(right))))
            for name, patterns in analyses.patterns().items()
        }

        best = best_in_groups(uses // len(forms), support, 1).items
        best_heads = uses[best] % len(forms)
        shares = support[best] / stem_support
        sizes = heads.bincount(minlength=len(forms))
        coverage = form_counts[best] / sizes[best_heads]
        return cls(affixes, precisions, Totals(stems, support[best]), best_heads, shares, coverage, sizes)

    def match(self, forms: Sequence[str]) -> Matches:
        """Find the lexemes that some new forms may belong to."""
        analyses = self.affixes.analyse(Spellings.of(forms, self.heads.device))
        is_known = self.support.at(analyses.stems) > 0
        found = Analyses(*(column[is_known] for column in analyses))
        stems = torch.searchsorted(self.support.keys, found.stems)
        features = {
            "prefix": found.prefix_shares.log(),
            "suffix": found.suffix_shares.log(),
            "stem_length": found.stem_lengths.log(),
            "share": self.shares[stems],
            "coverage": self.coverage[stems],
            "forms": self.sizes[self.heads[stems]].log(),
        }
        features |= {name: self.precisions[name].at(patterns).log() for name, patterns in found.patterns().items()}
        return Matches(found.forms, self.heads[stems], features)

    def heads_of(self, forms: Sequence[str]) -> Int[Tensor, " form"]:
        """Return the index of each new form's headword, or NO_LEXEME."""
        matches = self.match(forms)
        margins = logits(matches.features, UNSEEN_WEIGHTS) - log(LEAST_PROBABILITY / (1 - LEAST_PROBABILITY))
        likely = (margins > 0).nonzero().squeeze(1)
        best = likely[best_in_groups(matches.forms[likely], margins[likely], 1).items]
        return self.heads.new_full((len(forms),), NO_LEXEME).index_copy_(0, matches.forms[best], matches.heads[best])

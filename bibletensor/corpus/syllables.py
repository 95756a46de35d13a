"""Words of several syllables, for orthographies that put a space after every syllable, as Vietnamese does.

The Bible shows which syllables belong together. Let n(x, y) count the syllable x before the syllable y, R(x) the
distinct syllables that follow x, and L(y) the distinct syllables that come before y. The pair is a *compound* if

    cohesion(x, y) = (n(x, y) - 1/2) / (R(x) L(y)) > LEAST_COHESION,

which is to say that the two often meet each other and seldom meet others. The *boundness* of a syllable, b(x), is the
smoothed share of its uses that are in compounds. A pair that the Bible lacks is joined if b(x) b(y) is high enough.

Only running text is joined. The Bible is aligned syllable by syllable, which gives as good a tagger.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from bibletensor.corpus.characters import count_syllables, fold
from bibletensor.corpus.sentences import SpacedTokens

LEAST_SYLLABLES = 1000  # A text with fewer distinct words cannot show that all are one syllable long.
MONOSYLLABLE_SHARE = 0.95  # This share of the distinct words must be one syllable long.
LEAST_COHESION = 0.015
LEAST_BOUNDNESS = 0.15  # This is for the product b(x) b(y).
UNSEEN_BOUNDNESS = 0.6  # A syllable that the Bible lacks is seldom a word by itself.
PRIOR_USES = 5  # Each syllable starts with this many uses, at the boundness of an unseen one.
FREE_BOUNDNESS = 0.1  # Below this, a syllable that starts a sentence owes its capital to that alone.


def is_spaced_by_syllable(words: Collection[str]) -> bool:
    """Say whether nearly all of a text's distinct words are one syllable long."""
    plain = [word for word in words if word.isalpha() and word.islower()]
    if len(plain) < LEAST_SYLLABLES:
        return False
    sample = plain[:: len(plain) // LEAST_SYLLABLES]
    return sum(count_syllables(word) == 1 for word in sample) >= MONOSYLLABLE_SHARE * len(sample)


@dataclass(frozen=True)
class SyllableJoiner:
    """What a Bible shows of its syllables, which are in lower case here."""

    compounds: dict[str, float]  # This is the cohesion of each compound, written with its space.
    boundness: dict[str, float]

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Learn from sentences of folded tokens."""
        uses = Counter(token for sentence in sentences for token in sentence if token.isalpha())
        neighbours = Counter(pair for sentence in sentences for pair in pairwise(sentence))
        pairs = {(first, second): n for (first, second), n in neighbours.items() if first in uses and second in uses}
        followers = Counter(first for first, _ in pairs)
        forerunners = Counter(second for _, second in pairs)
        compounds = {}
        bound_uses = Counter[str]()
        for (first, second), count in pairs.items():
            cohesion = (count - 0.5) / (followers[first] * forerunners[second])
            if cohesion > LEAST_COHESION:
                compounds[f"{first} {second}"] = round(cohesion, 4)
                bound_uses[first] += count
                bound_uses[second] += count
        boundness = {
            syllable: round(min(1, (bound_uses[syllable] + PRIOR_USES * UNSEEN_BOUNDNESS) / (count + PRIOR_USES)), 4)
            for syllable, count in uses.items()
        }
        return cls(compounds, boundness)

    def join(self, tokens: SpacedTokens) -> SpacedTokens:
        """Join each run of capitalised syllables as a name, and then the other pairs, the strongest first."""
        forms = tokens.forms
        syllables = [folded if folded.isalpha() else "" for folded in map(fold, forms)]
        boundness = [self.boundness.get(syllable, UNSEEN_BOUNDNESS) for syllable in syllables]
        joins = set()
        candidates = []
        for place, (first, second) in enumerate(pairwise(syllables)):
            if not (first and second and tokens.spaced[place]):
                continue
            if forms[place + 1].istitle():
                starts_sentence = place == 0 or not syllables[place - 1]
                if forms[place].istitle() and not (starts_sentence and boundness[place] < FREE_BOUNDNESS):
                    joins.add(place)
                continue
            cohesion = self.compounds.get(f"{first} {second}", 0)
            both_bound = boundness[place] * boundness[place + 1]
            if cohesion or both_bound > LEAST_BOUNDNESS:
                candidates.append((cohesion, both_bound, place))
        for _, _, place in sorted(candidates, reverse=True):
            if place - 1 not in joins and place + 1 not in joins:
                joins.add(place)
        return tokens.joined(joins)

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {"compounds": list(self.compounds.items()), "boundness": list(self.boundness.items())}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""
        return cls(dict(stored["compounds"]), dict(stored["boundness"]))

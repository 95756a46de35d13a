"""From the tagger's tags to the user's: which of UD's tags stay, and P(own tag | UD tag).

Answers are a biased sample of the tags, so they are trusted only for P(u | t), the tagger's tags u for the words that
were answered t. How common each t is comes from the Bible: its share π_t is that of its usual u, which it divides with
any other tags that have the same. Then P(t | u) ∝ π_t P(u | t), which is blended with that division. A tag
that stays maps to itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from bibletensor.corpus.tagsets import CONTENT_TAGS, FUNCTION_TAGS, MOST_TAGS, UD, tag_groups
from bibletensor.corpus.text import look_up
from bibletensor.errors import UserError
from bibletensor.runtime.records import Stored
from bibletensor.taggers.correction.examples import Examples

CONFIDENT = 0.6  # This is a probability of the tagger's.
LEAST_WORDS = 5  # So many of the tagger's confident nouns, or verbs, must be answered to show the user's tag for them.
LEAST_AGREEING = 3  # So many of those must have that tag.
LEAST_FUNCTION_TAGS = 3
TABLE_WORDS = 3  # A line of the user's table counts as this many answers.
LEAST_NAMED_SHARE = 0.15
SHARPNESS = 2  # The tagger's probabilities are raised to this power, or its doubt would count twice in p M.
CLEARNESS_POWER = 3  # Sheets ask about doubted words, but most unanswered ones are clear cases.
NEW_WORD_WEIGHT = 0.3  # The tagger knows less of a word that the Bible lacks.
MOST_WORDS_OF_A_TAG = 40
USUAL_WEIGHT = 2  # A UD tag goes to the tags for which it is usual, by this weight against 1 for Bayes' rule.
LEAST_SETTLED_MASS = 0.5
PRIOR_WORDS = 0.5  # So a tag that one word has is not taken to be sure of its UD tag.
GROUP_BACKOFF = 0.02  # A UD tag with no answers follows its universal tag, as PROPN follows NOUN.
TINY = 1e-3


def _normalised(weights: Float[Tensor, "... column"]) -> Float[Tensor, "... column"]:
    return normalize(weights, p=1, dim=-1)


def flags(tagset: tuple[str, ...], chosen: tuple[str, ...], device: torch.device) -> Bool[Tensor, " tag"]:
    """Say of each tag whether it is one of those chosen."""
    return torch.tensor([tag in chosen for tag in tagset], device=device)


def _matches(rows: Sequence[str], columns: Sequence[str | None], device: torch.device) -> Bool[Tensor, "row column"]:
    return torch.tensor([[row == column for column in columns] for row in rows], device=device)


@dataclass(frozen=True, eq=False)
class TagMapping:
    """The tags that a corrected model writes, and their relation to its tagger's."""

    base_tagset: tuple[str, ...]
    tagset: tuple[str, ...]
    upos: tuple[str, ...]  # This is the tagger's usual tag for each.
    weights: Float[Tensor, "upos tag"]  # Each row adds up to 1.

    @classmethod
    def identity(cls, tagset: tuple[str, ...], device: torch.device) -> Self:
        """Keep the tagger's tags."""
        return cls(tagset, tagset, tagset, torch.eye(len(tagset), device=device))

    @property
    def replaced(self) -> tuple[str, ...]:
        """The tagger's tags that do not simply stay."""
        stays = (self.weights == 1) & _matches(self.base_tagset, self.tagset, self.weights.device)
        return tuple(tag for tag, flag in zip(self.base_tagset, stays.any(1).tolist(), strict=True) if not flag)

    def base_tags(self, base: Float[Tensor, "token upos"], tags: Int[Tensor, " token"]) -> Int[Tensor, " token"]:
        """Return the tagger's tag to write beside each token's own.

        That is its usual one, unless the tagger prefers another that mostly maps to it, as PROPN may to N.
        """
        usual = tags.new_tensor([self.base_tagset.index(tag) for tag in self.upos])[tags]
        preferred = base.argmax(1)
        return torch.where(self.weights.argmax(1)[preferred] == tags, preferred, usual)

    def to_stored(self) -> Stored:
        """Return the mapping as a model file holds it."""
        return {"base_tagset": self.base_tagset, "tagset": self.tagset, "upos": self.upos, "weights": self.weights}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the mapping that `to_stored` described."""
        return cls(tuple(stored["base_tagset"]), tuple(stored["tagset"]), tuple(stored["upos"]), stored["weights"])


def learn_mapping(examples: Examples, earlier: TagMapping | None = None) -> TagMapping:
    """Relate the tags of the answers to the tagger's. What an `earlier` round has settled stays."""
    base_tagset = examples.tagger.dictionary.tagset
    device = examples.base.device
    used = tuple(examples.used_tags)
    if set(used) <= set(base_tagset):
        return TagMapping.identity(base_tagset, device)
    if base_tagset != UD:
        raise UserError("Tags of your own are learned on top of UD's, which this model lacks. Train with tagset=ud.")
    if len(used) > MOST_TAGS:
        raise UserError(f"The answers have {len(used)} tags, and the limit is {MOST_TAGS}. Merge some of them.")

    sharpened = _normalised(examples.base**SHARPNESS)
    counts = _count_pairs(examples, sharpened[examples.labelled.places])
    table = examples.answers.tags
    stated = [table[tag].upos if tag in table and table[tag].upos else tag for tag in used]
    is_stated = _matches(UD, stated, device)
    counts += TABLE_WORDS * is_stated
    usual = _usual_upos(examples, counts, is_stated)
    replaced = _replaced_tags(examples, usual, is_stated)

    settled = _settled_upos(earlier) if earlier else {}
    earlier = earlier if earlier and earlier.replaced else TagMapping.identity(UD, device)
    usual = tuple(settled.get(tag, upos) for tag, upos in zip(used, usual, strict=True))
    kept = tuple(tag for tag in UD if tag not in (*replaced, *earlier.replaced))
    tagset = tuple(sorted({*used, *kept}))
    learned = _tags_given_upos(counts, sharpened[examples.unlabelled].mean(0), usual)
    weights = learned @ _matches(used, tagset, device).float()

    # A later round may be biased, so it changes the row of a UD tag only by bringing the first tag for it.
    earlier_weights = earlier.weights @ _matches(earlier.tagset, tagset, device).float()
    unchanged = tuple(tag for tag in earlier.replaced if tag in earlier.upos or tag not in usual)
    is_settled = flags(UD, unchanged, device) & (earlier_weights.sum(1) > LEAST_SETTLED_MASS)
    weights[is_settled] = _normalised(earlier_weights)[is_settled]
    weights = torch.where(flags(UD, kept, device)[:, None], _matches(UD, tagset, device), weights)
    upos_of = dict(zip(used + kept, usual + kept, strict=True))
    return TagMapping(UD, tagset, tuple(upos_of[tag] for tag in tagset), weights)


def _settled_upos(earlier: TagMapping) -> dict[str, str]:
    """Return the usual UD tags that a later round may not change, since it may be all of function words.

    An earlier round settles them if it replaced some of UD's tags, or had tags of its own for both nouns and verbs.
    """
    usual = dict(zip(earlier.tagset, earlier.upos, strict=True))
    if earlier.replaced:
        return usual
    own = {tag: upos for tag, upos in usual.items() if tag not in UD}
    return own if {"NOUN", "VERB"} <= set(own.values()) else {}


def _count_pairs(examples: Examples, opinions: Float[Tensor, "example upos"]) -> Float[Tensor, "upos used_tag"]:
    """Count the words that have each UD tag and each answer, with most weight on clear cases from the Bible."""
    text = examples.text
    is_known = look_up(text.words, examples.tagger.dictionary.word_ids, text.device)[text.tokens] >= 0
    shares = _word_shares(examples) * torch.where(is_known[examples.labelled.places, None], 1, NEW_WORD_WEIGHT)
    shares /= (shares.sum(0) / MOST_WORDS_OF_A_TAG).clamp(min=1)
    return (opinions * opinions.amax(1, keepdim=True) ** CLEARNESS_POWER).T @ shares


def _usual_upos(
    examples: Examples, counts: Float[Tensor, "upos used_tag"], is_stated: Bool[Tensor, "upos used_tag"]
) -> tuple[str, ...]:
    """Give each used tag the UD tag that its table or its name states, or else the one of greatest P(u | t) P(t | u).

    A name counts only if the answers bear it out, as a tagset may have SYM for punctuation.
    """
    table = examples.answers.tags
    in_table = is_stated.new_tensor([bool(tag in table and table[tag].upos) for tag in examples.used_tags])
    is_trusted = is_stated & (in_table | (counts >= LEAST_NAMED_SHARE * counts.sum(0)))
    balanced = counts / (counts.sum(0) + 1).sqrt()  # A tag with very many answers must not crowd out the others.
    overlaps = balanced.square() / (balanced.sum(1, keepdim=True) + PRIOR_WORDS)
    return tuple(UD[tag] for tag in overlaps.masked_fill(is_trusted, torch.inf).argmax(0).tolist())


def _word_shares(examples: Examples) -> Float[Tensor, "example used_tag"]:
    """Spread a weight of 1 over all the examples of each word, since unanswered words are most like the rare ones."""
    labelled = examples.labelled
    words = examples.text.keyed.tokens[labelled.places]
    return _normalised(labelled.tags.float()) / words.bincount()[words, None]


def _tags_given_upos(
    counts: Float[Tensor, "upos used_tag"], in_bible: Float[Tensor, " upos"], upos: tuple[str, ...]
) -> Float[Tensor, "upos used_tag"]:
    """Return P(t | u). No content tag maps to a tag for function words."""
    device = counts.device
    groups = tag_groups(UD, device)
    counts = counts + GROUP_BACKOFF * groups @ groups.T @ counts + TINY
    likelihoods = counts / (counts.sum(0) + PRIOR_WORDS)
    crosses = flags(UD, CONTENT_TAGS, device)[:, None] & flags(upos, FUNCTION_TAGS, device)
    likelihoods = torch.where(crosses, likelihoods * TINY, likelihoods)
    division = _normalised(_matches(UD, upos, device) * counts)
    shares = in_bible @ division
    return _normalised(_normalised(likelihoods * shares) + USUAL_WEIGHT * division)


def _replaced_tags(
    examples: Examples, upos: tuple[str, ...], is_stated: Bool[Tensor, "upos used_tag"]
) -> tuple[str, ...]:
    """Return those of UD's tags whose words take the user's tags instead.

    None do until the answers show a tag for nouns and another for verbs. If the tags are then mostly new, and include
    some for function words, they are a whole tagset. Otherwise only an unused tag goes, once its words were answered.
    """
    used = tuple(examples.used_tags)
    confidence, best = examples.base[examples.labelled.places].max(1)
    counts = (one_hot(best, len(UD)) * (confidence >= CONFIDENT)[:, None]).float().T @ _word_shares(examples)
    nouns, verbs = (counts + LEAST_WORDS * is_stated)[[UD.index("NOUN"), UD.index("VERB")]]
    noun_tag, verb_tag = divmod(int(torch.outer(nouns, verbs).fill_diagonal_(-1).argmax()), len(used))
    is_agreed = noun_tag != verb_tag and min(nouns[noun_tag], verbs[verb_tag]) >= LEAST_AGREEING - TINY
    if not is_agreed or min(nouns.sum(), verbs.sum()) < LEAST_WORDS - TINY:
        return ()

    dictionary = examples.tagger.dictionary
    rows = [dictionary.word_ids.get(examples.text.words[word]) for word in _labelled_words(examples)]
    votes = dictionary.weights
    answered_votes = votes[[row for row in rows if row is not None]].sum(0)
    is_function = flags(UD, FUNCTION_TAGS, votes.device)
    has_function_tags = (
        sum(tag in FUNCTION_TAGS for tag in upos) >= LEAST_FUNCTION_TAGS
        or 2 * answered_votes[is_function].sum() > votes[:, is_function].sum()
    )
    is_mostly_new = 2 * len(set(used) - set(UD)) > len(used) or not {used[noun_tag], used[verb_tag]} & set(UD)
    is_answered = is_stated.any(1) | flags(UD, ("NOUN", "VERB"), votes.device) | (2 * answered_votes > votes.sum(0))
    answered = [tag for tag, flag in zip(UD, is_answered.tolist(), strict=True) if flag]
    if has_function_tags and is_mostly_new:
        return tuple(tag for tag in UD if tag != "PUNCT" or tag in (*upos, *answered))
    return tuple(tag for tag in answered if tag not in used)


def _labelled_words(examples: Examples) -> list[int]:
    return examples.text.tokens[examples.labelled.places].unique().tolist()

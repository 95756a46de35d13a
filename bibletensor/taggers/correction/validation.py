"""How good a corrected model is, by cross-validation on its own answers."""

from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Bool
from torch import Tensor

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.glosses import is_punctuation
from bibletensor.taggers.correction.examples import BaseTagger, Examples, Origin, gather_examples
from bibletensor.taggers.correction.mapping import TagMapping
from bibletensor.taggers.correction.training import train_correction

FOLDS = 4
LEAST_WORDS = 20
LEAST_TOKENS = 100
ENOUGH_TOKENS = 4000  # Once this many have been held out, no more folds are tried.
ROUND_WORDS = 100
LEAST_DOUBT = 0.05
ANSWERED_ACCURACY = 0.92  # An answered word is not always used as its answer says.
COVERAGE = 0.8  # Answers cover this much as many tokens of other text as of the Bible.


class Validation(NamedTuple):
    """All figures are percentages."""

    held_out: float  # This share of the answers was foreseen by a model that lacked them.
    is_of_tokens: bool  # They were tokens of running text, and not words.
    accuracy: float  # This is the accuracy to expect on running text.
    next_round: float  # This is what answers for ROUND_WORDS more words are likely to add.


def validate(tagger: BaseTagger, answers: Answers, mapping: TagMapping) -> Validation | None:
    """Hold out each part of the answers in turn. Return None if there are too few.

    The mapping is not learned anew, as a part of a short list may not show which tags replace UD's.
    """
    examples = gather_examples(tagger, answers)
    labelled = examples.labelled
    is_token = labelled.origins == Origin.UNBIASED
    is_of_tokens = int(is_token.sum()) >= LEAST_TOKENS and len(answers.sentences) >= FOLDS
    is_scored = is_token if is_of_tokens else labelled.origins == Origin.WORD
    if not is_of_tokens and len(labelled.units[is_scored].unique()) < LEAST_WORDS:
        return None
    is_right = torch.zeros_like(is_scored)
    is_new = torch.zeros_like(is_scored)
    is_tried = torch.zeros_like(is_scored)
    for fold in range(FOLDS):
        is_held_out = is_scored & (labelled.units % FOLDS == fold)
        is_right[is_held_out], is_new[is_held_out] = _try_without(examples, mapping, is_held_out)
        is_tried |= is_held_out
        if is_tried.sum() >= ENOUGH_TOKENS and is_of_tokens:
            break

    def accuracy(chosen: Bool[Tensor, " example"]) -> float:
        return float((labelled.weights * is_right)[chosen].sum() / labelled.weights[chosen].sum().clamp(min=1))

    held_out = accuracy(is_tried)
    # Answered words are more doubtful than those that are left, so their errors are scaled by the tagger's doubt.
    doubts = 1 - examples.base.amax(1)
    doubt_of_new = float(
        (labelled.weights * doubts[labelled.places])[is_new].sum() / labelled.weights[is_new].sum().clamp(min=1)
    )
    ease = float(doubts[examples.unlabelled].mean() + LEAST_DOUBT) / (doubt_of_new + LEAST_DOUBT)
    on_new_words = 1 - (1 - accuracy(is_new)) * min(1, ease)
    covered, next_covered = _coverage(tagger, answers)
    on_text = held_out if is_of_tokens else covered * ANSWERED_ACCURACY + (1 - covered) * on_new_words
    gain = next_covered * max(0, ANSWERED_ACCURACY - on_new_words)
    return Validation(100 * held_out, is_of_tokens, 100 * on_text, 100 * gain)


def _try_without(
    examples: Examples, mapping: TagMapping, is_held_out: Bool[Tensor, " example"]
) -> tuple[Bool[Tensor, " held_out"], Bool[Tensor, " held_out"]]:
    """Say of each held-out example whether it is tagged rightly, and whether its word is new to the other answers."""
    held_out = examples.labelled.select(is_held_out)
    units = set(held_out.units.tolist())
    key = examples.text.key
    numbers = {word: unit for unit, word in enumerate(examples.answers.by_key(key))}
    words = {word: tags for word, tags in examples.answers.words.items() if numbers[key(word)] not in units}
    sentences = [tagged for unit, tagged in enumerate(examples.answers.sentences, len(numbers)) if unit not in units]
    rest = replace(
        examples,
        answers=Answers(words, sentences, examples.answers.tags),
        labelled=examples.labelled.select(~is_held_out),
    )
    correction = train_correction(rest, mapping)
    tags = correction.probabilities(examples.tagger, examples.text, examples.base)[held_out.places].argmax(1)
    is_right = held_out.tags_in(correction.mapping.tagset, examples.used_tags).gather(1, tags[:, None])[:, 0]
    return is_right, ~correction.constraints.is_labelled(examples.text)[held_out.places]


def _coverage(tagger: BaseTagger, answers: Answers) -> tuple[float, float]:
    """Return the likely share of a text's tokens that is settled, and the share of the commonest words that are not."""
    key = tagger.tokeniser.key
    tagged = (word for sentence in answers.sentences for word, tag in sentence if tag)
    settled = set(map(key, [*answers.words, *tagged]))
    shares = tagger.contexts.counts / tagger.contexts.counts.sum()
    flags = [key(word) in settled or is_punctuation(word) for word in tagger.dictionary.words]
    is_settled = torch.tensor(flags, device=shares.device)
    commonest = shares[~is_settled].sort(descending=True).values[:ROUND_WORDS]
    return COVERAGE * float(shares[is_settled].sum()), COVERAGE * float(commonest.sum())

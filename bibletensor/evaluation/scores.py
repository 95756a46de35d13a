"""Tagging accuracy. Every figure is a percentage, or None where there is nothing to count."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.tagsets import UD, class_names, to_universal
from bibletensor.corpus.text import NO_TAG, TaggedText, Text, count_pairs, look_up
from bibletensor.corpus.tokeniser import normalise
from bibletensor.taggers.model import Model

Scores = dict[str, Any]
CONFUSIONS_SHOWN = 10


class HeldOut(NamedTuple):
    """Gold text that is fair to score on."""

    gold: TaggedText  # This may have no sentence left.
    left_out: int  # The number of sentences that were trained on.


def percent(part: float, whole: float) -> float | None:
    """Return a share as a percentage, or None if the whole is zero."""
    return round(100 * part / whole, 3) if whole else None


def share(flags: Bool[Tensor, " token"]) -> float | None:
    """Return the percentage of the flags that are true."""
    return percent(int(flags.sum()), len(flags))


def _spellings(text: Text) -> list[str]:
    """Spell each sentence so that its case, spacing and tokenisation make no difference."""
    folded = text.map_words(lambda word: normalise(word).casefold().replace(" ", ""))
    return list(map("".join, folded.sentences()))


def untrained_sentences(text: Text, trained: Iterable[Text]) -> list[int]:
    """List the sentences of a text that are in none of the texts whose labels were trained on."""
    seen = {spelling for other in trained for spelling in _spellings(other)}
    if not seen:
        return list(range(text.sentence_count))
    return [index for index, spelling in enumerate(_spellings(text)) if spelling not in seen]


def without_trained_sentences(gold: TaggedText, trained: Iterable[Text]) -> HeldOut:
    """Leave out of the gold text every sentence that is also in a text whose labels were trained on."""
    kept = untrained_sentences(gold.text, trained)
    if len(kept) == gold.text.sentence_count:
        return HeldOut(gold, 0)
    sentences = torch.tensor(kept, dtype=torch.int64, device=gold.text.device)
    return HeldOut(gold.select(sentences), gold.text.sentence_count - len(kept))


def best_mapping(confusion: Int[Tensor, "tag cluster"]) -> Int[Tensor, " cluster"]:
    """Give each induced class a tag of its own, so that most tokens are right."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and tagging never needs it.

    _, tags = linear_sum_assignment(confusion.T.cpu().numpy(), maximize=True)
    return torch.from_numpy(tags).to(confusion.device)


def _scores_by_tag(confusion: Int[Tensor, "gold predicted"], tagset: tuple[str, ...]) -> Scores:
    right_counts = confusion.diagonal().tolist()
    predicted_counts = confusion.sum(0).tolist()
    gold_counts = confusion.sum(1).tolist()
    return {
        tag: {
            "precision": percent(right, predicted),
            "recall": percent(right, gold),
            "f1": percent(2 * right, predicted + gold),
            "tokens": gold,
        }
        for tag, right, predicted, gold in zip(tagset, right_counts, predicted_counts, gold_counts, strict=True)
        if predicted or gold
    }


def _commonest_confusions(confusion: Int[Tensor, "gold predicted"], tagset: tuple[str, ...]) -> list[Scores]:
    errors = confusion.clone().fill_diagonal_(0).flatten().sort(descending=True, stable=True)
    counts = errors.values[:CONFUSIONS_SHOWN].tolist()
    cells = errors.indices[:CONFUSIONS_SHOWN].tolist()
    return [
        {"gold": tagset[cell // len(tagset)], "predicted": tagset[cell % len(tagset)], "tokens": count}
        for count, cell in zip(counts, cells, strict=True)
        if count
    ]


def score_tags(predicted: Int[Tensor, " token"], gold: TaggedText, known_words: dict[str, int]) -> Scores:
    """Score the tokens that have a gold tag. `predicted` indexes `gold.tagset`."""
    tagset = gold.tagset
    scored = gold.tags != NO_TAG
    word_is_known = look_up(gold.text.words, known_words, gold.text.device) >= 0
    known = word_is_known[gold.text.tokens][scored]
    predicted = predicted[scored]
    truth = gold.tags[scored]
    right = predicted == truth
    confusion = count_pairs(truth, predicted, (len(tagset), len(tagset)))

    scores: Scores = {"tokens": len(truth), "accuracy": share(right)}
    if tagset == UD:
        scores["accuracy_12_tags"] = share(to_universal(predicted) == to_universal(truth))
    return scores | {
        "unknown_rate": share(~known),
        "known_accuracy": share(right[known]),
        "unknown_accuracy": share(right[~known]),
        "one_to_one": share(best_mapping(confusion)[predicted] == truth),
        "many_to_one": percent(int(confusion.amax(0).sum()), len(truth)),
        "tags": _scores_by_tag(confusion, tagset),
        "confusions": _commonest_confusions(confusion, tagset),
    }


def score_model(model: Model, gold: TaggedText, on_upos: bool = False) -> Scores:
    """Score a model on the gold tokens. A word is unknown if the model's training text lacks that exact form.

    Induced classes are scored as the tags of their best one-to-one mapping. With `on_upos`, a model that has a
    user's own tags is scored on the standard ones that it writes beside them.
    """
    prediction = model.predict(gold.text)
    predicted = prediction.upos if on_upos else prediction.tags
    if model.tagset == class_names(gold.tagset):
        size = len(gold.tagset)
        predicted = best_mapping(count_pairs(gold.tags, predicted, (size, size)))[predicted]
    return score_tags(predicted, gold, model.dictionary.word_ids)

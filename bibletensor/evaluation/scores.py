"""Tagging accuracy. Every figure is a percentage, or None where there is nothing to count."""

from typing import Any

import torch
from torch import Tensor

from bibletensor.corpus.tagsets import UD, class_names, to_universal
from bibletensor.corpus.text import NO_TAG, TaggedText, count_pairs, look_up
from bibletensor.taggers.model import Model

Scores = dict[str, Any]
CONFUSIONS_SHOWN = 10


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 3) if whole else None


def share(flags: Tensor) -> float | None:
    return percent(int(flags.sum()), len(flags))


def best_mapping(confusion: Tensor) -> Tensor:
    """[class] the distinct tags that make most tokens right, from counts [tag, class]."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and tagging never needs it

    return torch.from_numpy(linear_sum_assignment(confusion.T.cpu().numpy(), maximize=True)[1]).to(confusion.device)


def score_tags(predicted: Tensor, gold: TaggedText, known_words: dict[str, int]) -> Scores:
    """Over the tokens that have a gold tag. `predicted` indexes `gold.tagset`."""
    tagset, scored = gold.tagset, gold.tags != NO_TAG
    known = (look_up(gold.text.words, known_words, gold.text.device) >= 0)[gold.text.tokens][scored]
    predicted, truth = predicted[scored], gold.tags[scored]
    right = predicted == truth
    confusion = count_pairs(truth, predicted, (len(tagset), len(tagset)))
    totals = zip(tagset, *(v.tolist() for v in (confusion.diagonal(), confusion.sum(0), confusion.sum(1))), strict=True)
    errors = confusion.clone().fill_diagonal_(0).flatten().sort(descending=True, stable=True)
    worst = zip(*(values[:CONFUSIONS_SHOWN].tolist() for values in errors), strict=True)
    return {
        "tokens": len(truth),
        "accuracy": share(right),
        **({"accuracy_12_tags": share(to_universal(predicted) == to_universal(truth))} if tagset == UD else {}),
        "unknown_rate": share(~known),
        "known_accuracy": share(right[known]),
        "unknown_accuracy": share(right[~known]),
        "one_to_one": share(best_mapping(confusion)[predicted] == truth),
        "many_to_one": percent(int(confusion.amax(0).sum()), len(truth)),
        "tags": {
            tag: {
                "precision": percent(hits, guessed),
                "recall": percent(hits, present),
                "f1": percent(2 * hits, guessed + present),
                "tokens": present,
            }
            for tag, hits, guessed, present in totals
            if guessed or present
        },
        "confusions": [
            {"gold": tagset[cell // len(tagset)], "predicted": tagset[cell % len(tagset)], "tokens": count}
            for count, cell in worst
            if count
        ],
    }


def score_model(model: Model, gold: TaggedText) -> Scores:
    """A word is unknown if the model's training text lacks that exact form.

    Induced classes are scored as the tags of their best one-to-one mapping.
    """
    predicted, size = model.tag_ids(gold.text), len(gold.tagset)
    if model.tagset == class_names(gold.tagset):
        predicted = best_mapping(count_pairs(gold.tags, predicted, (size, size)))[predicted]
    return score_tags(predicted, gold, model.dictionary.word_ids)

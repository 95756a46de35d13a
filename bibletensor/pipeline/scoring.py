"""The last stage: a tagger is scored on the sentences of its language's dev file that it was not trained on."""

from collections.abc import Mapping
from statistics import fmean

from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.evaluation.scores import Scores, score_model, without_trained_sentences
from bibletensor.taggers.model import Model


def score(model: Model, dev: TaggedText | None, trained_on: TaggedText | None) -> Scores:
    """Return a model's scores. There are none without a dev file, or if all of it was trained on."""
    if dev is None:
        return {}
    held_out = without_trained_sentences(dev, [] if trained_on is None else [trained_on.text])
    scores = score_model(model, held_out.gold) if (held_out.gold.tags != NO_TAG).any() else {}
    if held_out.left_out:
        scores["left_out_sentences"] = held_out.left_out
    return scores


def mean_score(languages: Mapping[str, Scores], key: str = "accuracy") -> float | None:
    """Return the mean of a score over the languages that have it."""
    values = [scores[key] for scores in languages.values() if scores.get(key) is not None]
    return round(fmean(values), 3) if values else None


def describe_left_out(stage: str, languages: Mapping[str, Scores]) -> str | None:
    """Say how many dev sentences the scores of a stage leave out, if they leave out any."""
    counts = [
        f"{name} {scores['left_out_sentences']}{'' if 'accuracy' in scores else ' (all of them)'}"
        for name, scores in languages.items()
        if "left_out_sentences" in scores
    ]
    if not counts:
        return None
    return f"The {stage} scores leave out the dev sentences that were trained on: {', '.join(counts)}."

"""A model against a tag dictionary, for languages with no treebank."""

from collections import Counter
from collections.abc import Mapping

from bibletensor.corpus.tagsets import TAGSETS, UD_TO_UNIVERSAL
from bibletensor.corpus.text import Text, count_pairs
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores, percent
from bibletensor.taggers.model import Model

RELATIONS = ("disjoint", "identical", "overlapping", "subset", "superset")

Entries = Mapping[str, set[str]]  # This gives each word's tags.


def relation(model_tags: set[str], listed_tags: set[str]) -> str:
    """Say how the model's tags for a word stand to the dictionary's."""
    if model_tags == listed_tags:
        return "identical"
    if model_tags < listed_tags:
        return "subset"
    if model_tags > listed_tags:
        return "superset"
    return "overlapping" if model_tags & listed_tags else "disjoint"


def _converted(entries: Entries, conversion: Mapping[str, str]) -> Entries:
    return {word: {conversion.get(tag, tag) for tag in tags} for word, tags in entries.items()}


def _listed_tags(listed: Entries, word: str, model: Model) -> set[str]:
    return listed.get(word) or listed.get(model.tokeniser.key(word), set())


def _score_text(model: Model, text: Text, listed: Entries, tag_names: list[str]) -> Scores:
    """Score the tokens whose word is listed. One is right if its tag is among the word's."""
    counts = count_pairs(text.tokens, model.predict(text).upos, (len(text.words), len(tag_names))).tolist()
    tokens = 0
    right = 0
    for word, word_counts in zip(text.words, counts, strict=True):
        if tags := _listed_tags(listed, word, model):
            tokens += sum(word_counts)
            right += sum(count for name, count in zip(tag_names, word_counts, strict=True) if name in tags)
    return {"tokens": tokens, "coverage": percent(tokens, len(text.tokens)), "accuracy": percent(right, tokens)}


def score_dictionary(model: Model, entries: Entries, text: Text | None) -> Scores:
    """Compare a model's dictionary with another, and score its tags for a text by that one.

    The standard tagsets are compared as the 12 universal tags, and a user's own tags as their standard ones. A word
    that is not listed is tried in lower case.
    """
    coarse = UD_TO_UNIVERSAL if model.upos_tagset in TAGSETS.values() else {}
    tag_names = [coarse.get(tag, tag) for tag in model.upos_tagset]
    coarse_of_own = {tag: coarse.get(upos, upos) for tag, upos in model.upos_of.items()}
    listed: dict[str, set[str]] = {}
    for word, tags in _converted(entries, coarse | coarse_of_own).items():
        listed.setdefault(model.tokeniser.lookup_form(word), set()).update(tags)
    if foreign := sorted(set().union(*listed.values()) - set(tag_names)):
        raise UserError(f"The dictionary has tags that the model lacks: {' '.join(foreign[:10])}. Convert them.")

    relations = Counter(
        relation(tags, listed_tags)
        for word, tags in _converted(model.dictionary.entries(), coarse).items()
        if (listed_tags := _listed_tags(listed, word, model))
    )
    scores = {} if text is None else _score_text(model, text, listed, tag_names)
    scores["types"] = relations.total()
    return scores | {name: percent(relations[name], relations.total()) for name in RELATIONS}

"""A model against a tag dictionary, for languages with no treebank."""

from collections import Counter
from collections.abc import Mapping

from bibletensor.corpus.tagsets import TAGSETS, UD_TO_UNIVERSAL
from bibletensor.corpus.text import Text, count_pairs
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores, percent
from bibletensor.taggers.model import Model

RELATIONS = ("disjoint", "identical", "overlapping", "subset", "superset")


def relation(own: set[str], listed: set[str]) -> str:
    """How the model's tags for a word stand to the dictionary's."""
    if own <= listed:
        return "identical" if own == listed else "subset"
    return "superset" if own > listed else "overlapping" if own & listed else "disjoint"


def score_dictionary(model: Model, entries: Mapping[str, set[str]], text: Text | None) -> Scores:
    """Standard tagsets are compared as the 12 universal tags. A word that is not listed is tried in lower case."""
    coarse = UD_TO_UNIVERSAL if model.tagset in TAGSETS.values() else {}
    names = [coarse.get(tag, tag) for tag in model.tagset]
    listed = {word: {coarse.get(tag, tag) for tag in tags} for word, tags in entries.items()}
    if foreign := sorted(set().union(*listed.values()) - set(names)):
        raise UserError(f"The dictionary has tags that the model lacks: {' '.join(foreign[:10])}. Convert them.")

    def licensed(word: str) -> set[str]:
        return listed.get(word) or listed.get(word.lower(), set())

    own = {word: {coarse.get(tag, tag) for tag in tags} for word, tags in model.dictionary.entries().items()}
    relations = Counter(relation(tags, licensed(word)) for word, tags in own.items() if licensed(word))
    scores: Scores = {
        "types": relations.total(),
        **{name: percent(relations[name], relations.total()) for name in RELATIONS},
    }
    if text is not None:
        counts = count_pairs(text.tokens, model.tag_ids(text), (len(text.words), len(names))).tolist()
        rows = [(licensed(word), row) for word, row in zip(text.words, counts, strict=True) if licensed(word)]
        tokens = sum(sum(row) for _, row in rows)
        right = sum(count for tags, row in rows for name, count in zip(names, row, strict=True) if name in tags)
        scores = {
            "tokens": tokens,
            "coverage": percent(tokens, len(text.tokens)),
            "accuracy": percent(right, tokens),
        } | scores
    return scores

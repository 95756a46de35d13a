"""What a round of answers changed in a model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.text import count_pairs
from bibletensor.formats.headers import Column
from bibletensor.formats.sheets import SHEET_SUFFIXES
from bibletensor.formats.tables import read_tables
from bibletensor.formats.tsv import unprotect
from bibletensor.runtime.files import format_suffix
from bibletensor.taggers.correction.examples import WINDOWS_OF_AN_ANSWER, usual_spellings, word_windows
from bibletensor.taggers.model import Model

MOST_COMPARED_WORDS = 20_000
MOST_ENCODED_WORDS = 1000  # A model with an encoder is far slower, so fewer of its words are compared.


class Change(NamedTuple):
    """A word's usual tag in one model, and its tag or its answer in the next."""

    word: str
    before: str
    after: str


class Changes(NamedTuple):
    """The answers that are new, and what came of them."""

    new_words: int
    new_sentences: int
    answered: list[Change]
    compared: int  # This many other words of the Bible were tagged by both models.
    others: dict[tuple[str, str], list[str]]  # They are listed by their tags before and after, the commonest first.


def compare(before: Model, after: Model, files: Sequence[Path] = (), encoding: str | None = None) -> Changes:
    """Find what changed, for the newly answered words and for other words in their contexts from the Bible.

    If an answer came in one of our sheets, its word's earlier tag is the one that the sheet showed.
    """
    key = after.tokeniser.key
    tagger = after.base_tagger
    spellings = dict(zip(after.answers, usual_spellings(tagger, after.given), strict=True))
    answered = [word for word, tags in after.answers.items() if before.answers.get(word) != tags]
    (earlier_tags,) = _usual_tags([before], [spellings[word] for word in answered], WINDOWS_OF_AN_ANSWER)
    was = dict(zip(answered, earlier_tags, strict=True))
    was |= {key(word): tag for path in files for word, tag in _shown_tags(path, encoding) if tag in before.tagset}
    of_answered = [Change(word, was[word], " ".join(after.answers[word])) for word in answered]

    ranked = (
        before.dictionary.words[row] for row in tagger.contexts.counts.argsort(descending=True, stable=True).tolist()
    )
    most = MOST_COMPARED_WORDS if before.encoder is None else MOST_ENCODED_WORDS
    words = [word for word in ranked if key(word) not in after.answers][:most]
    others = defaultdict(list)
    for change in map(Change, words, *_usual_tags([before, after], words, 1)):
        if _is_news(change, after):
            others[change.before, change.after].append(change.word)
    earlier_sentences = set(map(tuple, before.labelled))
    return Changes(
        new_words=len(answered),
        new_sentences=sum(tuple(sentence) not in earlier_sentences for sentence in after.labelled),
        answered=[change for change in of_answered if _is_news(change, after)],
        compared=len(words),
        others=dict(sorted(others.items(), key=lambda kind: -len(kind[1]))),
    )


def _is_news(change: Change, after: Model) -> bool:
    """A tag that has only been renamed is no change."""
    is_renamed = change.before not in after.tagset and after.upos_of.get(change.after) == change.before
    return change.before != change.after and not is_renamed


def _usual_tags(models: Sequence[Model], words: list[str], contexts: int) -> Iterator[list[str]]:
    """Give the tag that each version of a model most often gives each word, in the contexts that it has kept."""
    if not words:
        yield from ([] for _ in models)
        return
    windows = word_windows(models[0].base_tagger, words, contexts)
    text = models[0].tokeniser.looked_up(windows.text)
    by_tagger = {}  # Versions mostly share their tagger, which then runs once.
    for model in models:
        tagger = model.base_tagger
        if id(model.tagger) not in by_tagger:
            by_tagger[id(model.tagger)] = tagger.probabilities(text)
        base = by_tagger[id(model.tagger)]
        probabilities = model.correction.probabilities(tagger, text, base) if model.correction else base
        counts = count_pairs(windows.owners, probabilities[windows.places].argmax(1), (len(words), len(model.tagset)))
        yield [model.tagset[tag] for tag in counts.argmax(1).tolist()]


def _shown_tags(path: Path, encoding: str | None) -> Iterable[tuple[str, str]]:
    """Read each word with the model's tag from a sheet. A pipe has been used up, and gives nothing."""
    if not path.is_file() or format_suffix(path) not in SHEET_SUFFIXES:
        return
    wanted = {Column.WORD, Column.TAG, Column.ANSWER}
    for table in read_tables(path, wanted.issubset, encoding):
        if table.header:
            word, tag = (table.columns(kind)[0] for kind in (Column.WORD, Column.TAG))
            in_sentences = table.columns(Column.SENTENCE)
            rows = (row for row in table.rows if not any(map(row.cell, in_sentences)))
            yield from ((unprotect(row.cell(word)), unprotect(row.cell(tag))) for row in rows)

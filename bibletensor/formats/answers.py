"""Whatever a user hands back to improve a tagger: review sheets, word lists, tagged sentences and tables of tags."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bibletensor.corpus.answers import Answers, Key, OwnTag, TaggedWords
from bibletensor.corpus.characters import normalise
from bibletensor.corpus.tag_names import TagNames
from bibletensor.corpus.tagsets import TAGSETS, UD
from bibletensor.errors import UserError
from bibletensor.formats.headers import Column
from bibletensor.formats.labels import Arrangement, KnownTags, Label, Labels, Purpose, TagColumn
from bibletensor.formats.tables import Report, Table, print_problem, report_places
from bibletensor.formats.tagged import is_guide, labels_of, read_parts
from bibletensor.formats.word_tables import WORDS, names_words_and_tags

CONVERTED_WORDS = "words that look as if a spreadsheet had made a date or a truth value of them"

_NO_ANSWER = {"", "-", "–", "—", "?"}
_LEAST_REPEATED = 0.1  # Running text repeats at least this share of its words, and a list does not.
_CONVERTED = re.compile(r"TRUE|FALSE|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d{4}-\d\d-\d\d")
_LIST_CURE = "For a list of words, head the columns 'word' and 'answer'."


def read_answers(
    paths: Iterable[Path],
    tagset: Sequence[str],
    encoding: str | None = None,
    *,
    key: Key = str.lower,
    own_tags: bool = False,
    report: Report = print_problem,
) -> Answers:
    """Read files in turn, each of which overrules those before it. With `own_tags`, any tag is taken as it is written.

    A sheet in which nothing has been answered yet gives nothing, and is no error.
    """
    names = TagNames(tagset, accepts_new=own_tags)
    is_standard = names.tagset in TAGSETS.values() and not own_tags
    known = KnownTags(tagset, TagColumn.FITTING if is_standard else TagColumn.XPOS_IF_FILLED)
    answers = Answers({}, [])
    for path in paths:
        answers = answers.followed_by(_read_file(path, names, known, encoding, report), key)
    return answers


def _is_header(named: set[Column]) -> bool:
    has_edits = Column.WORD in named and not named.isdisjoint((Column.GLOSS, Column.HEADWORD))
    describes_tags = Column.TAG in named and not named.isdisjoint((Column.UPOS, Column.DESCRIPTION))
    return names_words_and_tags(named) or has_edits or describes_tags


def _read_file(path: Path, names: TagNames, known: KnownTags, encoding: str | None, report: Report) -> Answers:
    described: dict[str, OwnTag] = {}
    parts = []
    for part in read_parts(path, known, encoding, _is_header):
        if isinstance(part, Table) and part.header and not part.columns(*WORDS):
            described |= {} if is_guide(part) else dict(_described_tags(part, names, report))
        else:
            parts.append(part)

    words: dict[str, tuple[str, ...]] = {}
    sentences = []
    for labels in labels_of(parts, known, report, Purpose.ANSWERS):
        if _is_running_text(labels):
            sentences += _sentences(labels, names)
            continue
        answered = [
            (label, tags) for group in labels.groups for label in group if (tags := _tags(labels, label, names))
        ]
        for label, tags in answered:
            word = normalise(label.word)
            words[word] = tuple(dict.fromkeys([*words.get(word, ()), *tags]))
        converted = (f"{label.word} in row {label.row}" for label, _ in answered if _CONVERTED.fullmatch(label.word))
        report_places(report, labels.name, CONVERTED_WORDS, converted)
    return Answers(words, sentences, described)


def _described_tags(table: Table, names: TagNames, report: Report) -> Iterator[tuple[str, OwnTag]]:
    """Read a table that gives each of a user's tags its UD tag, a description or both."""
    tag = table.choose(table.columns(Column.TAG), "tag", "tags")
    upos = table.columns(Column.UPOS)[:1]
    description = table.columns(Column.DESCRIPTION)[:1]
    table.report_unread(report, {tag, *upos, *description, *table.columns(Column.NOTE)})
    standard_names = TagNames(UD)
    for row in table.rows:
        if row.is_blank:
            continue
        table.require_width(row)
        own = names.parse(table.value(row, tag)) or ()
        if len(own) != 1:
            cure = "Give one tag to a row." if names.accepts_new else "If it is a tag of your own, add --own-tags."
            raise table.error(row, f"'{row.cell(tag)}' is not a tag. {cure}")
        written = "".join(map(row.cell, upos))
        standard = standard_names.parse(written) or ()
        if written and len(standard) != 1:
            raise table.error(
                row, f"'{written}' is not one of UD's tags. Leave it empty, or use one of: {' '.join(UD)}"
            )
        yield own[0], OwnTag(next(iter(standard), None), " ".join("".join(map(row.cell, description)).split()))


def _is_mark(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)


def _is_running_text(labels: Labels) -> bool:
    """Tell sentences from a list of words, where no header does. Sentences are parted by blank rows.

    A list may have blank rows too, so sentences must also end in punctuation or repeat their words.
    """
    if labels.arrangement is not Arrangement.UNSTATED:
        return labels.arrangement is Arrangement.SENTENCES
    pairs = [(label.word, label.tags) for group in labels.groups for label in group]
    repeats = len(pairs) - len(set(pairs))
    is_repetitive = repeats >= _LEAST_REPEATED * len(pairs)
    sentences = [group for group in labels.groups if len(group) > 1]
    if len(labels.groups) == 1 or not sentences:
        return len(labels.groups) == 1 and is_repetitive and repeats > 1 and any(_is_mark(word) for word, _ in pairs)
    finished = [group for group in sentences if _is_mark(group[-1].word) and not _is_mark(group[0].word)]
    if is_repetitive or 2 * len(finished) > len(sentences):
        return True
    if not finished:
        return False
    cure = f"{_LIST_CURE} For sentences, head them 'token' and 'tag'."
    raise UserError(f"{labels.name} has blank rows, and could be sentences or a list of words. {cure}")


def _sentences(labels: Labels, names: TagNames) -> list[TaggedWords]:
    """Return the sentences that have any tag."""

    def tagged_word(label: Label) -> tuple[str, str | None]:
        tags = _tags(labels, label, names)
        if len(tags) > 1:
            problem = f"'{label.tags}' stands for {' and '.join(tags)}, but a word in a sentence has one tag."
            cure = _LIST_CURE if labels.arrangement is Arrangement.UNSTATED else ""
            raise labels.error(label, f"{problem} Choose one, or leave it empty. {cure}".strip())
        return normalise(label.word), tags[0] if tags else None

    sentences = (list(map(tagged_word, group)) for group in labels.groups)
    return [sentence for sentence in sentences if any(tag for _, tag in sentence)]


def _tags(labels: Labels, label: Label, names: TagNames) -> tuple[str, ...]:
    if label.tags in _NO_ANSWER and label.tags not in names.tagset:
        return ()
    if tags := names.parse(label.tags):
        return tags
    problem = f"'{label.tags[:60]}', given for '{label.word[:60]}', is not a tag."
    cure = f"Leave it empty, or use one or more of: {' '.join(names.tagset)}. For tags of your own, add --own-tags."
    if labels.lacks_header and label == labels.groups[0][0]:
        cure += " If this row is a header, name its columns 'word' and 'answer'."
    raise labels.error(label, f"{problem} {cure}")

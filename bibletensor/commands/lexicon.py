"""`bibletensor export RUN lexicon`: each word with its headword, tags, glosses and an example, and each lexeme."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.commands.edited_lexemes import EditedLexemes
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.glossing import GlossedBible, gloss_bible
from bibletensor.commands.token_tags import TokenTags
from bibletensor.commands.word_use import Concordance, format_shares, leading_tags
from bibletensor.commands.written_bible import read_first_bible
from bibletensor.corpus.edits import ANY
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG, Entry, Example, Lexeme, Lexicon, Sense, is_word
from bibletensor.corpus.text import count_pairs, intern
from bibletensor.formats.edits import CHECKED, EXPORTED, WORD, format_checked, row_code
from bibletensor.formats.lift import format_lift
from bibletensor.formats.sheets import ANSWER, Cell, Sheet, format_sheet

LEXICON_ENDINGS = (".tsv", ".xlsx", ".csv", ".lift")


class _Usage:
    """How the Bible uses some groups of its tokens, such as those of each word or of each lexeme."""

    def __init__(self, glossed: GlossedBible, groups: Int[Tensor, " token"], count: int) -> None:
        self._glossed = glossed
        self._groups = groups
        self._count = count
        grouped = replace(glossed.words, words=[""] * count, tokens=groups)
        self._finder = Concordance(grouped, glossed.has_usual_gloss())

    def example(self, group: int) -> Example | None:
        """Return the verse that shows a group best, if it has any token."""
        written = self._glossed.written
        for verse, _ in self._finder.places(group, most=1):
            return Example(written.reference(verse), written.texts[verse], self._glossed.verse_translations[verse])
        return None


def build_lexicon(inputs: GlossInputs) -> Lexicon:
    """List the Bible's words by falling frequency, and then any that people added."""
    glossed = gloss_bible(inputs, read_first_bible(inputs))
    edited = EditedLexemes(glossed, inputs.model)
    tags = torch.zeros_like(glossed.words.tokens)
    tagset: tuple[str, ...] = (ANY,)
    if inputs.model:
        tags = TokenTags.of_bible(inputs.model, glossed.written.bible, inputs.cache).tags
        tagset = inputs.model.tagset
    entries = _entries(edited, tags, tagset)
    return Lexicon(
        language=glossed.language,
        gloss_language=glossed.gloss_language,
        tags=inputs.model.describe_tags() if inputs.model else {},
        entries=list(entries.values()),
        lexemes=_LexemeBuilder(edited, entries, tags, tagset).lexemes(),
    )


def _entries(edited: EditedLexemes, tags: Int[Tensor, " token"], tagset: tuple[str, ...]) -> dict[str, Entry]:
    """Describe each word, by its key."""
    glossed = edited.glossed
    words = glossed.words
    counts = words.word_counts().tolist()
    shares = leading_tags(count_pairs(words.tokens, tags, (len(words.words), len(tagset))), tagset)
    usage = _Usage(glossed, words.tokens, len(words.words))
    moved = [word for word, headword in edited.edits.headwords.items() if edited.key(headword) != word]
    given = dict.fromkeys([*edited.answers, *edited.edits.glosses, *moved])
    keys = list(dict.fromkeys([*filter(is_word, words.words), *given]))

    def describe(key: str, headword: str) -> Entry:
        word = words.word_ids.get(key)
        return Entry(
            word=key if word is None else glossed.written.lower_spellings[word],
            spelling=edited.spelling(key),
            headword=headword,
            frequency=0 if word is None else counts[word],
            tags=shares[word] if word is not None and edited.model else {},
            answer=edited.answers.get(key, ()),
            glosses=edited.glosses(key),
            checked=edited.checked(key),
            example=None if word is None else usage.example(word),
        )

    entries = zip(keys, map(describe, keys, edited.headwords(keys)), strict=True)
    return dict(sorted(entries, key=lambda item: (-item[1].frequency, item[0])))


class _LexemeBuilder:
    """Gathers words under their headwords, and finds each lexeme's senses."""

    def __init__(
        self, edited: EditedLexemes, entries: dict[str, Entry], tags: Int[Tensor, " token"], tagset: tuple[str, ...]
    ) -> None:
        self._edited = edited
        self._entries = entries
        self._tagset = tagset
        self._heads = dict(zip(entries, edited.heads(list(entries)), strict=True))
        words = edited.glossed.words
        lexeme_of = {key: edited.key(entry.headword) for key, entry in entries.items()}
        self._forms = defaultdict(list)
        for key, lexeme in lexeme_of.items():
            self._forms[lexeme].append(key)

        names, word_lexemes = intern(lexeme_of.get(key, "") for key in words.words)
        self._ids = {name: index for index, name in enumerate(names)}
        lexemes = word_lexemes[words.tokens]
        self._shares = leading_tags(count_pairs(lexemes, tags, (len(names), len(tagset))), tagset)
        senses = lexemes * len(tagset) + tags
        self._glosses = edited.glossed.sense_glosses(senses)
        self._usage = _Usage(edited.glossed, senses, len(names) * len(tagset))

    def lexemes(self) -> list[Lexeme]:
        """List the lexemes, the commonest first."""
        found = [self._lexeme(name, keys) for name, keys in self._forms.items()]
        return sorted(found, key=lambda lexeme: -sum(form.frequency for form in lexeme.forms))

    def _lexeme(self, name: str, keys: list[str]) -> Lexeme:
        stable_key = next((key for key in keys if self._heads[key] == key), keys[0])
        keys = sorted(keys, key=lambda key: key != name)
        forms = [self._entries[key] for key in keys]
        senses = self._senses(name, keys)
        checked = [part for part in (TAG, GLOSS) if senses and all(part in sense.checked for sense in senses)]
        if name in self._edited.edits.headwords:
            checked.append(HEADWORD)
        return Lexeme(stable_key, forms[0].headword, forms, senses, tuple(checked))

    def _meanings(self, key: str) -> dict[str, str | None]:
        """Return a word's tags, each with any gloss that a person gave. One for no tag in particular is the first's."""
        entry = self._entries[key]
        given = self._edited.edits.glosses_in(key, self._edited.glossed.gloss_language)
        meanings: dict[str, str | None] = dict.fromkeys(entry.answer or entry.tags)
        for gloss in reversed(given):
            meanings[gloss.tag or next(iter(meanings), ANY)] = gloss.text
        return meanings or {ANY: None}

    def _senses(self, name: str, keys: Sequence[str]) -> list[Sense]:
        """Make a sense for each of a lexeme's usual or answered tags, and for each gloss that a person gave.

        The gloss of one form stands beside the guess for the others. That of the headword replaces it.
        """
        usual_tags = self._shares[self._ids[name]] if name in self._ids else {}
        members: dict[tuple[str, str | None], list[Entry]] = defaultdict(list)
        for key in keys:
            entry = self._entries[key]
            for tag, given in self._meanings(key).items():
                if given is not None or tag in entry.answer or tag in usual_tags:
                    members[tag, given].append(entry)
        if name == keys[0]:
            for tag, given in self._meanings(name).items():
                if given is not None:
                    members.pop((tag, None), None)
        return [self._sense(name, tag, given, forms) for (tag, given), forms in members.items()]

    def _sense(self, name: str, tag: str, given: str | None, forms: list[Entry]) -> Sense:
        spellings = [form.spelling for form in forms]
        checked = (TAG,) if all(tag in form.answer for form in forms) else ()
        if given is not None:
            return Sense(tag, [given] if given else [], spellings, (*checked, GLOSS), forms[0].example)
        if name not in self._ids or tag not in self._tagset:
            return Sense(tag, [], spellings, checked, None)
        sense = self._ids[name] * len(self._tagset) + self._tagset.index(tag)
        return Sense(tag, self._glosses.get(sense, []), spellings, checked, self._usage.example(sense))


def format_lexicon(lexicon: Lexicon, ending: str) -> bytes:
    """Return the content of a LIFT file, or of a sheet that can be corrected and handed back."""
    if ending == ".lift":
        return format_lift(lexicon)
    tag_columns = (TAG, "other tags", CHECKED, ANSWER) if lexicon.tags else ()
    header = [WORD, "count", *tag_columns, GLOSS, "reference", "example", "translation", HEADWORD]
    rows = []
    for entry in lexicon.entries:
        row: list[Cell] = [entry.word, entry.frequency]
        if lexicon.tags:
            tag = next(iter(entry.tags or entry.answer), "")
            others = {other: share for other, share in entry.tags.items() if other != tag}
            row += [tag, format_shares(others), format_checked(entry.checked), " ".join(entry.answer)]
        row += [", ".join(entry.glosses), *(entry.example or Example("", "", "")), entry.headword]
        rows.append([*row, row_code(lexicon.gloss_language, dict(zip(header, row, strict=True)))])
    return format_sheet(Sheet("lexicon", [*header, EXPORTED], rows, lexicon.tags), ending)

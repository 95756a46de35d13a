"""`bibletensor export RUN concordance`: a lexeme's forms in their verses, or every rendering of a term."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from jaxtyping import Bool
from torch import Tensor

from bibletensor.commands.edited_lexemes import EditedLexemes
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.interlinear import choose_verses, gloss_verses
from bibletensor.commands.messages import tell
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG, Concordance, GlossedVerse, GlossedWord, Occurrence
from bibletensor.corpus.text import offsets_of, run_sums
from bibletensor.errors import UserError
from bibletensor.formats.interlinear_page import format_concordance_page
from bibletensor.formats.sheets import Sheet, format_sheet

CONCORDANCE_ENDINGS = (".tsv", ".xlsx", ".csv", ".html")
_HEADER = (HEADWORD, "word", TAG, GLOSS, "reference", "example", "translation")


def build_concordance(inputs: GlossInputs, word: str, verses: str | None = None) -> Concordance:
    """Find a word of the language with the rest of its lexeme, or a word of the translation with its renderings."""
    edited, chosen = choose_verses(inputs, verses)
    glossed = edited.glossed
    word = word.strip()
    is_form = _tokens_of_lexeme(edited, word)
    is_rendering, has_term = _renderings(edited, word)
    if is_form.any() and (has_term.any() or is_rendering.any()):
        tell(f"'{word}' is a word of both {inputs.bible.name} and {inputs.gloss_bible.name}, so both are listed.")

    is_wanted = is_form | is_rendering
    is_found = run_sums(is_wanted.long(), glossed.words.offsets) > 0
    shown = chosen[(is_found | has_term)[chosen]]
    if not len(shown):
        where = f" in {verses}" if verses else ""
        raise UserError(
            f"Neither {inputs.bible.name} nor {inputs.gloss_bible.name} has '{word}'{where}. Give one word."
        )
    wanted = is_wanted[glossed.words.token_ids(shown)].split(glossed.words.lengths[shown].tolist())
    occurrences = [
        found
        for verse, marks in zip(gloss_verses(inputs, edited, shown), wanted, strict=True)
        for found in _occurrences(verse, marks.tolist())
    ]
    title = f"{inputs.bible.name}: {word}"
    return Concordance(title, glossed.language, glossed.gloss_language, _grouped(occurrences, edited))


def _tokens_of_lexeme(edited: EditedLexemes, word: str) -> Bool[Tensor, " token"]:
    """Mark the tokens of a word's lexeme. A form that the Bible lacks counts only if the translation lacks it too."""
    words = edited.glossed.words
    other = edited.glossed.other.bible
    key = edited.key(word)
    lexemes = list(map(edited.key, edited.headwords(words.words)))
    is_known = key in words.word_ids or key in lexemes
    if not is_known and other.tokeniser.key(word) in other.lower_case.word_ids:
        return torch.zeros_like(words.tokens, dtype=torch.bool)
    lexeme = key if key in lexemes else edited.key(edited.headwords([key])[0])
    return torch.tensor([each == lexeme for each in lexemes])[words.tokens]


def _renderings(edited: EditedLexemes, term: str) -> tuple[Bool[Tensor, " token"], Bool[Tensor, " verse"]]:
    """Mark the tokens that are glossed with any form of a term, and the verses whose translation has one."""
    glossed = edited.glossed
    bible = glossed.written.bible
    other = glossed.other.bible
    key = other.tokeniser.key(term)
    is_term = torch.zeros(len(other.lower_case.words), dtype=torch.bool)
    if key in other.lower_case.word_ids:
        is_term = glossed.other_heads == glossed.other_heads[other.lower_case.word_ids[key]]
    is_given = torch.tensor(
        [key in map(other.tokeniser.key, edited.alternatives(word)) for word in glossed.words.words]
    )
    is_rendering = glossed.token_glosses.is_linked & is_term[glossed.token_glosses.words]

    terms_before = offsets_of(is_term[other.lower_case.tokens].long())[other.text.offsets]
    starts = torch.searchsorted(other.ends, bible.references)
    ends = torch.searchsorted(other.references, bible.ends, right=True)
    return is_rendering | is_given[glossed.words.tokens], terms_before[ends] > terms_before[starts]


def _written(words: Sequence[GlossedWord]) -> str:
    return "".join([f"{word.form} " if word.space_after else word.form for word in words])


def _occurrences(verse: GlossedVerse, is_wanted: Sequence[bool]) -> list[Occurrence]:
    found = [
        Occurrence(
            word=word,
            reference=verse.reference,
            before=_written(verse.words[:place]),
            after=(" " * word.space_after + _written(verse.words[place + 1 :])).rstrip(),
            translation=verse.translation,
        )
        for place, word in enumerate(verse.words)
        if is_wanted[place]
    ]
    return found or [Occurrence(None, verse.reference, verse.text, "", verse.translation)]


def _grouped(occurrences: list[Occurrence], edited: EditedLexemes) -> list[Occurrence]:
    """Put the commonest headword first, and under it the commonest form. Verses with no word come last."""
    headwords = Counter(found.word.headword for found in occurrences if found.word)
    forms = Counter(edited.key(found.word.form) for found in occurrences if found.word)

    def rank(found: Occurrence) -> tuple[int, str, int, str]:
        if found.word is None:
            return 0, "", 0, ""
        form = edited.key(found.word.form)
        return -headwords[found.word.headword], found.word.headword, -forms[form], form

    return sorted(occurrences, key=rank)


def format_concordance(concordance: Concordance, ending: str) -> bytes | Iterable[str]:
    """Return the content of a file with one of `CONCORDANCE_ENDINGS`. A sheet has each word in brackets."""
    if ending == ".html":
        return format_concordance_page(concordance)
    rows = []
    for word, reference, before, after, translation in concordance.occurrences:
        analysis = [word.headword, word.form, word.tag or "", word.gloss] if word else [""] * 4
        rows.append([*analysis, reference, f"{before}[{word.form}]{after}" if word else before, translation])
    return format_sheet(Sheet("concordance", _HEADER, rows, {}), ending)

"""The work behind `evaluate`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bibletensor.corpus.tagsets import TAGSETS, UD, class_names, conversion
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.data.languages import is_code, matching_key
from bibletensor.data.streams import TextReader
from bibletensor.data.texts import read_text
from bibletensor.errors import UserError
from bibletensor.evaluation.dictionaries import score_dictionary
from bibletensor.evaluation.scores import Scores, score_model, untrained_sentences
from bibletensor.evaluation.segmentation import Segmentation, score_segmentation, written_characters
from bibletensor.formats.conllu import Sentence, is_conllu, read_conllu
from bibletensor.formats.dictionaries import LanguageTest, read_dictionary
from bibletensor.formats.labels import KnownTags, TagColumn
from bibletensor.formats.rows import is_workbook
from bibletensor.formats.tables import Report, print_problem
from bibletensor.formats.tagged import Sentences, as_sentences, as_tagged, conllu_labels, read_tagged
from bibletensor.runtime.files import describe, read_lines
from bibletensor.taggers.model import Model


def _gold_tagset(model: Model) -> tuple[str, ...]:
    """Return the model's tags or, for a model of nameless classes, the standard tagset of that size."""
    return next((tagset for tagset in TAGSETS.values() if model.tagset == class_names(tagset)), model.tagset)


def _as_gold(path: Path, sentences: Sentences, tagset: tuple[str, ...]) -> TaggedText:
    """Convert a file's tags to a model's. A user's own tagset may lack a few of them, which then count as errors."""
    known = conversion(tagset)
    converted = [[(word, tag and known.get(tag, tag)) for word, tag in sentence] for sentence in sentences]
    tags = _count_tags(converted)
    if not tags:
        raise UserError(f"{describe(path)} holds no tagged sentences. Give CoNLL-U or word<TAB>tag lines.")
    foreign = sorted(tags.keys() - known.values())
    is_mostly_foreign = 2 * sum(tags[tag] for tag in foreign) > tags.total()
    if foreign and (tagset in TAGSETS.values() or is_mostly_foreign):
        raise UserError(
            f"{describe(path)} has tags that the model lacks: {' '.join(foreign[:10])}. "
            f"Convert them to the model's: {' '.join(tagset)}."
        )
    return as_tagged(converted, (*tagset, *foreign))


def _read_written_sentences(path: Path, encoding: str | None) -> list[Sentence]:
    """Read CoNLL-U that says how its sentences were written."""
    lines = [] if is_workbook(path) else list(read_lines(path, encoding=encoding))
    is_readable = is_conllu(path, (line for _, line in lines))
    sentences = list(read_conllu(path, lines)) if is_readable else []
    if not any(sentence.shows_spacing for sentence in sentences):
        raise UserError(f"{describe(path)} has no raw text. Give CoNLL-U with '# text =' lines, or leave out --raw.")
    return sentences


def _raw_paragraphs(sentences: Sequence[Sentence]) -> list[str]:
    """Write sentences one after another, with a new paragraph only where the file marks one."""
    paragraphs: list[list[str]] = [[]]
    for sentence in sentences:
        if sentence.starts_paragraph:
            paragraphs.append([])
        tokens = sentence.tokens()
        text = "".join(f"{token.form} " if token.spaced else token.form for token in tokens)
        if sentence.text and written_characters(sentence.text) == written_characters(text):
            text = f"{sentence.text} " if tokens[-1].spaced else sentence.text
        paragraphs[-1].append(text)
    return ["".join(paragraph) for paragraph in paragraphs]


def _score_raw(model: Model, sentences: Sequence[Sentence], gold: TaggedText, on_upos: bool) -> Scores:
    predicted = list(TextReader(model.tokeniser, model.lexicon).paragraphs(_raw_paragraphs(sentences)))
    prediction = model.predict(Text.from_sentences(sentence.forms for sentence in predicted))
    tag_ids = prediction.upos if on_upos else prediction.tags
    gold_names = [*gold.tagset, None]  # The id of a gap is -1.
    return score_segmentation(
        gold=Segmentation.of(sentence.tokens() for sentence in sentences),
        predicted=Segmentation.of(sentence.tokens() for sentence in predicted),
        gold_tags=[gold_names[tag] for tag in gold.tags.tolist()],
        predicted_tags=[gold.tagset[tag] for tag in tag_ids.tolist()],
        also_12_tags=gold.tagset == UD,
    )


def evaluate(model: Model, gold: str | os.PathLike[str], raw: bool = False, encoding: str | None = None) -> Scores:
    """Score a model on the tokens of a tagged file, but not on sentences that it was taught.

    With `raw`, the model also splits and tags the sentences' text, and the F1 scores of that come first.
    """
    path = Path(gold)
    tagset = _gold_tagset(model)
    if raw and tagset != model.tagset:
        raise UserError("This model's classes have no names, so it has no score from raw text. Leave out --raw.")
    written = _read_written_sentences(path, encoding) if raw else []

    def read(tags: tuple[str, ...], column: TagColumn, report: Report) -> Sentences:
        expected = conversion(tags)
        if raw:
            return as_sentences([conllu_labels(path, written, KnownTags(expected, column))], expected)
        return read_tagged(path, expected=expected, column=column, encoding=encoding, report=report)

    tagged = read(tagset, TagColumn.XPOS_IF_FILLED if model.has_own_tags else TagColumn.FITTING, print_problem)
    on_upos = False
    if model.has_own_tags and not _has_own_tags(tagged, model):
        standard = read(model.upos_tagset, TagColumn.FITTING, lambda _: None)
        on_upos = _count_tags(standard).keys() <= conversion(model.upos_tagset).keys()
        if on_upos:
            tagged = standard
            tagset = model.upos_tagset

    kept = _untaught_sentences(model, path, tagged)
    gold_text = _as_gold(path, [tagged[index] for index in kept], tagset)
    scores = _score_raw(model, [written[index] for index in kept], gold_text, on_upos) if raw else {}
    scores |= score_model(model, gold_text, on_upos)
    if on_upos:
        scores["scored_column"] = "UPOS"
    if len(kept) < len(tagged):
        scores["left_out_sentences"] = len(tagged) - len(kept)
    return scores


def _count_tags(sentences: Sentences) -> Counter[str]:
    return Counter(tag for sentence in sentences for _, tag in sentence if tag)


def _has_own_tags(tagged: Sentences, model: Model) -> bool:
    """Say whether most of a text's tags are the model's, and not all of those are standard ones."""
    counts = _count_tags(tagged)
    shared = counts.keys() & set(model.tagset)
    return 2 * sum(counts[tag] for tag in shared) > counts.total() and not shared <= set(model.upos_tagset)


def _untaught_sentences(model: Model, path: Path, tagged: Sentences) -> list[int]:
    """List the sentences that are fair to score on, as the model has not been given their tags."""

    def words_of(sentences: Sentences) -> Text:
        return Text.from_sentences([word for word, _ in sentence] for sentence in sentences)

    looked_up = model.tokeniser.looked_up
    kept = untrained_sentences(looked_up(words_of(tagged)), [looked_up(words_of(model.labelled))])
    if tagged and not kept:
        raise UserError(
            f"{describe(path)}: the model was taught all {len(tagged):,} of its sentences, so their score would mean "
            "nothing. Score it on sentences that were not given to correct or as data.labelled."
        )
    return kept


def _language_test(name: str) -> LanguageTest | None:
    """Return a test for the codes that a dictionary may give a model's language, if its name tells the language."""
    code = name.partition("-")[0]
    if not is_code(code):
        return None
    from langcodes.data_dicts import MACROLANGUAGES

    key = matching_key(code)
    # Wiktionary lists some languages under their macrolanguage, such as Croatian under Serbo-Croatian.
    return lambda listed: matching_key(listed) == key or listed == MACROLANGUAGES.get(key)


def evaluate_dictionary(
    model: Model,
    dictionary: str | os.PathLike[str],
    text: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> Scores:
    """Compare a model's dictionary with another, and count a token of `text` right if that one lists its tag."""
    entries = read_dictionary(Path(dictionary), encoding, _language_test(model.language))
    if not entries:
        raise UserError(f"{dictionary} lists no words. Give word<TAB>tag lines or Wiktextract's JSON Lines.")
    return score_dictionary(model, entries, None if text is None else read_text(Path(text), model.tokeniser, encoding))

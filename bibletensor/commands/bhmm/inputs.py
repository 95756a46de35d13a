"""Reading and checking the files of a `bhmm` run."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch

from bibletensor.commands.bhmm.settings import FREQUENT_LEXICON, GOLD_LEXICON, LABELLED_LEXICON, BhmmSettings
from bibletensor.corpus.problems import describe_problem
from bibletensor.corpus.tagsets import MOST_TAGS
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.streams import TextReader
from bibletensor.data.texts import given_tags, learn_splitting, read_text
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import HeldOut, without_trained_sentences
from bibletensor.formats.conllu import Sentence
from bibletensor.formats.dictionaries import read_dictionary
from bibletensor.formats.labels import KnownTags, TagColumn
from bibletensor.formats.tagged import Sentences, as_tagged, read_tagged, respelled, usual_spellings
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.monitor import Monitor


@dataclass(frozen=True)
class Inputs:
    """What a run learns from, and what it tags.

    Attributes:
        sentences: The text to tag as CoNLL-U, with any columns that its file has.
        gold: The same text, with the tags to score by. Its tagset is the model's, then any that only the text has.
        left_out_sentences: How many of its sentences have lost their gold tags because they are trained on.
        labelled: The labelled sentences that are used.
        lexicon: The hard constraints.
        vocabulary: More words to induce suffixes from.
        tokeniser: It splits raw text as the labelled file does.
    """

    sentences: list[Sentence]
    gold: TaggedText
    left_out_sentences: int
    labelled: TaggedText
    lexicon: TagDictionary
    vocabulary: list[str]
    tokeniser: Tokeniser


def _tags(sentences: Sentences) -> set[str]:
    return {tag for sentence in sentences for _, tag in sentence if tag is not None}


def _tag_column(settings: BhmmSettings) -> TagColumn:
    return TagColumn.XPOS if settings.xpos else TagColumn.FITTING


def _read_labelled(path: Path, settings: BhmmSettings, monitor: Monitor) -> Sentences:
    as_written = read_tagged(path, expected=(), column=_tag_column(settings), encoding=settings.encoding)
    sentences = respelled(as_written, None)
    if changed := sorted(_tags(as_written) - _tags(sentences)):
        monitor.note(f"{path}: these are standard tags in another case, and are put in capitals: {' '.join(changed)}.")
    if not _tags(sentences):
        raise UserError(f"{path} has no tags. Give CoNLL-U, word<TAB>tag lines, word_TAG or word/TAG.")
    untagged = sum(tag is None for sentence in sentences for _, tag in sentence)
    if untagged:
        monitor.note(f"{path}: {untagged} words have no tag, and count as unlabelled.")
    return sentences


def _read_lexicon(path: Path, encoding: str | None, labelled_tags: Collection[str]) -> dict[str, set[str]]:
    """Read a lexicon, with its tags in the case that the labelled file gives them."""
    entries = read_dictionary(path, encoding)
    spellings = usual_spellings(set(chain.from_iterable(entries.values())), labelled_tags)
    return {word: {spellings[tag] for tag in tags} for word, tags in entries.items()}


def _gold(settings: BhmmSettings, read: Sequence[Sentence], known_tags: Collection[str]) -> Sentences:
    """Return the text's words, with any tags in the case that the other files give them."""
    path = settings.files()["text"]
    sentences = given_tags(path, read, KnownTags(column=_tag_column(settings)))
    if not any(sentences):
        raise UserError(f"{path} is empty. Give a file with some text.")
    if settings.lexicon == GOLD_LEXICON and not _tags(sentences):
        raise UserError(f"lexicon=1 is made from the tags of {path}, which has none. Choose lexicon=3.")
    return respelled(sentences, known_tags)


def _check_tagset(tagset: tuple[str, ...], files: Mapping[str, Path], monitor: Monitor) -> None:
    source = files.get("labelled") or files.get("lexicon") or files["text"]
    if not tagset:
        raise UserError(f"{source} is an empty lexicon. Give word<TAB>tag lines, or add labelled=FILE.")
    if len(tagset) > MOST_TAGS:
        raise UserError(f"{source} brings {len(tagset)} tags, over the limit of {MOST_TAGS}. Map them to coarser ones.")
    # Some tagsets do tell tags apart by case, so these cannot be merged unasked.
    spelling_counts = Counter(tag.casefold() for tag in tagset)
    alike = " ".join(tag for tag in tagset if spelling_counts[tag.casefold()] > 1)
    if alike:
        monitor.note(f"{source}: tags that differ only in case count as different tags: {alike}. Check their spelling.")


def _first_sentences(tagged: TaggedText, tokens: int | None) -> TaggedText:
    if tokens is not None:
        sentences = torch.arange(tagged.text.sentence_count, device=tagged.text.device)
        tagged = tagged.select(tagged.text.within(sentences, tokens))
    return replace(tagged, text=tagged.text.compact())


def _frequent_words(tagged: TaggedText, threshold: int) -> TagDictionary:
    dictionary = TagDictionary.from_tagged(tagged)
    is_rare = tagged.text.word_counts() < threshold
    return replace(dictionary, weights=dictionary.weights.masked_fill(is_rare[:, None], 0))


def _hold_out(gold: TaggedText, trained: Text) -> HeldOut:
    """Turn the tags of the sentences that are trained on into gaps. Those sentences are still to be tagged."""
    if (gold.tags == NO_TAG).all():
        return HeldOut(gold, left_out=0)
    # With the tokens' numbers in place of their tags, what is held out says which tokens to keep.
    numbered = replace(gold, tags=torch.arange(len(gold.tags), device=gold.text.device))
    held_out = without_trained_sentences(numbered, [trained])
    kept = held_out.gold.tags
    tags = torch.full_like(gold.tags, NO_TAG).index_copy_(0, kept, gold.tags[kept])
    return HeldOut(replace(gold, tags=tags), held_out.left_out)


def read_inputs(settings: BhmmSettings, device: torch.device, monitor: Monitor) -> Inputs:
    """Read every file of a run, and build its tagset and its lexicon."""
    files = settings.files()
    tokeniser = Tokeniser()
    training: Sentences = []
    if "labelled" in files:
        training = _read_labelled(files["labelled"], settings, monitor)
        tokeniser = learn_splitting(tokeniser, [files["labelled"]], settings.encoding)
    tags = _tags(training)
    entries = _read_lexicon(files["lexicon"], settings.encoding, tags) if "lexicon" in files else {}
    tags.update(*entries.values())
    reader = TextReader(
        tokeniser,
        encoding=settings.encoding,
        report=lambda problem: monitor.note(describe_problem(problem)),
        known=KnownTags(tags, _tag_column(settings)),
        expects_tags=settings.lexicon == GOLD_LEXICON,
    )
    sentences = list(chain.from_iterable(reader.batches(files["text"])))
    text = _gold(settings, sentences, tags)
    if settings.lexicon == GOLD_LEXICON:
        tags |= _tags(text)
    tagset = tuple(sorted(tags))
    _check_tagset(tagset, files, monitor)

    gold = as_tagged(text, (*tagset, *sorted(_tags(text) - tags))).to(device)
    whole_file = as_tagged(training, tagset).to(device)
    labelled = _first_sentences(whole_file, settings.labelled_tokens)
    if settings.lexicon == GOLD_LEXICON:
        lexicon = _frequent_words(gold, settings.threshold)
    elif settings.lexicon == FREQUENT_LEXICON:
        lexicon = _frequent_words(whole_file, settings.threshold)
    elif settings.lexicon == LABELLED_LEXICON and not settings.soft_lexicon:
        lexicon = TagDictionary.from_tagged(labelled)
    else:  # A soft lexicon 3 forbids nothing, and so has no entries.
        lexicon = TagDictionary.from_entries(entries, tagset, device)
    held_out = _hold_out(gold, whole_file.text if settings.lexicon == FREQUENT_LEXICON else labelled.text)

    vocabulary = list(whole_file.text.words)
    if "unlabelled" in files:
        vocabulary += read_text(files["unlabelled"], tokeniser, settings.encoding).words
    return Inputs(sentences, held_out.gold, held_out.left_out, labelled, lexicon, vocabulary, tokeniser)

"""A finished run's data as lines of text, for other tools. Links come from the cache, or are aligned again."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import torch

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.commands.glossing import count_translations
from bibletensor.commands.tag import tag_sentences
from bibletensor.commands.written_bible import read_written
from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.formats.conllu import new_sentence
from bibletensor.formats.tsv import tsv_line
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.model import Model


class LinkedPair(NamedTuple):
    """Two languages of a run."""

    run: StoredRun
    tensor: AlignmentTensor
    name: str
    other: str


def _spelled(keys: list[str], run: StoredRun, name: str, tokeniser: Tokeniser) -> list[str]:
    """Spell words as the lexicon does, so that the word lists join."""
    written = read_written(run.files(name), run.books, tokeniser, run.cache)
    spellings = dict(zip(written.bible.lower_case.words, written.lower_spellings, strict=True))
    return [spellings.get(key, key) for key in keys]


def tagged_bible(run: StoredRun, name: str, model: Model) -> Iterator[str]:
    """Write the tagged Bible as CoNLL-U, with a sentence for each verse, in the file's own numbering."""
    sentences = (
        new_sentence(
            format_reference(verse.reference, verse.spans).replace(" ", "_"),
            *model.tokeniser.spaced_tokens(unicodedata.normalize("NFC", verse.text)),
        )
        for verse in run.verses(name)
    )
    return tag_sentences(model, sentences)


def tag_dictionary(run: StoredRun, name: str, model: Model) -> Iterator[str]:
    """Write each lower-case word's projected tags, by falling weight. The Bible, if it is still there, spells them."""
    projected = model.dictionary
    words = list(map(model.tokeniser.key, projected.words))
    if all(path.exists() for path in run.files(name).files):
        words = _spelled(words, run, name, model.tokeniser)
    dictionary = TagDictionary.join([TagDictionary(words, projected.tagset, projected.weights)])
    totals = dictionary.weights.sum(dim=1)
    ranked = (dictionary.weights / totals[:, None]).sort(dim=1, descending=True, stable=True)
    shares = ranked.values.tolist()
    tags = ranked.indices.tolist()
    yield tsv_line(["word", "tag", "share"])
    for word in totals.argsort(descending=True, stable=True).tolist():
        if is_word(dictionary.words[word]):
            for tag, share in zip(tags[word], shares[word], strict=True):
                if share > 0:
                    yield tsv_line([dictionary.words[word], dictionary.tagset[tag], share])


def word_pairs(pair: LinkedPair) -> Iterator[str]:
    """Write the pairs of lower-case words that link both ways, the commonest first."""
    run, tensor, name, other = pair
    bible = tensor.bibles[name]
    other_bible = tensor.bibles[other]
    words = _spelled(bible.lower_case.words, run, name, bible.tokeniser)
    other_words = _spelled(other_bible.lower_case.words, run, other, other_bible.tokeniser)
    partners, _ = tensor.links(name, other, mutual=True)
    yield tsv_line([name, other, "links", "share"])
    for word, translations in count_translations(bible.lower_case, other_bible.lower_case, partners).items():
        for found in translations:
            yield tsv_line([words[word], other_words[found.partner], found.links, found.share])


def bitext(pair: LinkedPair) -> Iterator[str]:
    """Write each passage that both Bibles have as its reference, a tab and `source ||| target`."""
    bible = pair.tensor.bibles[pair.name]
    other_bible = pair.tensor.bibles[pair.other]
    passages, other_passages = bible.shared_passages(other_bible)
    verses = bible.text.sentence_ids()[passages.tokens]
    starts = bible.references[verses[passages.text.offsets[:-1]]].tolist()
    ends = bible.ends[verses[passages.text.offsets[1:] - 1]].tolist()
    sources = passages.text.strings(bible.text.tokens[passages.tokens], bible.text.words)
    targets = other_passages.text.strings(other_bible.text.tokens[other_passages.tokens], other_bible.text.words)
    for start, end, source, target in zip(starts, ends, sources, targets, strict=True):
        yield f"{format_reference(start, end - start + 1)}\t{' '.join(source)} ||| {' '.join(target)}\n"


def scored_links(pair: LinkedPair) -> Iterator[str]:
    """Write the links that are best both ways, each with the product of its two posteriors, a passage to a line."""
    _, tensor, name, other = pair
    passages, other_passages = tensor.bibles[name].shared_passages(tensor.bibles[other])
    partners, weights = tensor.links(name, other, mutual=True)
    is_linked = partners[passages.tokens] != NO_LINK
    tokens = passages.tokens[is_linked]
    positions = passages.text.positions()[is_linked]
    other_positions = other_passages.text.positions()[torch.searchsorted(other_passages.tokens, partners[tokens])]
    scores = weights[tokens] / FULL_WEIGHT
    links = list(map("{}-{}:{:.2f}".format, positions.tolist(), other_positions.tolist(), scores.tolist()))
    for start, end in pairwise(offsets_of(is_linked.long())[passages.text.offsets].tolist()):
        yield " ".join(links[start:end]) + "\n"

"""A finished run's data as lines of text, for other tools. Links come from the cache, or are aligned again."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import torch

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.commands.glossing import count_translations
from bibletensor.commands.tag import tag_sentences
from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.formats.conllu import new_sentence
from bibletensor.formats.tsv import tsv_line
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.model import Model


def export_bible(run: StoredRun, name: str, model: Model) -> Iterator[str]:
    """Write the tagged Bible as CoNLL-U, with a sentence for each verse, in the file's own numbering."""
    sentences = (
        new_sentence(
            format_reference(verse.reference, verse.spans).replace(" ", "_"),
            *model.tokeniser.spaced_tokens(unicodedata.normalize("NFC", verse.text)),
        )
        for verse in run.verses(name)
    )
    return tag_sentences(model, sentences)


def export_dictionary(model: Model) -> Iterator[str]:
    """Write each lower-case word's projected tags, by falling weight."""
    projected = model.dictionary
    lower_case = [word.lower() for word in projected.words]
    dictionary = TagDictionary.join([TagDictionary(lower_case, projected.tagset, projected.weights)])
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


def export_words(run: StoredRun, name: str, other: str) -> Iterator[str]:
    """Write the pairs of lower-case words that link both ways, the commonest first."""
    tensor = run.tensor(name, other)
    text = tensor.bibles[name].lower_case
    other_text = tensor.bibles[other].lower_case
    partners, _ = tensor.links(name, other, mutual=True)
    yield tsv_line([name, other, "links", "share"])
    for word, translations in count_translations(text, other_text, partners).items():
        for found in translations:
            yield tsv_line([text.words[word], other_text.words[found.partner], found.links, found.share])


def export_bitext(run: StoredRun, name: str, other: str) -> Iterator[str]:
    """Write each passage that both Bibles have as its reference, a tab and `source ||| target`."""
    bibles = run.tensor(name, other).bibles
    bible = bibles[name]
    other_bible = bibles[other]
    passages, other_passages = bible.shared_passages(other_bible)
    verses = bible.text.sentence_ids()[passages.tokens]
    starts = bible.references[verses[passages.text.offsets[:-1]]].tolist()
    ends = bible.ends[verses[passages.text.offsets[1:] - 1]].tolist()
    sources = passages.text.strings(bible.text.tokens[passages.tokens], bible.text.words)
    targets = other_passages.text.strings(other_bible.text.tokens[other_passages.tokens], other_bible.text.words)
    for start, end, source, target in zip(starts, ends, sources, targets, strict=True):
        yield f"{format_reference(start, end - start + 1)}\t{' '.join(source)} ||| {' '.join(target)}\n"


def export_links(run: StoredRun, name: str, other: str) -> Iterator[str]:
    """Write the links that are best both ways, each with the product of its two posteriors, a passage to a line."""
    tensor = run.tensor(name, other)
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

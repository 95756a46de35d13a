"""A finished run's data, for other tools. Links come from the cache, or are aligned again."""

import unicodedata
from collections.abc import Callable, Iterator
from itertools import pairwise

import torch

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.commands.tag import tag_sentences
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.formats.conllu import new_sentence
from bibletensor.formats.tsv import tsv_line
from bibletensor.pipeline.stored_run import StoredRun

LEAST_SHARE = 0.1  # of a word's links, for a translation to be listed


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token))


def export_bible(run: StoredRun, name: str) -> Iterator[str]:
    """CoNLL-U, a sentence per verse, in the file's own numbering."""
    model = run.model(name)
    verses = run.verses(name)
    sentences = (
        new_sentence(
            format_reference(place, spans).replace(" ", "_"),
            *model.tokeniser.spaced_tokens(unicodedata.normalize("NFC", text)),
        )
        for place, text, spans in verses
    )
    return tag_sentences(model, sentences)


def export_dictionary(run: StoredRun, name: str) -> Iterator[str]:
    """Each word's projected tags, by falling weight."""
    dictionary = run.model(name).dictionary
    totals = dictionary.weights.sum(1)
    shares, tags = (
        values.tolist() for values in (dictionary.weights / totals[:, None]).sort(dim=1, descending=True, stable=True)
    )
    yield tsv_line(["word", "tag", "share"])
    for word in totals.argsort(descending=True, stable=True).tolist():
        rows = zip(tags[word], shares[word], strict=True) if _is_word(dictionary.words[word]) else ()
        yield from (
            tsv_line([dictionary.words[word], dictionary.tagset[tag], f"{share:.3f}"])
            for tag, share in rows
            if share > 0
        )


def export_words(run: StoredRun, name: str, other: str) -> Iterator[str]:
    """Lower-case words that link both ways, the commonest first."""
    tensor = run.tensor(name, other)
    own, theirs = (tensor.bibles[language].lower_case for language in (name, other))
    partners, _ = tensor.links(name, other, mutual=True)
    keys = (own.tokens * len(theirs.words) + theirs.tokens[partners])[partners >= 0]
    keys, counts = keys.unique(return_counts=True)
    totals = own.tokens[partners >= 0].bincount()[keys // len(theirs.words)]
    yield tsv_line([name, other, "links", "share"])
    for total, word, count, partner in sorted(
        zip(
            *(values.tolist() for values in (-totals, keys // len(theirs.words), -counts, keys % len(theirs.words))),
            strict=True,
        )
    ):
        if count / total >= LEAST_SHARE and _is_word(own.words[word]) and _is_word(theirs.words[partner]):
            yield tsv_line([own.words[word], theirs.words[partner], -count, f"{count / total:.3f}"])


def export_bitext(run: StoredRun, name: str, other: str) -> Iterator[str]:
    bibles = run.tensor(name, other).bibles
    sides = bibles[name].shared_passages(bibles[other])
    verses = bibles[name].text.sentence_ids()[sides[0].tokens]
    first, last = (
        bibles[name].references[verses[sides[0].text.offsets[:-1]]],
        bibles[name].ends[verses[sides[0].text.offsets[1:] - 1]],
    )
    written = (
        side.text.strings(bibles[language].text.tokens[side.tokens], bibles[language].text.words)
        for side, language in zip(sides, (name, other), strict=True)
    )
    for start, end, left, right in zip(first.tolist(), last.tolist(), *written, strict=True):
        yield f"{format_reference(start, end - start + 1)}\t{' '.join(left)} ||| {' '.join(right)}\n"


def export_links(run: StoredRun, name: str, other: str) -> Iterator[str]:
    """The links that are best both ways, each with the product of its two posteriors."""
    tensor = run.tensor(name, other)
    own, theirs = tensor.bibles[name].shared_passages(tensor.bibles[other])
    partners, weights = (values[own.tokens] for values in tensor.links(name, other, mutual=True))
    linked = partners >= 0
    columns = (
        own.text.positions()[linked],
        theirs.text.positions()[torch.searchsorted(theirs.tokens, partners[linked])],
        weights[linked] / FULL_WEIGHT,
    )
    written = list(map("{}-{}:{:.2f}".format, *(column.tolist() for column in columns)))
    for start, end in pairwise(offsets_of(linked.long())[own.text.offsets].tolist()):
        yield " ".join(written[start:end]) + "\n"


EXPORTS: dict[str, Callable[..., Iterator[str]]] = {
    "bible": export_bible,
    "dictionary": export_dictionary,
    "words": export_words,
    "bitext": export_bitext,
    "links": export_links,
}

"""The texts that the command `align` writes."""

from collections.abc import Iterator
from math import isnan

import torch

from bibletensor.alignment.symmetrisation import symmetrise
from bibletensor.commands.align.aligner import Aligner
from bibletensor.commands.align.run import AlignedPart

LEAST_LISTED = 0.001  # The table leaves out a pair of words that is less probable in both directions.
TABLE_HEADER = "source\ttarget\tt(target|source)\tt(source|target)\n"
ROWS_AT_ONCE = 100_000


def link_lines(part: AlignedPart, mode: str, with_scores: bool) -> str:
    """Write a line of links for each sentence pair, as in `0-0 1-2`, or with their scores as in `0-0:0.981`."""
    source, target, alignment = part
    pairs = symmetrise(alignment, source, target, mode)
    links = pairs.named(source, target, "{}-{}".format)
    if with_scores:
        links = list(map("{}:{:.3f}".format, links, pairs.probabilities(alignment, source, target).tolist()))
    return "".join([" ".join(line) + "\n" for line in pairs.in_sentences(links, source)])


def score_lines(part: AlignedPart) -> str:
    """Write each sentence pair's log likelihood per token in both directions, or an empty line if it has none."""
    scores = part.alignment.verse_scores.T.tolist()
    return "".join("\n" if isnan(forward) else f"{forward:.4f}\t{reverse:.4f}\n" for forward, reverse in scores)


def table_lines(aligner: Aligner) -> Iterator[str]:
    """Write the translation table. Each source word's rows come together, the likeliest translation first."""
    words, probabilities = aligner.trained.translations(aligner.settings)
    source_words, target_words = (vocabulary.words for vocabulary in aligner.trained.vocabularies)
    rows = (torch.maximum(*probabilities) >= LEAST_LISTED).nonzero().squeeze(1)
    rows = rows[probabilities.forward[rows].argsort(descending=True, stable=True)]
    rows = rows[words.source[rows].argsort(stable=True)]
    yield TABLE_HEADER
    for some_rows in rows.split(ROWS_AT_ONCE):
        columns = (column[some_rows].tolist() for column in (*words, *probabilities))
        for source, target, forward, reverse in zip(*columns, strict=True):
            yield f"{source_words[source]}\t{target_words[target]}\t{forward:.4g}\t{reverse:.4g}\n"

"""The texts that the command `align` writes."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from math import isnan
from pathlib import Path
from tempfile import TemporaryFile

import torch

from bibletensor.alignment.symmetrisation import symmetrise
from bibletensor.commands.align.aligner import Aligner, link_mode
from bibletensor.commands.align.options import AlignOptions
from bibletensor.commands.align.parts import AlignedPart, PartAligner
from bibletensor.evaluation.alignment import Link, describe_error, read_gold_links
from bibletensor.formats.outputs import require_free, write_file
from bibletensor.formats.sentence_pairs import Part
from bibletensor.formats.tsv import protect

LEAST_LISTED = 0.001  # The table leaves out a pair of words that is less probable in both directions.
TABLE_HEADER = "source\ttarget\tt(target|source)\tt(source|target)\n"
ROWS_AT_ONCE = 100_000
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,8}")


def write_results(options: AlignOptions, run: PartAligner, read: Iterable[Part]) -> str | None:
    """Align the parts, and write the links and the other files. Describe their error rate, if there are gold links."""
    mode = link_mode(options.links or (run.aligner.links if run.aligner else None), run.settings)
    gold = read_gold_links(options.gold) if options.gold else []
    found: list[list[Link]] = []  # These are the links of the lines that have gold links.
    keep_model = bool(options.save or options.table)
    parts = run.apply(read, quiet=options.reads_a_pipe) if options.load else run.train(read, keep_model)

    def link_texts() -> Iterator[str]:
        for number, part in enumerate(parts):
            if number == 0 and options.save and run.aligner:
                run.aligner.save(options.save)  # A reader such as `head` may end the command at the first link.
            if len(found) < len(gold):
                source, target, alignment = part
                links = symmetrise(alignment, source, target, mode).by_sentence(source, target)
                found.extend(links[: len(gold) - len(found)])
            for name, spool in spools.items():
                spool.write(score_lines(part) if name == "scores" else link_lines(part, name, options.link_scores))
            yield link_lines(part, mode, options.link_scores)
            sys.stdout.flush()  # The other end of a pipe may wait for these links before it sends more.

    with ExitStack() as stack:
        # These wait on disk until all is done, so that each file is written whole or not at all.
        spools = {name: stack.enter_context(TemporaryFile("w+", encoding="utf-8")) for name in options.line_files}
        _write(options.out, link_texts(), options.overwrite)
        for name, spool in spools.items():
            spool.seek(0)
            _write(options.line_files[name], spool, options.overwrite)
    if options.table and run.aligner:
        _write(options.table, table_lines(run.aligner), options.overwrite)
    return describe_error(found, gold, options.gold) if options.gold else None


def _write(path: Path | None, texts: Iterable[str], overwrite: bool) -> None:
    require_free(path, overwrite)
    if path is None:
        sys.stdout.writelines(texts)
    else:
        write_file(path, texts)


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


def _cell(word: str) -> str:
    """Keep a word as text in a spreadsheet. A short whole number looks the same there either way."""
    return word if _PLAIN_INTEGER.fullmatch(word) else protect(word)


def table_lines(aligner: Aligner) -> Iterator[str]:
    """Write the translation table. Each source word's rows come together, the likeliest translation first."""
    words, probabilities = aligner.trained.translations(aligner.settings)
    source_words, target_words = (list(map(_cell, vocabulary.words)) for vocabulary in aligner.trained.vocabularies)
    rows = (torch.maximum(*probabilities) >= LEAST_LISTED).nonzero().squeeze(1)
    rows = rows[probabilities.forward[rows].argsort(descending=True, stable=True)]
    rows = rows[words.source[rows].argsort(stable=True)]
    yield TABLE_HEADER
    for some_rows in rows.split(ROWS_AT_ONCE):
        columns = (column[some_rows].tolist() for column in (*words, *probabilities))
        for source, target, forward, reverse in zip(*columns, strict=True):
            yield f"{source_words[source]}\t{target_words[target]}\t{forward:.4g}\t{reverse:.4g}\n"

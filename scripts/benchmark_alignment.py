"""The aligners' error and speed, beside eflomal and systran-align, as the tables of docs/results/speed.md.

A peer that is not installed leaves its cells empty. Peak memory needs Linux.
"""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from timing import arguments, print_markdown, read_bible, timed

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.corpus.text import Text
from bibletensor.evaluation.alignment import GoldLinks, alignment_error, read_gold_links
from bibletensor.formats.bitext import read_bitext

REPEATS = 3
TIMED_LANGUAGES = ("deu", "eus")  # Each is aligned with English.
PROCESS_SET = "helfi-heb-fin"
LONG_LINES = (1000, 2000, 4000)
MILLION = 1_000_000
RARE_COUNT = 5  # In each copy of a text, the words that are seen less often are spelled anew.

# Each peer runs as a process of its own. eflomal also prints how long it took from sentences in memory.
EFLOMAL = """
import sys, time, eflomal
sides = zip(*(line.lower().split("|||") for line in open(sys.argv[1], encoding="utf-8")))
sources, targets = ([sentence.strip() for sentence in side] for side in sides)
start = time.perf_counter()
eflomal.Aligner().align(sources, targets, links_filename_fwd=sys.argv[2], links_filename_rev=sys.argv[3])
print(time.perf_counter() - start)
"""
SYSTRAN_ALIGN = """
import sys, systran_align
systran_align.generate_alignment_probabilities(
    *sys.argv[1:], iterations=5, favor_diagonal=True, optimize_tension=True, variational_bayes=True
)
"""
# A child's peak memory starts at its parent's, so the command is measured from a small process.
PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class GoldSet(NamedTuple):
    """A bitext whose first sentence pairs have gold links."""

    name: str
    source: Text
    target: Text
    links: list[GoldLinks]


class PeerRun(NamedTuple):
    """What eflomal did on a gold set."""

    seconds: float
    process_seconds: float
    least_error: float


def compared(ours: float, theirs: float | None) -> list[str]:
    """Return the cells for our time, the peer's, and their ratio."""
    return [f"{ours:.2f} s", *([f"{theirs:.2f} s", f"{theirs / ours:.1f}"] if theirs else ["", ""])]


def python(*words: object) -> str:
    """Run Python as a process, and return what it printed."""
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, text=True).stdout


def write_bitext(path: Path, pairs: Iterable[tuple[list[str], list[str]]]) -> Path:
    """Write `source ||| target` lines."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in pairs)
    return path


def sentence_pairs(source: Text, target: Text) -> list[tuple[list[str], list[str]]]:
    """List the words of both sides."""
    return list(zip(source.sentences(), target.sentences(), strict=True))


def with_english(data: Path, language: str) -> tuple[Text, Text]:
    """Return the passages that a Bible shares with the English one."""
    english, other = read_bible(data, "eng").shared_passages(read_bible(data, language))
    return english.text, other.text


def align_command(path: Path, device: torch.device, *options: str) -> list[object]:
    """Return Python's arguments for aligning a file."""
    out = path.with_suffix(".links")
    return ["-m", "bibletensor", "align", path, "--out", out, "--overwrite", "--device", device, *options]


def run_eflomal(gold: GoldSet, scratch: Path) -> PeerRun:
    """Its error is the least of its two directions, their intersection and their union."""
    path = write_bitext(scratch / "bitext.txt", sentence_pairs(gold.source, gold.target))
    process = timed(lambda: python("-c", EFLOMAL, path, scratch / "forward", scratch / "reverse"))
    forward, reverse = ([line.sure for line in read_gold_links(scratch / name)] for name in ("forward", "reverse"))
    joined = [list(map(join, forward, reverse)) for join in (set.intersection, set.union)]
    least_error = min(alignment_error(links, gold.links) for links in (forward, reverse, *joined))
    return PeerRun(float(process.result), process.seconds, least_error)


def systran_seconds(path: Path) -> float | None:
    """Train both directions as `fast_align -d -o -v` does."""
    if find_spec("systran_align") is None:
        return None
    return timed(
        lambda: python("-c", SYSTRAN_ALIGN, path, path.with_name("forward"), path.with_name("reverse"))
    ).seconds


def error_table(golds: Sequence[GoldSet], device: torch.device) -> None:
    """Print our error rates, for each model and some ways of joining its directions."""
    rows = [["alignment error rate", *(gold.name for gold in golds)]]
    modes = {"hmm": ("grow-posterior", "posterior"), "ibm2": ("intersect", "grow-diag-final-and")}
    for model, settings in (("hmm", bibletensor.HmmSettings()), ("ibm2", bibletensor.Ibm2Settings())):
        cells: dict[str, list[str]] = {mode: [] for mode in modes[model]}
        for gold in golds:
            aligner = bibletensor.Aligner.train(gold.source, gold.target, settings, str(device))
            scored = torch.arange(len(gold.links))
            for mode, errors in cells.items():
                links = aligner.align(gold.source.select(scored), gold.target.select(scored), mode)
                errors.append(f"{alignment_error(links, gold.links):.1f}")
        rows += [[f"`--model {model} --links {mode}`", *errors] for mode, errors in cells.items()]
    print_markdown(rows[0], rows[1:])


def peer_tables(golds: Sequence[GoldSet], device: torch.device, scratch: Path) -> None:
    """Time the default aligner beside eflomal from tokens in memory, and then both models as whole processes."""
    rows = [["from tokens in memory", "bibletensor", "eflomal", "ratio", "error", "eflomal's least error"]]
    processes = [[f"whole process, on {PROCESS_SET}", "bibletensor", "peer", "ratio"]]
    for gold in golds:
        ours = timed(lambda gold=gold: bibletensor.align(gold.source, gold.target, device=str(device)), REPEATS)
        peer = run_eflomal(gold, scratch) if find_spec("eflomal") else None
        errors = [f"{alignment_error(ours.result, gold.links):.1f}", f"{peer.least_error:.1f}" if peer else ""]
        rows.append([gold.name, *compared(ours.seconds, peer and peer.seconds), *errors])
        if gold.name == PROCESS_SET:
            path = write_bitext(scratch / "bitext.txt", sentence_pairs(gold.source, gold.target))
            hmm = timed(lambda path=path: python(*align_command(path, device)), REPEATS).seconds
            ibm2 = timed(lambda path=path: python(*align_command(path, device, "--model", "ibm2")), REPEATS).seconds
            processes.append(["`align`, beside eflomal", *compared(hmm, peer and peer.process_seconds)])
            processes.append(["`align --model ibm2`, beside systran-align", *compared(ibm2, systran_seconds(path))])
    print_markdown(rows[0], rows[1:])
    print_markdown(processes[0], processes[1:])


def ibm2_table(data: Path, device: torch.device, scratch: Path) -> None:
    """Time IBM-2 in both directions on two Bibles. Both tools start from the same file."""
    rows = [["pair", "cells", "bibletensor", "systran-align", "ratio"]]
    for language in TIMED_LANGUAGES:
        source, target = with_english(data, language)
        path = write_bitext(scratch / "bitext.txt", sentence_pairs(source, target))

        def align(path: Path = path) -> None:
            sources, targets = read_bitext(path)
            align_texts(sources.to(device), targets.to(device), bibletensor.Ibm2Settings())

        cells = f"{int((source.lengths * target.lengths).sum()) / 1e6:.1f} million"
        rows.append([f"eng–{language}", cells, *compared(timed(align, REPEATS).seconds, systran_seconds(path))])
    print_markdown(rows[0], rows[1:])


def long_line_table(gold: GoldSet, device: torch.device) -> None:
    """Time the default aligner on a single line, made of the first tokens of each side."""
    seconds = []
    for length in LONG_LINES:
        sides = [[[text.words[word] for word in text.tokens[:length].tolist()]] for text in (gold.source, gold.target)]
        seconds.append(timed(lambda sides=sides: bibletensor.align(*sides, device=str(device))).seconds)
    header = ["tokens a side", *map("{:,}".format, LONG_LINES)]
    print_markdown(header, [["one line", *map("{:.1f} s".format, seconds)]])


def copies(source: Text, target: Text) -> Iterable[tuple[list[str], list[str]]]:
    """Repeat a bitext without end. Each copy has rare words of its own, so that the vocabulary goes on growing."""
    for number in count(ord("一")):
        yield from sentence_pairs(
            with_rare_words_marked(source, chr(number)), with_rare_words_marked(target, chr(number))
        )


def with_rare_words_marked(text: Text, mark: str) -> Text:
    """Put a mark before each rare word."""
    words = zip(text.words, text.word_counts().tolist(), strict=True)
    return replace(text, words=[mark + word if seen < RARE_COUNT else word for word, seen in words])


def million_table(data: Path, device: torch.device, scratch: Path, pairs: int = MILLION, *options: str) -> None:
    """Align copies of the English and German Bibles as one process, and give its time and its peak memory."""
    path = write_bitext(scratch / "million.txt", islice(copies(*with_english(data, "deu")), pairs))
    run = timed(lambda: python("-c", PEAK_KILOBYTES, sys.executable, *align_command(path, device, *options)))
    cells = [f"{pairs:,}", f"{path.stat().st_size / 1e6:.0f} MB", f"{run.seconds:.0f} s"]
    print_markdown(["pairs", "file", "time", "peak memory"], [[*cells, f"{int(run.result) * 1024 / 1e9:.1f} GB"]])


def main() -> None:
    """Run the sections that the arguments choose."""
    options = arguments(__doc__, "error", "peers", "ibm2", "long", "million")
    golds = [
        GoldSet(path.parent.name, *read_bitext(path.with_name("bitext.txt.gz")), read_gold_links(path))
        for path in sorted(options.data.glob("alignments/*/gold.txt"))
    ]
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "error" in options.only:
            error_table(golds, options.device)
        if "peers" in options.only:
            peer_tables(golds, options.device, scratch)
        if "ibm2" in options.only:
            ibm2_table(options.data, options.device, scratch)
        if "long" in options.only:
            long_line_table(golds[0], options.device)
        if "million" in options.only:
            million_table(options.data, options.device, scratch)


if __name__ == "__main__":
    main()

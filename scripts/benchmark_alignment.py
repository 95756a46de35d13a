"""Alignment speed beside systran-align and eflomal, and error on the gold sets. A missing peer is left out."""

from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from timing import arguments, read_bible, timed

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.corpus.text import Text
from bibletensor.evaluation.alignment import GoldLinks, alignment_error, read_gold_links
from bibletensor.formats.bitext import read_bitext

TIMED_LANGUAGES = ("deu", "eus")  # Each is aligned with English.
IBM2_TURNS = 5
HMM_REPEATS = 3
SCORED_MODES = ("forward", "reverse", "intersect", "grow-diag-final-and")


class GoldSet(NamedTuple):
    """A bitext whose first sentence pairs have gold links."""

    name: str
    source: Text
    target: Text
    links: list[GoldLinks]


def read_gold_set(folder: Path) -> GoldSet:
    """Read a folder that holds bitext.txt.gz and gold.txt."""
    source, target = read_bitext(folder / "bitext.txt.gz")
    return GoldSet(folder.name, source, target, read_gold_links(folder / "gold.txt"))


def write_bitext(path: Path, source: Text, target: Text) -> None:
    """Write `source ||| target` lines."""
    with path.open("w", encoding="utf-8") as file:
        for source_words, target_words in zip(source.sentences(), target.sentences(), strict=True):
            print(*source_words, "|||", *target_words, file=file)


def run_systran_align(bitext: Path, iterations: int, scratch: Path) -> None:
    """Train both directions as `fast_align -d -o -v` does."""
    from systran_align import generate_alignment_probabilities

    generate_alignment_probabilities(
        str(bitext),
        str(scratch / "forward"),
        str(scratch / "reverse"),
        iterations=iterations,
        favor_diagonal=True,
        optimize_tension=True,
        variational_bayes=True,
    )


def time_ibm2(data: Path, language: str, device: torch.device, scratch: Path) -> None:
    """Time IBM-2 in both directions on two whole Bibles. Both tools start from the same file."""
    english, other = read_bible(data, "eng").shared_passages(read_bible(data, language))
    path = scratch / "bitext.txt"
    write_bitext(path, english.text, other.text)
    settings = bibletensor.Ibm2Settings()
    has_peer = find_spec("systran_align") is not None

    def align(source: Text, target: Text) -> None:
        align_texts(source.to(device), target.to(device), settings)

    # The tools take turns, since a shared machine's speed drifts.
    from_file = []
    from_ids = []
    peer = []
    for _ in range(IBM2_TURNS):
        from_file.append(timed(lambda: align(*read_bitext(path))).seconds)
        from_ids.append(timed(lambda: align(english.text, other.text)).seconds)
        if has_peer:
            peer.append(timed(lambda: run_systran_align(path, settings.iterations, scratch)).seconds)

    cells = int((english.text.lengths * other.text.lengths).sum())
    seconds = median(from_file)
    print(f"eng-{language}, {cells / 1e6:.1f} M cells: IBM-2 {seconds:.2f} s ({median(from_ids):.2f} s from token ids)")
    if has_peer:
        ratios = ", ".join(f"{theirs / ours:.1f}" for theirs, ours in zip(peer, from_file, strict=True))
        print(f"  systran-align {median(peer):.2f} s: {median(peer) / seconds:.1f} times as long (by turn: {ratios})")


def score_ibm2(gold: GoldSet, device: torch.device) -> None:
    """Print IBM-2's alignment error for several ways of joining its two directions."""
    aligner = bibletensor.Aligner.train(gold.source, gold.target, bibletensor.Ibm2Settings(), str(device))
    sources = gold.source.sentences()[: len(gold.links)]
    targets = gold.target.sentences()[: len(gold.links)]
    errors = {mode: alignment_error(aligner.align(sources, targets, mode), gold.links) for mode in SCORED_MODES}
    print(f"{gold.name}: IBM-2", ", ".join(f"{mode} {error:.1f}" for mode, error in errors.items()))


def compare_hmm(gold: GoldSet, device: torch.device, scratch: Path) -> None:
    """Time and score the HMM and eflomal, each with its default settings, from tokens in memory to links."""
    ours = timed(lambda: bibletensor.align(gold.source, gold.target, device=str(device)), HMM_REPEATS)
    print(f"{gold.name}: HMM {ours.seconds:.2f} s, error {alignment_error(ours.result, gold.links):.1f}")
    if find_spec("eflomal") is None:
        return
    from eflomal import Aligner

    sources = [" ".join(words).lower() for words in gold.source.sentences()]
    targets = [" ".join(words).lower() for words in gold.target.sentences()]
    forward_path = scratch / "forward"
    reverse_path = scratch / "reverse"

    def run_eflomal() -> None:
        Aligner().align(sources, targets, links_filename_fwd=str(forward_path), links_filename_rev=str(reverse_path))

    seconds = timed(run_eflomal).seconds
    forward = [line.sure for line in read_gold_links(forward_path)]
    reverse = [line.sure for line in read_gold_links(reverse_path)]
    intersection = list(map(set.intersection, forward, reverse))
    least_error = min(alignment_error(links, gold.links) for links in (forward, reverse, intersection))
    print(f"  eflomal {seconds:.1f} s, least error {least_error:.1f}: {seconds / ours.seconds:.1f} times as long")


def main() -> None:
    """Run the sections that the arguments choose."""
    options = arguments(__doc__, "ibm2", "error", "hmm")
    gold_folders = sorted(path.parent for path in options.data.glob("alignments/*/gold.txt"))
    with TemporaryDirectory() as scratch:
        if "ibm2" in options.only:
            for language in TIMED_LANGUAGES:
                time_ibm2(options.data, language, options.device, Path(scratch))
        if "error" in options.only:
            for folder in gold_folders:
                score_ibm2(read_gold_set(folder), options.device)
        if "hmm" in options.only:
            for folder in gold_folders:
                compare_hmm(read_gold_set(folder), options.device, Path(scratch))


if __name__ == "__main__":
    main()

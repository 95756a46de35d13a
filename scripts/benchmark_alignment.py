"""Alignment speed beside systran-align and eflomal, and error on the gold sets. A missing peer is left out."""

from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from timing import arguments, read_bible, timed

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.evaluation.alignment import alignment_error, read_gold_links
from bibletensor.formats.bitext import read_bitext

MODES = ("forward", "reverse", "intersect", "grow-diag-final-and")


def ibm2(data: Path, other: str, device: torch.device, folder: Path) -> None:
    """Five passes in both directions. Both tools start from the same file."""
    source, target = (passages.text for passages in read_bible(data, "eng").shared_passages(read_bible(data, other)))
    path, settings = folder / "bitext.txt", bibletensor.Ibm2Settings()
    pairs = zip(source.sentences(), target.sentences(), strict=True)
    path.write_text("".join(f"{' '.join(left)} ||| {' '.join(right)}\n" for left, right in pairs), encoding="utf-8")

    def from_file() -> None:
        align_texts(*(side.to(device) for side in read_bitext(path)), settings)

    def peer() -> None:
        from systran_align import generate_alignment_probabilities

        files = [str(name) for name in (path, folder / "forward", folder / "reverse")]
        flags = {"favor_diagonal": True, "optimize_tension": True, "variational_bayes": True}
        generate_alignment_probabilities(*files, iterations=5, **flags)

    tools = [from_file, lambda: align_texts(source.to(device), target.to(device), settings)]
    tools += [peer] * bool(find_spec("systran_align"))
    turns = [[timed(tool)[0] for tool in tools] for _ in range(5)]  # in turn, as a shared machine's speed drifts
    ours, from_ids, *theirs = map(median, zip(*turns, strict=True))
    cells = int((source.lengths * target.lengths).sum())
    print(f"eng-{other}, {cells / 1e6:.1f} M cells: IBM-2 {ours:.2f} s ({from_ids:.2f} s from token ids)")
    if theirs:
        ratios = ", ".join(f"{turn[2] / turn[0]:.1f}" for turn in turns)
        print(f"  systran-align {theirs[0]:.2f} s: {theirs[0] / ours:.1f} times as long (by turn: {ratios})")


def hmm(gold_set: Path, device: torch.device, folder: Path) -> None:
    """Both tools with their default settings, from tokens in memory to links."""
    bitext, gold = read_bitext(gold_set / "bitext.txt.gz"), read_gold_links(gold_set / "gold.txt")
    ours, links = timed(lambda: bibletensor.align(*bitext, device=str(device)), 3)
    print(f"{gold_set.name}: HMM {ours:.2f} s, error {alignment_error(links, gold):.1f}")
    if find_spec("eflomal"):
        from eflomal import Aligner

        sides = [[" ".join(sentence).lower() for sentence in side.sentences()] for side in bitext]
        files = {f"links_filename_{name}": str(folder / name) for name in ("fwd", "rev")}
        theirs, _ = timed(lambda: Aligner().align(*sides, **files))
        forward, reverse = ([line.sure for line in read_gold_links(Path(file))] for file in files.values())
        best = min(
            alignment_error(found, gold) for found in (forward, reverse, list(map(set.intersection, forward, reverse)))
        )
        print(f"  eflomal {theirs:.1f} s, least error {best:.1f}: {theirs / ours:.1f} times as long")


def ibm2_error(gold_set: Path, device: torch.device) -> None:
    bitext, gold = read_bitext(gold_set / "bitext.txt.gz"), read_gold_links(gold_set / "gold.txt")
    aligner = bibletensor.Aligner.train(*bitext, bibletensor.Ibm2Settings(), str(device))
    scored = [side.sentences()[: len(gold)] for side in bitext]
    print(
        f"{gold_set.name}: IBM-2",
        ", ".join(f"{mode} {alignment_error(aligner.align(*scored, mode), gold):.1f}" for mode in MODES),
    )


if __name__ == "__main__":
    options = arguments(__doc__, "ibm2", "error", "hmm")
    gold_sets = sorted(path.parent for path in options.data.glob("alignments/*/gold.txt"))
    with TemporaryDirectory() as scratch:
        for language in ("deu", "eus") if "ibm2" in options.only else ():
            ibm2(options.data, language, options.device, Path(scratch))
        for gold_set in gold_sets if "error" in options.only else ():
            ibm2_error(gold_set, options.device)
        for gold_set in gold_sets if "hmm" in options.only else ():
            hmm(gold_set, options.device, Path(scratch))

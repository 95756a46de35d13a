"""Alignment speed beside systran-align, and alignment error on the gold sets. A missing peer is left out."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from timing import arguments, read_bible, timed

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.corpus.text import Text
from bibletensor.evaluation.alignment import alignment_error, read_gold_links
from bibletensor.formats.bitext import read_bitext

MODES = ("forward", "reverse", "intersect", "grow-diag-final-and")


def speed(data: Path, other: str, device: torch.device, folder: Path) -> None:
    """Five passes in both directions. Both tools start from the same file."""
    source, target = (passages.text for passages in read_bible(data, "eng").shared_passages(read_bible(data, other)))
    path, settings = folder / "bitext.txt", bibletensor.Ibm2Settings()
    pairs = zip(source.sentences(), target.sentences(), strict=True)
    path.write_text("".join(f"{' '.join(left)} ||| {' '.join(right)}\n" for left, right in pairs), encoding="utf-8")

    def from_file() -> None:
        align_texts(*(Text.from_sentences(side).to(device) for side in read_bitext(path)), settings)

    ours, _ = timed(from_file, 5)
    from_ids, _ = timed(lambda: align_texts(source.to(device), target.to(device), settings), 5)
    cells = int((source.lengths * target.lengths).sum())
    print(f"eng-{other}, {cells / 1e6:.1f} M cells: IBM-2 {ours:.2f} s ({from_ids:.2f} s from token ids)")
    if find_spec("systran_align"):
        from systran_align import generate_alignment_probabilities

        files = [str(name) for name in (path, folder / "forward", folder / "reverse")]
        flags = {"favor_diagonal": True, "optimize_tension": True, "variational_bayes": True}
        theirs, _ = timed(lambda: generate_alignment_probabilities(*files, iterations=5, **flags))
        print(f"  systran-align {theirs:.2f} s: {theirs / ours:.1f} times as long")


def error(folder: Path, device: torch.device) -> None:
    bitext, gold = read_bitext(folder / "bitext.txt.gz"), read_gold_links(folder / "gold.txt")
    rates = [alignment_error(bibletensor.align(*bitext, mode, device=str(device)), gold) for mode in MODES]
    print(folder.name, ", ".join(f"{mode} {rate:.1f}" for mode, rate in zip(MODES, rates, strict=True)))


if __name__ == "__main__":
    options = arguments(__doc__, "speed", "error")
    with TemporaryDirectory() as scratch:
        for language in ("deu", "eus") if "speed" in options.only else ():
            speed(options.data, language, options.device, Path(scratch))
    for path in sorted(options.data.glob("alignments/*/gold.txt")) if "error" in options.only else ():
        error(path.parent, options.device)

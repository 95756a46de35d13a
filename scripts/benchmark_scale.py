"""The hot paths against memory bandwidth and as a GPU gets them, growth with the verses, and a stand-in large run."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import NamedTuple

import benchmark_hundred
import torch
from benchmark_sampler import bengali_files, blocked, prepare
from counting import as_on_a_gpu, count_operations
from timing import arguments, peak_growth, print_markdown, read_bible, timed

import bibletensor
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.pairs import LINK_BYTES, align_bibles
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.tagsets import UD
from bibletensor.formats.treebanks import read_treebank
from bibletensor.projection.voters import OneHot
from bibletensor.projection.voting import count_votes
from bibletensor.runtime.devices import is_wide
from bibletensor.taggers.supervision import Supervision

SAMPLED = ("eng", "deu", "eus", "wol")  # These are two whole Bibles and two New Testaments.
PAPER_ALIGNER = bibletensor.TrainSettings.paper().aligner
REPEATS = 5
GPU_BATCH_PAIRS = 16
STAND_IN_SOURCES = 17

# The least that each step must move, in bytes for an item.
INDEX_BYTES = 4  # It writes a cell's index.
EM_BYTES = 4 + 8 + 16  # It reads a cell's index and its probabilities, and updates its counts.
VOTE_BYTES = LINK_BYTES + 1 + 8  # It reads a link and a tag, and updates a count.
VITERBI_BYTES = 8 + 4 * len(UD) + 8  # It reads a token and its emissions, and writes a tag.


class Step(NamedTuple):
    """Some work that goes through a number of items."""

    work: Callable[[], object]
    items: int
    item_bytes: int


def voting_step(bibles: dict[str, Bible], english_tags: torch.Tensor) -> Step:
    """Return the English votes for the German tokens, from packed links, as the paper's recipe counts them."""
    (pair,) = align_bibles([(bibles["deu"], bibles["eng"])], bibletensor.Ibm2Settings())
    tensor = AlignmentTensor(bibles, lambda *_: pair)
    ballots = {"eng": OneHot(english_tags.char(), len(UD))}
    settings = bibletensor.TrainSettings.paper().projection
    work = partial(count_votes, tensor, "deu", ballots, settings, by_word=False)
    return Step(work, len(pair.first.weights), VOTE_BYTES)


def other_steps(data: Path, bibles: dict[str, Bible], device: torch.device) -> dict[str, Step]:
    """Return the hot paths that are not alignment."""
    english = bibles["eng"].text
    treebank = read_treebank([data / "treebanks/eng-train.conllu.gz"], UD).to(device)
    tagger = bibletensor.TntSettings().train(Supervision.from_gold(treebank))
    task = prepare(bibletensor.BhmmSettings(**bengali_files(data), labelled_tokens=5000), device, copies=10)
    sweeps = blocked(task)
    sweep_bytes = 2 * 4 * (task.sampler.tag_count + 1) ** 2  # It writes and reads a token's forward probabilities.
    return {
        "voting, links": voting_step(bibles, tagger.tag(english)),
        "TnT's Viterbi, tokens": Step(lambda: tagger.tag(english), len(english.tokens), VITERBI_BYTES),
        "Gibbs sweep, tokens": Step(lambda: next(sweeps), task.start.tags.numel(), sweep_bytes),
    }


def hot_paths(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print each hot path's speed, and its share of the bandwidth of a plain copy."""
    source, target = torch.ones(2, 1 << 27, device=device)
    bandwidth = 2 * source.nbytes / timed(lambda: target.copy_(source), REPEATS).seconds
    print(f"A copy moves {bandwidth / 1e9:.0f} GB/s")

    rows = []

    def report(name: str, seconds: float, items: int, item_bytes: int) -> None:
        share = items * item_bytes / seconds / bandwidth
        rows.append([name, f"{items / seconds / 1e6:.1f}", item_bytes, f"{share:.1%}"])

    pairs = GPU_BATCH_PAIRS if is_wide(device) else 1
    english, german = (passages.text for passages in bibles["eng"].shared_passages(bibles["deu"]))
    cells = pairs * int((english.lengths * german.lengths).sum())
    index = partial(index_cells, [english] * pairs, [german] * pairs)
    indexing = timed(index, REPEATS).seconds
    aligning = timed(lambda: train_ibm2(index(), PAPER_ALIGNER), REPEATS).seconds
    report("index building, cells", indexing, cells, INDEX_BYTES)
    report("EM pass in both directions, cells", (aligning - indexing) / PAPER_ALIGNER.iterations, cells, EM_BYTES)
    for name, step in other_steps(data, bibles, device).items():
        report(name, timed(step.work, REPEATS).seconds, step.items, step.item_bytes)
    print_markdown(["path", "millions a second", "bytes for each", "share of the bandwidth"], rows)


def operations(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print the launches, host reads and bytes of each hot path that is not alignment, under a GPU's batching."""
    with as_on_a_gpu():
        steps = other_steps(data, bibles, device)
    rows = []
    for name, step in steps.items():
        counts = count_operations(step.work)
        gigabytes = f"{counts.bytes_moved / 1e9:.2f}"
        rows.append([f"{name} ({step.items:,})", f"{counts.launches:,}", counts.host_reads, gigabytes])
    print_markdown(["work", "launches", "host reads", "GB moved"], rows)


def write_bible(path: Path, bible: Bible, verses: Iterable[int]) -> None:
    """Write some verses of a Bible as lines of a reference and its tokens."""
    references = bible.references.tolist()
    sentences = bible.text.sentences()
    lines = (f"{format_reference(references[verse])}\t{' '.join(sentences[verse])}\n" for verse in verses)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8")


def default_run(data: Path, folder: Path, device: torch.device) -> Callable[[], object]:
    """Read the Bibles in `folder` into the cache, and return the default recipe on them, from token ids."""
    files = bibletensor.DataSettings(str(folder / "bibles"), str(data / "treebanks"))
    settings = bibletensor.TrainSettings(data=files, device=str(device), cache=str(folder / "cache"))
    bibletensor.alignment_tensor(settings)
    run = replace(settings, out=str(folder / "run"), languages=["fra"], sources=["eng", "deu"])
    return lambda: bibletensor.train(run, quiet=True)


def growth(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    """Print the time and memory of a run on a tenth of the verses, and on all of them."""
    whole = {name: bibles.get(name) or read_bible(data, name) for name in ("eng", "deu", "fra")}
    for thinning in (10, 1):
        with TemporaryDirectory() as scratch:
            for name, bible in whole.items():
                chapter_plus_verse = bible.references // 1000 + bible.references
                verses = (chapter_plus_verse % thinning == 0).nonzero().flatten().tolist()
                write_bible(Path(scratch, "bibles", f"{name}.txt"), bible, verses)
            seconds, megabytes = peak_growth(default_run, data, Path(scratch), device)
        print(f"{len(verses):,} verses of 3 Bibles: the run takes {seconds:.1f} s and {megabytes:.0f} MB more")


def hundred(data: Path, bibles: dict[str, Bible], device: torch.device, languages: int = 100) -> None:
    """Time a stand-in for the 100 languages, for a machine that has only a part of the data.

    It has copies of four Bibles, each without another verse, under ISO 639's private codes. The first 17 are sources.
    """
    names = ["q" + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=2), languages)]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "treebanks").mkdir()
        for number, (name, original) in enumerate(zip(names, cycle(bibles))):
            verses = [verse for verse in range(len(bibles[original].references)) if verse != number]
            write_bible(folder / "bibles" / f"{name}.txt", bibles[original], verses)
            for treebank in data.glob(f"treebanks/{original}-*"):
                shutil.copyfile(treebank, folder / "treebanks" / treebank.name.replace(original, name))
        settings = bibletensor.TrainSettings(
            data=bibletensor.DataSettings(str(folder / "bibles"), str(folder / "treebanks")),
            languages=names,
            sources=names[:STAND_IN_SOURCES],
            device=str(device),
            cache=str(folder / "cache"),
            out=str(folder / "run"),
        )
        benchmark_hundred.run(settings)


SECTIONS = {"paths": hot_paths, "operations": operations, "growth": growth, "hundred": hundred}

if __name__ == "__main__":
    options = arguments(__doc__, *SECTIONS)
    sampled = {name: read_bible(options.data, name).to(options.device) for name in SAMPLED}
    for section in options.only:
        if section == "hundred" and not is_wide(options.device) and len(options.only) > 1:
            print("On a CPU, 100 languages take a long time. Ask for them with: --only hundred")
        else:
            SECTIONS[section](options.data, sampled, options.device)

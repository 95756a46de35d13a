"""The hot paths against memory bandwidth, what a GPU is asked to do, growth with the verses, and 100 languages."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, count, islice, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import torch
from benchmark_sampler import bengali, blocked, prepare
from counting import as_on_a_gpu, count_operations
from timing import arguments, peak_growth, read_bible, timed

import bibletensor
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.pairs import align_bibles
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.tagsets import UD
from bibletensor.formats.treebanks import read_treebank
from bibletensor.projection.voting import add_votes, ballots, count_votes
from bibletensor.runtime.devices import is_wide
from bibletensor.runtime.records import encode
from bibletensor.taggers.classic.tnt import Tnt
from bibletensor.taggers.supervision import Supervision

SAMPLED = ("eng", "deu", "eus", "wol")  # two whole Bibles and two New Testaments


def english_tagger(data: Path, device: torch.device) -> Tnt:
    treebank = read_treebank([data / "treebanks/eng-train.conllu.gz"], UD).to(device)
    return bibletensor.TntSettings().train(Supervision.from_gold(treebank))


def other_steps(
    data: Path, bibles: dict[str, Bible], device: torch.device
) -> dict[str, tuple[Callable[[], object], int, int]]:
    """Each with its number of items, and the bytes that an item must move."""
    english, tagger = bibles["eng"].text, english_tagger(data, device)
    (pair,) = align_bibles([(bibles["deu"], bibles["eng"])], bibletensor.Ibm2Settings())
    tensor, tags = AlignmentTensor(bibles, lambda *_: pair), tagger.tag(english).char()
    votes = torch.zeros(len(bibles["deu"].text.tokens), len(UD), dtype=torch.int32, device=device)
    rows = ballots(torch.nn.functional.pad(tags, (0, tensor.token_count - len(tags))), len(UD))
    sampler, state, _ = prepare(bengali(data), device, 10)
    sweeps, links = blocked(sampler, state), len(pair.first.weights)
    return {
        "voting, links": (lambda: add_votes(votes, tensor.shared_links("deu", "eng"), tags, True), links, 2 + 1 + 8),
        "voting by the CSR product, links": (lambda: count_votes(tensor.matrix("deu", ["eng"]), rows, True), links, 11),
        "TnT's Viterbi, tokens": (lambda: tagger.tag(english), len(english.tokens), 8 + 4 * len(UD) + 8),
        "Gibbs sweep, tokens": (lambda: next(sweeps), state.tags.numel(), 2 * 4 * (sampler.tag_count + 1) ** 2),
    }


def hot_paths(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    source, target = torch.ones(2, 1 << 27, device=device)
    bandwidth = 2 * source.nbytes / timed(lambda: target.copy_(source), 7)[0]
    print(f"A copy moves {bandwidth / 1e9:.0f} GB/s")

    def report(name: str, seconds: float, items: int, item_bytes: int) -> None:
        share = items * item_bytes / seconds / bandwidth
        print(f"  {name}: {items / seconds / 1e6:.1f} M a second; at {item_bytes} bytes each, {share:.1%} of that")

    members = 16 if is_wide(device) else 1
    sides = [[passages.text] * members for passages in bibles["eng"].shared_passages(bibles["deu"])]
    cells, settings = (
        members * int((sides[0][0].lengths * sides[1][0].lengths).sum()),
        bibletensor.Ibm2Settings(learn_tension=False),
    )
    indexing = timed(lambda: index_cells(*sides).device, 5)[0]
    aligning = timed(lambda: train_ibm2(index_cells(*sides), settings)[0], 5)[0]
    report("index building, cells", indexing, cells, 4)
    report("EM pass in both directions, cells", (aligning - indexing) / settings.iterations, cells, 4 + 8 + 16)
    for name, (work, items, item_bytes) in other_steps(data, bibles, device).items():
        report(name, timed(work, 5)[0], items, item_bytes)


def operations(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    def report(name: str, work: Callable[[], object], members: int = 1) -> None:
        counts = {what: total / members for what, total in count_operations(work).items()}
        launches, reads, moved = counts["launches"], counts.get("host reads", 0), counts["bytes"] / 1e9
        print(f"  {name}: {launches:,.0f} launches, {reads:,.0f} host reads, {moved:.2f} GB")

    print("Counts, for each pair of", ", ".join(bibles))
    pairs = list(combinations(bibles.values(), 2))
    for settings, copies in product((bibletensor.Ibm2Settings(learn_tension=False), bibletensor.HmmSettings()), (1, 3)):
        report(
            f"{type(settings).__name__}, {copies * len(pairs)} to a batch",
            lambda batch=pairs * copies, settings=settings: [
                encode(value=pair) for pair in align_bibles(batch, settings)
            ],
            copies * len(pairs),
        )
    with as_on_a_gpu():
        steps = other_steps(data, bibles, device)
    for name, (work, items, _) in steps.items():
        if "CSR" not in name:
            report(f"{name} ({items:,})", work)


def write_bible(path: Path, bible: Bible, verses: range | list[int]) -> None:
    references, sentences = bible.references.tolist(), bible.text.sentences()
    lines = (f"{format_reference(references[verse])}\t{' '.join(sentences[verse])}\n" for verse in verses)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8")


def paper_run(data: Path, folder: Path, device: torch.device) -> Callable[[], object]:
    """From token ids: the Bibles in `folder` are read beforehand."""
    files = bibletensor.DataSettings(str(folder / "bibles"), str(data / "treebanks"))
    settings = bibletensor.TrainSettings.paper(data=files, device=str(device), cache=str(folder / "cache"))
    bibletensor.alignment_tensor(settings)
    return lambda: bibletensor.train(replace(settings, out=str(folder / "run"), sources=["eng", "deu"]))


def growth(data: Path, bibles: dict[str, Bible], device: torch.device) -> None:
    whole = {name: bibles.get(name) or read_bible(data, name) for name in ("eng", "deu", "fra", "spa")}
    for step in (10, 1):
        with TemporaryDirectory() as scratch:
            for name, bible in whole.items():
                verses = ((bible.references // 1000 + bible.references) % step == 0).nonzero().flatten().tolist()
                write_bible(Path(scratch, "bibles", f"{name}.txt"), bible, verses)
            seconds, megabytes = peak_growth(paper_run, data, Path(scratch), device)
        print(f"{len(verses):,} verses of 4 Bibles: recipe=paper takes {seconds:.1f} s and {megabytes:.0f} MB more")


def hundred(data: Path, bibles: dict[str, Bible], device: torch.device, languages: int = 100) -> None:
    """A stand-in for 100 Bibles: copies of four, each without another verse, under ISO 639's private codes."""
    private = ("q" + "".join(letters) for letters in product(ascii_lowercase, repeat=2))
    with TemporaryDirectory() as scratch:
        for number, name in zip(count(), [*bibles, *islice(private, languages - len(bibles))]):
            bible = bibles[SAMPLED[number % len(SAMPLED)]]
            verses = [verse for verse in range(len(bible.references)) if verse != number]
            write_bible(Path(scratch, "bibles", f"{name}.txt"), bible, verses)
        seconds, _ = timed(paper_run(data, Path(scratch), device))
    print(f"{languages} languages, copies of four, 2 sources: recipe=paper takes {seconds:.0f} s from token ids")


SECTIONS = {"paths": hot_paths, "operations": operations, "growth": growth, "hundred": hundred}

if __name__ == "__main__":
    options = arguments(__doc__, *SECTIONS)
    sampled = {name: read_bible(options.data, name).to(options.device) for name in SAMPLED}
    for section in options.only:
        if section == "hundred" and not is_wide(options.device) and len(options.only) > 1:
            print("On a CPU, 100 languages take most of an hour. Ask for them with: --only hundred")
        else:
            SECTIONS[section](options.data, sampled, options.device)

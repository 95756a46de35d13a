"""Set the blocked Gibbs sampler beside a compiled pointwise collapsed one (pointwise.c; needs `cc`), on Bengali.

The section `stray` shows what two wrong labels do to the poster's baseline.
"""

import ctypes
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from jaxtyping import Int
from timing import arguments, peak_growth
from torch import Tensor

from bibletensor import BhmmSettings
from bibletensor.commands.bhmm.inputs import read_inputs
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.bayesian.inference import Inference
from bibletensor.taggers.bayesian.sampler import Sampler, State, Tags
from bibletensor.taggers.protocol import no_log

GOAL = 79  # The samplers race to this accuracy, in percent.
RACE_SECONDS = 5
MIXING_SWEEPS = (20, 41)  # Changes of tag are counted over this range of sweeps.
STRAY_WORDS = (",", "৷")  # The training text tags each of these marks as a verb once.
DRIFT_SWEEPS = 40  # The commas are counted after every so many sweeps.
DRIFT_STEPS = 9


class Task(NamedTuple):
    """A sampler, the state that it starts from, and the text with its right tags."""

    sampler: Sampler
    start: State
    gold: TaggedText


def bengali_files(data: Path) -> dict[str, str]:
    """Name the files of the Bengali benchmark, as settings."""
    return {
        "text": str(data / "bengali/ben-test.tsv.gz"),
        "labelled": str(data / "bengali/ben-train.tsv.gz"),
        "unlabelled": str(data / "bibles/ben.txt.gz"),
    }


def prepare(settings: BhmmSettings, device: torch.device, copies: int = 1) -> Task:
    """Build the sampler for some copies of the text."""
    inputs = read_inputs(settings, device, Monitor())
    text = Text.join([inputs.gold.text] * copies)
    generator = torch.Generator(device).manual_seed(settings.seed)
    inference = Inference(settings, text, inputs.labelled, inputs.lexicon, inputs.vocabulary, generator)
    return Task(inference.sampler, inference.start().state, inputs.gold)


def blocked(task: Task) -> Iterator[Tags]:
    """Yield the tags after each sweep of the product's sampler."""
    state = task.start
    generator = torch.Generator(state.tags.device).manual_seed(1)
    while True:
        state = replace(state, tags=task.sampler.step_tags(state, task.sampler.count(state.tags), 1, generator))
        yield state.tags


def compile_pointwise() -> Callable[..., None]:
    """Compile pointwise.c, and return its function for one sweep."""
    source = Path(__file__).with_name("pointwise.c")
    with TemporaryDirectory() as folder:
        library = f"{folder}/sweep.so"
        subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library).sweep


def pointwise(task: Task) -> Iterator[Tags]:
    """Yield the starting tags, and then those after each pointwise sweep of one chain of the same model."""
    sweep = compile_pointwise()
    sampler = task.sampler
    start = task.start
    text = sampler.text.to(torch.device("cpu"))
    # The C code takes one long sequence, with two boundaries before each sentence and one after it.
    places = torch.arange(len(text.tokens)) + 3 * text.sentence_ids() + 2
    length = int(places[-1]) + 2
    tags = torch.full((length,), sampler.tag_count).index_copy_(0, places, start.tags[0].cpu())
    symbols = torch.full((length,), -1).index_copy_(0, places, text.tokens)
    counts = sampler.count(start.tags)
    emissions = (sampler.base * start.beta[0]).put_(sampler.entry_places, counts.emissions[0], accumulate=True).cpu()
    trigrams = (counts.trigrams[0] + start.alpha[0]).cpu()
    tables = [(sampler.base > 0).cpu(), emissions, emissions.sum(0), trigrams, trigrams.sum(-1)]
    yield start.tags[:1]  # This lets the caller start the clock after compiling.
    while True:
        uniforms = 1 - torch.rand(length, dtype=torch.float64)
        pointers = [ctypes.c_void_p(values.data_ptr()) for values in (tags, symbols, uniforms, *tables)]
        sweep(ctypes.c_int64(length), ctypes.c_int64(sampler.tag_count), *pointers)
        yield tags[places][None].to(start.tags.device)


def accuracy(tags: Int[Tensor, "token"], gold: TaggedText) -> float:
    """Score the tokens that have a gold tag, in percent."""
    return 100 * float((tags == gold.tags)[gold.tags != NO_TAG].double().mean())


def race(name: str, samples: Iterator[Tags], gold: TaggedText) -> None:
    """Sample for a fixed time. The accuracy is that of the marginals over all the samples so far."""
    tallies = next(samples).new_zeros(len(gold.tags), len(gold.tagset))
    seconds = 0.0
    tokens = 0
    reached = None
    while seconds < RACE_SECONDS:
        start = time.perf_counter()
        tags = next(samples)
        int(tags[0, 0])  # This waits for the device.
        seconds += time.perf_counter() - start
        tokens += tags.numel()
        tallies.scatter_add_(1, tags.T, torch.ones_like(tags.T))
        if reached is None and accuracy(tallies.argmax(1), gold) >= GOAL:
            reached = f"in {seconds:.2f} s"
    print(
        f"  {name}: {tokens / seconds / 1e6:.2f} M tokens a second, {GOAL}% {reached or 'not reached'}, "
        f"{accuracy(tallies.argmax(1), gold):.1f}% after {RACE_SECONDS} s"
    )


def mixing(name: str, samples: Iterator[Tags], tokens: Int[Tensor, "singleton"]) -> None:
    """Print how often these tokens change their tag."""
    tags = torch.stack(list(islice(samples, *MIXING_SWEEPS)))[..., tokens]
    print(f"  {name}: {100 * (tags[1:] != tags[:-1]).double().mean():.1f}% change their tag in a sweep")


def ten_sweeps(settings: BhmmSettings, device: torch.device, copies: int) -> Callable[[], object]:
    """Prepare ten sweeps for `peak_growth` to measure."""
    task = prepare(settings, device, copies)
    return lambda: list(map(len, islice(blocked(task), 10)))


def stray_tags(settings: BhmmSettings, device: torch.device) -> None:
    """Run the model with lexicon entries that do and do not allow the two marks to be verbs."""
    inputs = read_inputs(settings, device, Monitor())
    lexicon = inputs.lexicon
    marks = [lexicon.word_ids[word] for word in STRAY_WORDS]
    for may_be_verbs in (False, True):
        lexicon.weights[marks, lexicon.tagset.index("VM")] = float(may_be_verbs)
        generator = torch.Generator(device).manual_seed(settings.seed)
        inference = Inference(settings, inputs.gold.text, inputs.labelled, lexicon, inputs.vocabulary, generator)
        tags = inference.decode(inference.advance(inference.start(), settings.sweeps, no_log))
        print(f"  {settings.labelled_tokens} labelled tokens, verbs={may_be_verbs}: {accuracy(tags, inputs.gold):.1f}%")


def comma_drift(settings: BhmmSettings, device: torch.device) -> None:
    """Count the commas that are tagged as verbs, in a random chain and in one that starts with the marks right."""
    settings = replace(settings, chains=2, sweeps=DRIFT_STEPS * DRIFT_SWEEPS)
    inputs = read_inputs(settings, device, Monitor())
    text = inputs.gold.text
    generator = torch.Generator(device).manual_seed(settings.seed)
    inference = Inference(settings, text, inputs.labelled, inputs.lexicon, inputs.vocabulary, generator)
    progress = inference.start()
    for word in STRAY_WORDS:
        progress.state.tags[1, text.tokens == text.word_ids[word]] = inference.tagset.index("SYM")
    is_comma = text.tokens == text.word_ids[","]
    while progress.sweep < settings.sweeps:
        progress = inference.advance(progress, DRIFT_SWEEPS, no_log)
        verbs = (progress.state.tags[:, is_comma] == inference.tagset.index("VM")).sum(1)
        print(f"  sweep {progress.sweep}: {verbs.tolist()} of {int(is_comma.sum())} commas are verbs")


def main() -> None:
    """Run the sections that the command line asks for."""
    options = arguments(__doc__, "speed", "mixing", "scaling", "stray")
    files = bengali_files(options.data)
    default = BhmmSettings(**files, labelled_tokens=5000)
    if "speed" in options.only:
        print("The default model, with 5,000 labelled tokens")
        task = prepare(default, options.device)
        race("blocked", blocked(task), task.gold)
        race("pointwise", pointwise(task), task.gold)
    if "mixing" in options.only:
        print("Unlisted words that occur once, under a hard lexicon with beta = 0.01")
        hard = replace(default, soft_lexicon=False, suffixes=False, beta=0.01, chains=1)
        task = prepare(hard, options.device)
        explicit = prepare(replace(hard, collapse_singletons=False), options.device)
        singletons = task.sampler.singleton_tokens
        mixing("pointwise", pointwise(task), singletons)
        mixing("blocked", blocked(task), singletons)
        mixing("blocked, collapse_singletons=false", blocked(explicit), singletons)
    if "scaling" in options.only:
        for copies in (1, 10):
            cost = peak_growth(ten_sweeps, default, options.device, copies)
            print(f"{copies} times the text: ten sweeps take {cost.seconds:.2f} s and {cost.megabytes:.0f} MB more")
    if "stray" in options.only:
        print("The poster's baseline, by whether the comma and the danda may be verbs")
        for tokens in (40_000, 50_000):
            stray_tags(BhmmSettings.paper(**files, labelled_tokens=tokens), options.device)
        comma_drift(BhmmSettings.paper(**files, labelled_tokens=50_000), options.device)


if __name__ == "__main__":
    main()

"""The blocked Gibbs sampler on Bengali, beside a compiled pointwise collapsed one (pointwise.c; needs `cc`)."""

import ctypes
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from timing import arguments, peak_growth
from torch import Tensor

from bibletensor import BhmmSettings
from bibletensor.commands.bhmm import read_inputs
from bibletensor.corpus.text import Text
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.bayesian.inference import Inference
from bibletensor.taggers.bayesian.sampler import Sampler, State

Samples = Iterator[Tensor]  # [chain, token] after each sweep


def bengali(data: Path) -> BhmmSettings:
    files = {
        "text": "bengali/ben-test.tsv.gz",
        "labelled": "bengali/ben-train.tsv.gz",
        "unlabelled": "bibles/ben.txt.gz",
    }
    return BhmmSettings(**{key: str(data / name) for key, name in files.items()}, labelled_tokens=5000)


def prepare(settings: BhmmSettings, device: torch.device, copies: int = 1) -> tuple[Sampler, State, Tensor]:
    _, gold, labelled, lexicon, vocabulary = read_inputs(settings, device, Monitor())
    generator = torch.Generator(device).manual_seed(1)
    inference = Inference(settings, Text.join([gold.text] * copies), labelled, lexicon, vocabulary, generator)
    return inference.sampler, inference.start().state, gold.tags


def blocked(sampler: Sampler, state: State) -> Samples:
    generator = torch.Generator(state.tags.device).manual_seed(1)
    while True:
        state = replace(state, tags=sampler.step_tags(state, sampler.count(state.tags), 1, generator))
        yield state.tags


def pointwise(sampler: Sampler, state: State) -> Samples:
    """One chain of the same model, from the same start."""
    with TemporaryDirectory() as folder:
        source = Path(__file__).with_name("pointwise.c")
        subprocess.run(
            ["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", f"{folder}/sweep.so"], check=True
        )
        sweep = ctypes.CDLL(f"{folder}/sweep.so").sweep
    text, counts, tags = sampler.text.to(torch.device("cpu")), sampler.count(state.tags), sampler.tag_count
    places = torch.arange(len(text.tokens)) + 3 * text.sentence_ids() + 2
    length = int(places[-1]) + 2
    states = torch.full((length,), tags).index_copy_(0, places, state.tags[0].cpu())
    symbols = torch.full((length,), -1).index_copy_(0, places, text.tokens)
    emissions = (sampler.base * state.beta[0]).put_(sampler.entry_places, counts.emissions[0], accumulate=True).cpu()
    trigrams = (counts.trigrams[0] + state.alpha[0]).cpu()
    tables = (sampler.base > 0).cpu(), emissions, emissions.sum(0), trigrams, trigrams.sum(-1)
    yield state.tags[:1]  # lets the caller start the clock after compiling
    while True:
        uniforms = 1 - torch.rand(length, dtype=torch.float64)
        pointers = (ctypes.c_void_p(values.data_ptr()) for values in (states, symbols, uniforms, *tables))
        sweep(ctypes.c_int64(length), ctypes.c_int64(tags), *pointers)
        yield states[places][None].to(state.tags.device)


def race(name: str, samples: Samples, gold: Tensor, goal: float, seconds: float = 5) -> None:
    """Accuracy is that of the marginals over all the samples so far."""
    tallies, spent, tokens, reached = next(samples).new_zeros(len(gold), 64), 0.0, 0, "not reached"
    while spent < seconds:
        start = time.perf_counter()
        tags = next(samples)
        int(tags[0, 0])  # waits for the device
        spent, tokens = spent + time.perf_counter() - start, tokens + tags.numel()
        tallies.scatter_add_(1, tags.T, torch.ones_like(tags.T))
        if reached == "not reached" and 100 * (tallies.argmax(1) == gold).double().mean() >= goal:
            reached = f"in {spent:.2f} s"
    accuracy = 100 * (tallies.argmax(1) == gold).double().mean()
    print(
        f"  {name}: {tokens / spent / 1e6:.2f} M tokens a second, {goal}% {reached}, {accuracy:.1f}% after {seconds} s"
    )


def mixing(name: str, samples: Samples, rare: Tensor) -> None:
    tags = torch.stack(list(islice(samples, 20, 41)))[..., rare]
    print(f"  {name}: {100 * (tags[1:] != tags[:-1]).double().mean():.1f}% change their tag in a sweep")


def ten_sweeps(settings: BhmmSettings, device: torch.device, copies: int) -> Callable[[], object]:
    sampler, state, _ = prepare(settings, device, copies)
    return lambda: list(map(len, islice(blocked(sampler, state), 10)))


if __name__ == "__main__":
    options = arguments(__doc__, "speed", "mixing", "scaling")
    default = bengali(options.data)
    if "speed" in options.only:
        print("The default model, with 5,000 labelled tokens")
        sampler, state, gold = prepare(default, options.device)
        for method in (blocked, pointwise):
            race(method.__name__, method(sampler, state), gold, 79)
    if "mixing" in options.only:
        print("Unlisted words that occur once, under a hard lexicon with beta = 0.01")
        hard = replace(default, soft_lexicon=False, suffixes=False, beta=0.01, chains=1)
        sampler, state, _ = prepare(hard, options.device)
        mixing("pointwise", pointwise(sampler, state), sampler.singleton_tokens)
        mixing("blocked", blocked(sampler, state), sampler.singleton_tokens)
        explicit = prepare(replace(hard, collapse_singletons=False), options.device)[:2]
        mixing("blocked, collapse_singletons=false", blocked(*explicit), sampler.singleton_tokens)
    for copies in (1, 10) if "scaling" in options.only else ():
        seconds, megabytes = peak_growth(ten_sweeps, default, options.device, copies)
        print(f"{copies} times the text: ten sweeps take {seconds:.2f} s and {megabytes:.0f} MB more")

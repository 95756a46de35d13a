"""Take each part out of the default tagger in turn, pretrain the network again, and print the table of accuracies.

    python scripts/ablate.py DATA RUN ...

DATA has the folders bibles/ and treebanks/. Each RUN is a finished run of the default tagger, whose languages' tables
are used as they are. Those that have a dev file and are not training languages are scored.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import torch
from training_languages import argument_parser, open_training_set

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText
from bibletensor.evaluation.scores import score_model
from bibletensor.features import extraction
from bibletensor.features.hashing import HashTable
from bibletensor.features.names import ATTACHMENT
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.run_folder import model_path
from bibletensor.pipeline.sources import supervised_name
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voters import OneHot, Source, word_reliability
from bibletensor.projection.voting import Votes, count_votes
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import TrainingLanguage
from bibletensor.taggers.stacked import augmentation, inputs, network, pretraining, self_training
from bibletensor.taggers.stacked.learner import with_self_training
from bibletensor.taggers.stacked.self_training import Blend
from bibletensor.taggers.stacked.tagger import Stacked

DEV_TOKENS = 8000
SEEDS = (1, 2, 3)  # The whole tagger is trained with each of these, to show the noise.


class Ablation(NamedTuple):
    """A part to take out."""

    features: Sequence[str] = ()  # These are set to 0.
    constants: Sequence[tuple[object, str, float]] = ()  # Each is a module, a constant of it, and its new value.
    change: Callable[[Stacked], Stacked] = lambda tagger: tagger  # This is done to each finished tagger.


class Target(NamedTuple):
    """A language to score."""

    model: Model
    bible: Bible
    votes: Votes
    dev: TaggedText


def _without_clitics(tagger: Stacked) -> Stacked:
    clitics = tagger.tables.clitics.values
    return replace(tagger, tables=replace(tagger.tables, clitics=HashTable.empty(clitics.shape[1], clitics.device)))


ABLATIONS = {
    "romanised votes": Ablation(
        ["romanised_votes", "romanised_vote_mass", "romanised_link_rate"], [(extraction, "ROMANISED_WEIGHT", 0)]
    ),
    "sound votes": Ablation(
        ["sound_votes", "sound_vote_mass", "sound_link_rate", "sound_frequency"], [(extraction, "SOUND_WEIGHT", 0)]
    ),
    "lexeme": Ablation(["lexeme", "lexeme_mass"]),
    "affixes": Ablation(["affixes", "treebank_affixes"], [(extraction, "AFFIX_WEIGHT", 0)]),
    "treebanks' words": Ablation(["treebank_word", "treebank_mass"], [(extraction, "TREEBANK_WEIGHT", 0)]),
    "similar words": Ablation(["similar_words"]),
    "same contexts": Ablation(["same_contexts"]),
    "attachment": Ablation(["attachment", *ATTACHMENT]),
    "link rates": Ablation(["link_rate", "romanised_link_rate"]),
    "similarity": Ablation(["similarity"]),
    "lengths": Ablation(["length", "romanised_length"]),
    "tags before and after": Ablation(["tags_before", "tags_after"]),
    "mixture": Ablation(["mixture"]),
    "gates": Ablation(constants=[(network, "GATE_SCALE", 0)]),
    "mirroring": Ablation(constants=[(augmentation, "MIRRORED_SHARE", 0)]),
    "mislinking": Ablation(constants=[(augmentation, "MISLINKED_SHARE", 0)]),
    "clitics": Ablation(change=_without_clitics),
    "self-training": Ablation(change=lambda tagger: replace(tagger, self_trained=None)),
    "its votes": Ablation(constants=[(self_training, "VOTE_SMOOTHING", 1e6)]),
    "its prior": Ablation(change=partial(replace, blend=Blend(prior_power=0))),
    "its discount for a relative": Ablation(change=partial(replace, blend=Blend(halving_similarity=torch.inf))),
    "its power for unknown words": Ablation(change=partial(replace, blend=Blend(unknown_word_power=1))),
    "its weights for rare words": Ablation(constants=[(self_training, "RARITY_POWER", 0)]),
}


def count_again(run: StoredRun, name: str) -> Votes:
    """Count the votes of a run's sources for a language's tokens, which self-training reads."""
    voters = [source for source in run.metrics["supervised"] if source != name]
    ballots = {voter: source_ballots(run, voter) for voter in voters}
    return count_votes(run.tensor(name, *voters), name, ballots, ProjectionSettings(), by_word=False)


@cache
def source_ballots(run: StoredRun, name: str) -> OneHot:
    """Tag a source's Bible again, with the model that the run kept."""
    model = Model.load(model_path(run.folder, supervised_name(name)), run.device)
    text = run.bible(name).text
    reliabilities = word_reliability(text, model.dictionary)[text.tokens]
    return Source(model.tag_ids(text), UD, TaggedText.from_sentences([], UD), reliabilities, name).ballots(
        screened=True
    )


def read_targets(data: Path, folder: Path, device: torch.device) -> Iterator[tuple[str, Target]]:
    """Give each of a run's languages that has a dev file."""
    run = StoredRun(folder, device)
    for name in run.metrics["rounds"]["k-SRC"]["languages"]:
        if paths := sorted((data / "treebanks").glob(f"{name}-dev.*")):
            dev = read_treebank(paths, UD, []).sample(DEV_TOKENS)
            yield name, Target(run.model(name), run.bible(name), count_again(run, name), dev)


def accuracies(
    ablation: Ablation, languages: Sequence[TrainingLanguage], targets: Sequence[Target], seed: int
) -> list[float]:
    """Return the targets' mean accuracy on 12 tags and on 17, without a part."""

    def extract(*arguments: object) -> dict[str, torch.Tensor]:
        features = extraction.extract(*arguments)
        return features | {name: torch.zeros_like(features[name]) for name in ablation.features}

    generator = torch.Generator(targets[0].model.device).manual_seed(seed)
    scores = []
    with ExitStack() as patches:
        for module, name, value in [(inputs, "extract", extract), *ablation.constants]:
            patches.enter_context(patch.object(module, name, value))
        pretrained = pretraining.pretrain(languages, generator)
        for model, bible, votes, dev in targets:
            tagger, _ = with_self_training(Stacked(model.tagger.tables, pretrained), bible, votes, generator)
            scores.append(score_model(replace(model, tagger=ablation.change(tagger)), dev))
    return [fmean(found[key] for found in scores) for key in ("accuracy_12_tags", "accuracy")]


def main() -> None:
    """Print a row for each seed of the whole tagger, and for each part."""
    parser = argument_parser(__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", choices=list(ABLATIONS), default=list(ABLATIONS))
    options = parser.parse_args()
    with open_training_set(options) as training:
        everyone = training.groups[0]
        languages = list(training.members(everyone))
        device = training.features.context.cache.device
    found = {name: target for run in options.runs for name, target in read_targets(options.data, run, device)}
    targets = {name: target for name, target in found.items() if name not in everyone}
    print(f"Scored on {' '.join(targets)}.\n\n| without | 12 tags | 17 tags |\n| --- | --- | --- |")
    rows = [(f"nothing, seed {seed}", Ablation(), seed) for seed in SEEDS]
    for title, ablation, seed in rows + [(name, ABLATIONS[name], SEEDS[0]) for name in options.only]:
        coarse, fine = accuracies(ablation, languages, list(targets.values()), seed)
        print(f"| {title} | {coarse:.2f} | {fine:.2f} |", flush=True)


if __name__ == "__main__":
    main()

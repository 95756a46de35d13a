"""The stages that one target goes through in a round: project, fit and score."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import nan
from typing import Any

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.tagsets import class_names
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores, share, without_trained_sentences
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.run_folder import RunFolder, samples_path
from bibletensor.pipeline.samples import choose_samples, describe_samples
from bibletensor.pipeline.scoring import score
from bibletensor.pipeline.sources import read_training_treebank
from bibletensor.pipeline.texts import Texts
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voters import Voter
from bibletensor.projection.voting import project
from bibletensor.runtime.cache import seeded
from bibletensor.taggers.curves import ScoringLog
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import Fitted, Log, Need, SharedData, Tagger, TargetData
from bibletensor.taggers.supervision import Supervision

HELD_OUT_TOKENS = 3000  # A held-out curve is scored on this much of the dev file.


@dataclass(frozen=True)
class Fitting:
    """The results of the earlier stages, from which every tagger of a run is fitted."""

    context: Context
    shared: SharedData
    learner_state: Any  # The learner's `prepare` returned this.
    texts: Texts
    folder: RunFolder


def train_projected(fitting: Fitting, name: str, voters: Mapping[str, Voter], stage: str, saved_as: str) -> Scores:
    """Project the voters' tags onto a target, fit its tagger, save it, and return its scores."""
    tensor = fitting.shared.tensor
    if not voters:
        raise UserError("No source is aligned with it.")
    verses = choose_samples(tensor, name, list(voters))
    target = _project(fitting, name, voters, verses)
    learner = fitting.context.settings.tagger
    log = _log(fitting, name, stage, target.gold)
    fitted = learner.fit(target, fitting.learner_state, _generator(fitting, name, stage), log)
    added = fitting.texts.added[name]
    model = _model(name, fitted, added.tokeniser)
    if added.answers is not None:
        model = model.corrected(added.answers)
    if saved_as == name:
        samples = json.dumps(describe_samples(verses, target, model, tensor), ensure_ascii=False)
        fitting.folder.write(samples_path(fitting.folder.path, name), samples)
    fitting.folder.write_model(saved_as, model)
    return _describe_projection(target) | fitted.scores | score(model, fitting.texts.dev.get(name), target.gold)


def train_upper_bound(fitting: Fitting, name: str, saved_as: str) -> Scores:
    """Fit a tagger to a target's own treebank, with its Bible as raw text. Save it, and return its scores."""
    stage = "upper_bound"
    treebank = read_training_treebank(fitting.context, name)
    bible = fitting.shared.tensor.bibles[name]
    supervision = Supervision.from_gold(treebank, raw=bible.text)
    learner = fitting.context.settings.tagger
    fitted = learner.fit_labels(supervision, _generator(fitting, name, stage), _log(fitting, name, stage, treebank))
    model = _model(name, fitted, bible.tokeniser)
    fitting.folder.write_model(saved_as, model)
    return fitted.scores | score(model, fitting.texts.dev.get(name), treebank)


def _project(fitting: Fitting, name: str, voters: Mapping[str, Voter], samples: Int[Tensor, " verse"]) -> TargetData:
    context = fitting.context
    learner = context.settings.tagger
    bible = fitting.shared.tensor.bibles[name]
    projection = project(
        fitting.shared.tensor,
        name,
        {voter_name: voter.ballots(Need.FEATURES in learner.needs) for voter_name, voter in voters.items()},
        context.tagset,
        context.settings.projection,
        by_word=Need.FEATURES in learner.needs,
        traced_tokens=bible.text.token_ids(samples),
    )
    if projection.votes.by_token is None or not projection.votes.by_token.any():
        raise UserError(f"No word of {context.inputs.languages[name].bible} could be aligned. Give more verses.")
    added = fitting.texts.added[name]
    gold = added.answers and added.answers.as_text(context.tagset).to(context.cache.device)
    return TargetData(name, bible, voters, projection, added.raw, gold)


def _describe_projection(target: TargetData) -> Scores:
    labels = target.projection.labels
    covered = labels.labelled.tags != NO_TAG
    scores: Scores = {
        "voters": len(target.voters),
        "coverage": share(covered),
        "agreement": round(100 * float(labels.agreement[covered].mean()), 2),
    }
    if target.gold is not None:
        scores["labelled_tokens"] = int((target.gold.tags != NO_TAG).sum())
    return scores


def _model(name: str, fitted: Fitted, tokeniser: Tokeniser) -> Model:
    estimate = fitted.scores.get("estimate")
    bounds = fitted.scores.get("estimate_range")
    return Model(name, fitted.tagger, tokeniser, fitted.dictionary, estimate, None if bounds is None else tuple(bounds))


def _generator(fitting: Fitting, name: str, stage: str) -> torch.Generator:
    return seeded(fitting.context.cache.device, fitting.context.settings.seed, name, stage)


def _log(fitting: Fitting, name: str, stage: str, trained_on: TaggedText | None) -> Log:
    """Return a language's log. With a dev file, it can score a tagger on a sample of that as the tagger learns."""
    context = fitting.context

    def log(curve: str, value: float, step: int) -> None:
        context.executor.monitor.scalar(f"{stage}_{curve}/{name}", value, step)

    @cache
    def sample() -> TaggedText:
        dev = without_trained_sentences(fitting.texts.dev[name], [trained_on.text] if trained_on else []).gold
        return dev.sample(HELD_OUT_TOKENS)

    def accuracy(tagger: Tagger) -> float:
        tagset = class_names(context.tagset) if context.settings.tagger.induces_classes else context.tagset
        no_words = TagDictionary.from_entries({}, tagset, context.cache.device)
        model = Model(name, tagger, fitting.shared.tensor.bibles[name].tokeniser, no_words)
        return score(model, sample(), trained_on=None).get("accuracy", nan)

    return ScoringLog(log, accuracy) if name in fitting.texts.dev else log

"""The stages that one target goes through in a round: project, lexemes, features, fit and score."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import nan
from typing import Self

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.tagsets import class_names
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores, share, without_trained_sentences
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.encoding import Probes
from bibletensor.pipeline.features import FeatureSources
from bibletensor.pipeline.pretraining import Pretraining
from bibletensor.pipeline.run_folder import RunFolder, samples_path
from bibletensor.pipeline.samples import choose_samples, describe_samples
from bibletensor.pipeline.scoring import score
from bibletensor.pipeline.sources import read_training_treebank
from bibletensor.pipeline.targets import SharedData
from bibletensor.pipeline.texts import AddedTexts, Texts
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voters import Voter
from bibletensor.projection.voting import Projection, project
from bibletensor.runtime.digests import seeded
from bibletensor.taggers.correction.contexts import WordContexts
from bibletensor.taggers.curves import ScoringLog
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import Fitted, Log, ProbabilisticTagger, Tagger, TargetData
from bibletensor.taggers.supervision import Supervision

HELD_OUT_TOKENS = 3000  # A held-out curve is scored on this much of the dev file.


@dataclass(frozen=True)
class Fitting:
    """The results of the earlier stages, from which every tagger of a run is fitted."""

    context: Context
    shared: SharedData
    texts: Texts
    folder: RunFolder
    features: FeatureSources | None  # The last three are None unless the learner needs them.
    pretraining: Pretraining | None = None
    probes: Probes | None = None

    def aligned(self, shared: SharedData) -> Self:
        """Return the same results with the tensor that aligning gave, which knows the pairs that failed."""
        return replace(self, shared=shared, features=self.features and replace(self.features, shared=shared))


def train_projected(fitting: Fitting, name: str, voters: Mapping[str, Voter], stage: str, saved_as: str) -> Scores:
    """Take a target through its stages, save its model, and return its scores."""
    context = fitting.context
    shared = fitting.shared
    if not voters:
        raise UserError("No source is aligned with it.")
    bible = shared.tensor.bibles[name]
    added = fitting.texts.added[name]
    verses = choose_samples(shared.tensor, name, list(voters))

    projection = _project(fitting, name, voters, verses)
    lexemes = None
    features = None
    if fitting.features is not None:
        lexemes = fitting.features.find_lexemes(name, projection.votes)
        features = fitting.features.build(name, projection, lexemes)
    target = TargetData(
        name=name,
        language=shared.languages[name],
        bible=bible,
        projection=projection,
        raw=added.raw,
        gold=_labelled_text(context, added),
        features=features,
        encoded=fitting.probes.encode_bible(name, bible.text) if fitting.probes else None,
        pretrained=fitting.pretraining.for_target(name) if fitting.pretraining else None,
    )
    log = _log(fitting, name, stage, target.gold)
    fitted = context.settings.tagger.fit(target, _generator(fitting, name, stage), log)

    model = _model(name, fitted, added.tokeniser, bible.text, lexemes)
    if added.answers is not None:
        model = model.corrected(added.answers)
    if saved_as == name:
        samples = json.dumps(describe_samples(verses, target, voters, model, shared.tensor), ensure_ascii=False)
        fitting.folder.write(samples_path(fitting.folder.path, name), samples)
    fitting.folder.write_model(saved_as, model)
    scores = {"voters": len(voters)} | _describe_projection(target) | fitted.scores
    return scores | score(model, fitting.texts.dev.get(name), target.gold)


def train_upper_bound(fitting: Fitting, name: str, saved_as: str) -> Scores:
    """Fit a tagger to a target's own treebank, with its Bible as raw text. Save it, and return its scores."""
    stage = "upper_bound"
    bible = fitting.shared.tensor.bibles[name]
    treebank = read_training_treebank(fitting.context, name, bible.tokeniser)
    supervision = Supervision.from_gold(treebank, raw=bible.text)
    learner = fitting.context.settings.tagger
    fitted = learner.fit_labels(supervision, _generator(fitting, name, stage), _log(fitting, name, stage, treebank))
    model = _model(name, fitted, bible.tokeniser, treebank.text, lexemes=None)
    fitting.folder.write_model(saved_as, model)
    return fitted.scores | score(model, fitting.texts.dev.get(name), treebank)


def _project(fitting: Fitting, name: str, voters: Mapping[str, Voter], samples: Int[Tensor, " verse"]) -> Projection:
    context = fitting.context
    tensor = fitting.shared.tensor
    has_features = fitting.features is not None
    projection = project(
        tensor,
        name,
        {voter_name: voter.ballots(screened=has_features) for voter_name, voter in voters.items()},
        context.tagset,
        context.settings.projection,
        by_word=has_features,
        traced_tokens=tensor.bibles[name].text.token_ids(samples),
    )
    if projection.votes.by_token is None or not projection.votes.by_token.any():
        raise UserError(f"No word of {context.inputs.languages[name].bible} could be aligned. Give more verses.")
    return projection


def _labelled_text(context: Context, added: AddedTexts) -> TaggedText | None:
    if added.answers is None:
        return None
    labelled = added.answers.as_text(context.tagset)
    return replace(labelled, text=added.tokeniser.looked_up(labelled.text)).to(context.cache.device)


def _describe_projection(target: TargetData) -> Scores:
    labels = target.projection.labels
    covered = labels.labelled.tags != NO_TAG
    scores: Scores = {"coverage": share(covered), "agreement": round(100 * float(labels.agreement[covered].mean()), 2)}
    if target.gold is not None:
        scores["labelled_tokens"] = int((target.gold.tags != NO_TAG).sum())
    return scores


def _model(name: str, fitted: Fitted, tokeniser: Tokeniser, text: Text, lexemes: Lexemes | None) -> Model:
    """A tagger that gives probabilities can learn from answers, for which its model keeps contexts from the text."""
    bounds = fitted.scores.get("estimate_range")
    return Model(
        language=name,
        tagger=fitted.tagger,
        tokeniser=tokeniser,
        dictionary=fitted.dictionary,
        estimate=fitted.scores.get("estimate"),
        estimate_range=None if bounds is None else tuple(bounds),
        contexts=WordContexts.of(text, fitted.dictionary) if isinstance(fitted.tagger, ProbabilisticTagger) else None,
        lexemes=lexemes,
    )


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

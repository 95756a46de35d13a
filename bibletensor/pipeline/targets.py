"""Training one target's tagger from a round's votes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.tagsets import TAGSETS, class_names
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.errors import UserError
from bibletensor.evaluation.estimate import estimate, signals
from bibletensor.evaluation.scores import Scores, score_model, share
from bibletensor.formats.files import write_atomically
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.cache import seeded
from bibletensor.pipeline.discovery import Plan
from bibletensor.pipeline.monitor import Monitor
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.samples import sample_verses
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.teaching import School
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots, count_votes, project
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import Supervision
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.tagger import Stacked, Transfer


class Round:
    """The tags of the Bibles that vote."""

    def __init__(self, name: str, tags: Mapping[str, Tensor], tensor: AlignmentTensor, tag_count: int) -> None:
        self.name, self.tags = name, tags
        self.columns = torch.cat(
            [tags.get(own, torch.full_like(bible.text.tokens, NO_TAG)).char() for own, bible in tensor.bibles.items()]
        )
        self.ballots = ballots(self.columns, tag_count)


@dataclass(frozen=True)
class TargetTrainer:
    settings: TrainSettings
    plan: Plan
    tensor: AlignmentTensor
    school: School | None  # for the stacked tagger
    dev: Mapping[str, TaggedText]
    labelled: Mapping[str, TaggedText]
    raw: Mapping[str, Text]
    folder: RunFolder
    monitor: Monitor

    def scores(self, name: str, model: Model) -> Scores:
        return score_model(model, self.dev[name]) if name in self.dev else {}

    def _fit(self, name: str, stage: str, supervision: Supervision) -> Model:
        settings, dictionary, text = self.settings.tagger, supervision.dictionary, supervision.labelled.text
        generator = seeded(text.device, self.settings.seed, name, stage)
        tagger = settings.train(
            supervision,
            generator,
            lambda curve, value, step: self.monitor.scalar(f"{stage}_{curve}/{name}", value, step),
        )
        if settings.induces_classes:
            dictionary = TagDictionary.from_tagged(TaggedText(text, tagger.tag(text), class_names(dictionary.tagset)))
        return Model(name, tagger, self.tensor.bibles[name].tokeniser, dictionary)

    def projected(self, name: str, voting: Round, voters: list[str], model_name: str) -> Scores:
        settings, text = self.settings, self.tensor.bibles[name].text
        links = self.tensor.matrix(name, voters, mutual=settings.projection.links == "intersect")
        votes = count_votes(links, voting.ballots, weighted=settings.projection.vote == "weighted")
        if not votes.any():
            raise UserError(f"No word of {self.plan.translations[name].bible} could be aligned. Give more verses.")
        labelled, dictionary, agreement = project(text, votes, TAGSETS[settings.tagset], settings.projection)
        covered, gold = labelled.tags != NO_TAG, self.labelled.get(name)
        found: Scores = {
            "voters": len(voters),
            "coverage": share(covered),
            "agreement": round(100 * float(agreement[covered].mean()), 2),
        }
        supervision = Supervision(labelled, dictionary, agreement, self.raw.get(name))
        if gold is not None:
            supervision, found["labelled_tokens"] = supervision.corrected(gold), int((gold.tags != NO_TAG).sum())
        if self.school:
            evidence = self.school.evidence(name, {voter: voting.tags[voter] for voter in voters})
            network = self.school.networks.get(self.school.teachers(name))
            supervision = Transfer(**vars(supervision), evidence=evidence, network=network, gold=gold)
            weighing = network or Network.untrained(len(labelled.tagset), torch.Generator(text.device))
            found["signals"] = signals(Stacked(labelled.tagset, evidence, weighing), text)
            found["estimate"] = estimate(found["signals"])
        model = replace(self._fit(name, voting.name, supervision), estimate=found.get("estimate"))
        if model_name == name:
            samples = sample_verses(self.tensor, model, links, voting.columns, votes, labelled.tagset)
            write_atomically(self.folder.path / "samples" / f"{name}.json", json.dumps(samples, ensure_ascii=False))
        model.save(self.folder.model_path(model_name))
        return found | self.scores(name, model)

    def upper_bound(self, name: str) -> Scores:
        files, text = self.plan.translations[name], self.tensor.bibles[name].text
        treebank = read_treebank(files.train, TAGSETS[self.settings.tagset], files.tag_maps).to(text.device)
        model = self._fit(name, "upper_bound", Supervision.from_gold(treebank, raw=text))
        model.save(self.folder.model_path(f"upper_bound/{name}"))
        return self.scores(name, model)

"""Training one target's tagger from a round's votes."""

import json
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from bibletensor.corpus.tagsets import TAGSETS, class_names
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.errors import UserError
from bibletensor.evaluation.estimate import estimate, signals
from bibletensor.evaluation.scores import Scores, score_model, share
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.samples import Samples
from bibletensor.pipeline.study import Study
from bibletensor.pipeline.teaching import School
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import add_votes, project
from bibletensor.runtime.cache import seeded
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.model import Model
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.tagger import Stacked, Transfer
from bibletensor.taggers.supervision import Supervision


class TargetTrainer:
    def __init__(self, study: Study, school: School | None, folder: RunFolder) -> None:
        self.study, self.school, self.folder = study, school, folder
        self.settings, self.plan, self.tensor, self.monitor = (
            study.settings,
            study.plan,
            study.tensor,
            study.scheduler.monitor,
        )

    def scores(self, name: str, model: Model) -> Scores:
        return score_model(model, self.study.dev[name]) if name in self.study.dev else {}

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

    def projected(self, name: str, stage: str, voters: Mapping[str, Tensor], model_name: str) -> Scores:
        """From the tags of each voter's Bible. Only one voter's links are unpacked at a time."""
        settings, text = self.settings, self.tensor.bibles[name].text
        samples = Samples(self.tensor, name, voters)
        votes = text.tokens.new_zeros(len(text.tokens), len(TAGSETS[settings.tagset]), dtype=torch.int32)
        for voter, tags in voters.items():
            links = self.tensor.shared_links(name, voter, mutual=settings.projection.links == "intersect")
            add_votes(votes, links, tags, weighted=settings.projection.vote == "weighted")
            samples.note(voter, links)
        votes = votes.float()
        if not votes.any():
            raise UserError(f"No word of {self.plan.translations[name].bible} could be aligned. Give more verses.")
        labelled, dictionary, agreement = project(text, votes, TAGSETS[settings.tagset], settings.projection)
        covered, gold = labelled.tags != NO_TAG, self.study.labelled.get(name)
        found: Scores = {
            "voters": len(voters),
            "coverage": share(covered),
            "agreement": round(100 * float(agreement[covered].mean()), 2),
        }
        supervision = Supervision(labelled, dictionary, agreement, self.study.raw.get(name))
        if gold is not None:
            supervision, found["labelled_tokens"] = supervision.corrected(gold), int((gold.tags != NO_TAG).sum())
        if self.school:
            evidence = self.school.evidence(name, voters)
            network = self.school.network(self.school.teachers(name))
            supervision = Transfer(**vars(supervision), evidence=evidence, network=network, gold=gold)
            weighing = network or Network.untrained(len(labelled.tagset), torch.Generator(text.device))
            found["signals"] = signals(Stacked(labelled.tagset, evidence, weighing), text)
            found["estimate"] = estimate(found["signals"])
        model = replace(self._fit(name, stage, supervision), estimate=found.get("estimate"))
        if model_name == name:
            shown = samples.describe(model, votes, labelled.tagset)
            write_atomically(self.folder.path / "samples" / f"{name}.json", json.dumps(shown, ensure_ascii=False))
        model.save(self.folder.model_path(model_name))
        return found | self.scores(name, model)

    def upper_bound(self, name: str) -> Scores:
        files, text = self.plan.translations[name], self.tensor.bibles[name].text
        treebank = read_treebank(files.train, TAGSETS[self.settings.tagset], files.tag_maps).to(text.device)
        model = self._fit(name, "upper_bound", Supervision.from_gold(treebank, raw=text))
        model.save(self.folder.model_path(f"upper_bound/{name}"))
        return self.scores(name, model)

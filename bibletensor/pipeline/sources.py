"""The languages whose treebanks are projected."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import TAGSETS, shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.plan import Translation
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.cache import Cache, digest_of, file_digest
from bibletensor.taggers.model import Model
from bibletensor.taggers.stacked.evidence import Relative
from bibletensor.taggers.stacked.learning import Lesson
from bibletensor.taggers.supervision import Supervision

GUESSED_WEIGHT = 0.3  # of the vote of a word that the source's treebank lacks


@dataclass(frozen=True, eq=False)
class Source:
    bible: Bible
    treebank: TaggedText
    model: Model
    tags: Tensor  # [Bible token]
    digest: str  # of all that `tags` depends on

    @classmethod
    def prepare(cls, name: str, bible: Bible, files: Translation, settings: TrainSettings, cache: Cache) -> Self:
        treebank = read_treebank(files.train, TAGSETS[settings.tagset], files.tag_maps).to(cache.device)
        supervision = Supervision.from_gold(treebank)
        model = Model(name, settings.source_tagger.train(supervision), bible.tokeniser, supervision.dictionary)
        key = (
            list(map(file_digest, files.train + files.tag_maps)),
            bible.digest,
            treebank.tagset,
            settings.source_tagger,
        )
        tags = cache.get("tags", key, Tensor, lambda: model.tag_ids(bible.text).char())
        return cls(bible, treebank, model, tags, digest_of(key))

    @cached_property
    def sureness(self) -> Tensor:
        """[Bible word] less where the tagger had to guess, as it must for archaic words."""
        words = self.bible.text.words
        is_known = self.model.dictionary.rows(words, backoff=True).any(1)
        return torch.where(
            is_known | (shape_tags(words, self.model.tagset, self.tags.device) != NO_TAG), 1, GUESSED_WEIGHT
        )

    @cached_property
    def relative(self) -> Relative:
        return Relative.of(self.model.dictionary)

    @cached_property
    def lesson(self) -> Lesson:
        return Lesson.sampled(self.treebank)

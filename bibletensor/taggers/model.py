"""A tagger with all that it needs to tag new text, and its file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, overload

import torch
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser, normalise
from bibletensor.errors import UserError
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.records import encode, stored_records
from bibletensor.taggers.protocol import Tagger
from bibletensor.taggers.registry import KINDS
from bibletensor.taggers.stacked.tagger import Stacked

MODEL_FORMAT = 1

TaggedSentence = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Model:
    language: str
    tagger: Tagger
    tokeniser: Tokeniser
    dictionary: TagDictionary  # lists every word of the training text, tagged or not
    estimate: float | None = None  # the accuracy to expect, in percent on the 12 universal tags

    @property
    def tagset(self) -> tuple[str, ...]:
        return self.dictionary.tagset

    @property
    def device(self) -> torch.device:
        return self.dictionary.weights.device

    def tag_ids(self, text: Text) -> Tensor:
        """[token] indices into `tagset`, on the text's device."""
        if len(text.tokens) == 0:
            return text.tokens
        return self.tagger.tag(text.map_words(normalise).to(self.device)).to(text.device)

    def probabilities(self, text: Text) -> Tensor:
        """[token, tag] on the text's device. The largest in each row is the tag's confidence."""
        if not isinstance(self.tagger, Stacked):
            raise UserError(f"A {self.tagger.kind} model gives no confidence. Train one with tagger=stacked.")
        if len(text.tokens) == 0:
            return torch.zeros(0, len(self.tagset), device=text.device)
        return self.tagger.probabilities(text.map_words(normalise).to(self.device)).to(text.device)

    @overload
    def tag(self, text: str) -> list[TaggedSentence]: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[str]) -> TaggedSentence: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[Sequence[str]]) -> list[TaggedSentence]: ...

    def tag(self, text: str | Sequence[str] | Sequence[Sequence[str]]) -> TaggedSentence | list[TaggedSentence]:
        """(word, tag) pairs for one sentence's tokens, or a list of them for raw text or many sentences."""
        if isinstance(text, str):
            return self.tag([tokens for line in text.splitlines() for tokens, _ in self.tokeniser.sentences(line)])
        if len(text) > 0 and isinstance(text[0], str):
            return self.tag([[str(token) for token in text]])[0]
        tokens = Text.from_sentences(text)
        tags = tokens.strings(self.tag_ids(tokens), self.tagset)
        return [list(zip(words, names, strict=True)) for words, names in zip(text, tags, strict=True)]

    def save(self, path: str | os.PathLike[str]) -> None:
        content = encode(
            model_format=MODEL_FORMAT,
            kind=self.tagger.kind,
            language=self.language,
            tagger=self.tagger,
            tokeniser=self.tokeniser,
            dictionary=self.dictionary,
            estimate=self.estimate,
        )
        write_atomically(Path(path), content)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device = "auto") -> Self:
        cure = "Give a file from a run's models folder."
        with stored_records(Path(path), "model", MODEL_FORMAT, KINDS, resolve_device(str(device)), cure) as records:
            return cls(
                records.get("language", str),
                records.get("tagger", KINDS[records.get("kind", str)]),
                records.get("tokeniser", Tokeniser),
                records.get("dictionary", TagDictionary),
                records.get("estimate", float),
            )

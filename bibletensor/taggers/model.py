"""A tagger with all that it needs to tag new text."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self, overload, runtime_checkable

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.corpus.answers import Answers, TaggedWords
from bibletensor.corpus.edits import Edits
from bibletensor.corpus.paragraphs import unwrap
from bibletensor.corpus.sentences import Lexicon, SpacedTokens
from bibletensor.corpus.tag_names import TagDescription, describe_tags
from bibletensor.corpus.tagsets import WORD_SIGN
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.correction.contexts import WordContexts
from bibletensor.taggers.correction.examples import BaseTagger, gather_examples
from bibletensor.taggers.correction.layer import Correction
from bibletensor.taggers.correction.mapping import TagMapping, learn_mapping
from bibletensor.taggers.correction.training import train_correction
from bibletensor.taggers.model_file import ModelParts, encode_model, read_model
from bibletensor.taggers.protocol import EncodingTagger, ProbabilisticTagger, Tagger
from bibletensor.taggers.tokens import Token, place_tokens, place_words, require_tokens

__all__ = ["Model", "Prediction", "Token"]

BLANK_TAG = "X"  # This is the tag of an empty token, where the tagset has it.

TaggedSentence = list[tuple[str, str]]
AnyText = str | Sequence[str] | Sequence[Sequence[str]]


class Prediction(NamedTuple):
    """What a model says of each token."""

    tags: Int[Tensor, " token"]  # Each is an index into the model's `tagset`.
    upos: Int[Tensor, " token"]  # Each is one into `upos_tagset`. Unless the model has its own tags, these are `tags`.
    probabilities: Float[Tensor, "token tag"] | None  # Some kinds of tagger give none.


@runtime_checkable
class _HoldsCorrection(Protocol):
    """In model format 2, the default tagger held its correction itself."""

    def without_correction(self) -> Tagger: ...


@dataclass(frozen=True, eq=False)
class Model:
    """A part-of-speech tagger for one language, with its tokeniser and whatever people have taught it."""

    language: str
    tagger: Tagger
    tokeniser: Tokeniser
    dictionary: TagDictionary  # It lists every word of the training text, tagged or not.
    estimate: float | None = None  # This is the tagger's likely accuracy, in percent. With no range it is on 12 tags.
    estimate_range: tuple[float, float] | None = None  # This is likely to hold the accuracy on the tagger's tags.
    contexts: WordContexts | None = None
    given: Answers = field(default_factory=lambda: Answers({}, []))  # These are all its answers, as they were typed.
    correction: Correction | None = None
    edits: Edits = field(default_factory=Edits)
    lexemes: Lexemes | None = None

    @property
    def tagset(self) -> tuple[str, ...]:
        """The tags that the model writes."""
        return self.upos_tagset if self.correction is None else self.correction.mapping.tagset

    @property
    def upos_tagset(self) -> tuple[str, ...]:
        """The tags of the tagger, which are UD's by default."""
        return self.dictionary.tagset

    @property
    def has_own_tags(self) -> bool:
        """Whether answers have given the model tags that its tagger lacks."""
        return self.tagset != self.upos_tagset

    @property
    def upos_of(self) -> dict[str, str]:
        """The tagger's usual tag for each of the model's."""
        usual = self.tagset if self.correction is None else self.correction.mapping.upos
        return dict(zip(self.tagset, usual, strict=True))

    @cached_property
    def answers(self) -> dict[str, tuple[str, ...]]:
        """The tags that people gave to words, by the words' keys."""
        return self.given.by_key(self.tokeniser.key)

    @property
    def labelled(self) -> list[TaggedWords]:
        """The sentences that people tagged."""
        return self.given.sentences

    @property
    def device(self) -> torch.device:
        """The device that the model computes on."""
        return self.dictionary.weights.device

    @property
    def gives_confidence(self) -> bool:
        """Whether the tagger can say how sure it is. Only then do answers bear on other words than their own."""
        return isinstance(self.tagger, ProbabilisticTagger)

    @property
    def encoder(self) -> str | None:
        """The hub name or the folder of the pretrained encoder that tagging needs, if it needs one."""
        return self.tagger.encoder_name if isinstance(self.tagger, EncodingTagger) else None

    @property
    def lexicon(self) -> Lexicon:
        """What the model knows that helps to find the ends of sentences."""
        return Lexicon(self.language, self.dictionary.word_ids)

    @cached_property
    def base_tagger(self) -> BaseTagger:
        """The part of the model that a correction is built on."""
        contexts = self.contexts or WordContexts.without_text(self.dictionary)
        return BaseTagger(self._base_probabilities, self.tokeniser, self.dictionary, contexts)

    def describe_tags(self) -> dict[str, TagDescription]:
        """Explain each tag for a sheet or a page."""
        return describe_tags(self.tagset, self.given.tags)

    def predict(self, text: Text) -> Prediction:
        """Tag a text, on its own device. Blank tokens are passed over, so their neighbours count as adjacent."""
        if all(map(str.strip, text.words)):
            return self._predict_words(text)
        is_word = torch.tensor([bool(word.strip()) for word in text.words], device=text.device)[text.tokens]
        words = Text(text.words, text.tokens[is_word], offsets_of(is_word.long())[text.offsets]).compact()
        of_words = self._predict_words(words)
        tags = torch.full_like(text.tokens, _blank_tag(self.tagset)).masked_scatter_(is_word, of_words.tags)
        upos = torch.full_like(text.tokens, _blank_tag(self.upos_tagset)).masked_scatter_(is_word, of_words.upos)
        if of_words.probabilities is None:
            return Prediction(tags, upos, None)
        certain = one_hot(tags, len(self.tagset)).to(of_words.probabilities.dtype)
        return Prediction(tags, upos, certain.masked_scatter_(is_word[:, None], of_words.probabilities))

    def tag_ids(self, text: Text) -> Int[Tensor, " token"]:
        """Return each token's index in `tagset`, on the text's device."""
        return self.predict(text).tags

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags, on the text's device."""
        probabilities = self.predict(text).probabilities
        if probabilities is None:
            raise UserError(f"A {self.tagger.kind} model gives no confidence. Train one with tagger=stacked.")
        return probabilities

    def lemmas(self, text: Text, upos: Int[Tensor, " token"]) -> list[str] | None:
        """Return each token's headword, given its index in `upos_tagset`. A model with no lexemes gives None."""
        if self.lexemes is None:
            return None
        is_name = upos.new_tensor([tag == "PROPN" for tag in self.upos_tagset]).bool()[upos]
        return self.lexemes.lemmas(text, self.tokeniser, is_name, self.edits)

    @overload
    def tag(self, text: str) -> list[TaggedSentence]: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[str]) -> TaggedSentence: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[Sequence[str]]) -> list[TaggedSentence]: ...

    def tag(self, text: AnyText) -> TaggedSentence | list[TaggedSentence]:
        """Return (word, tag) pairs for one sentence's tokens, or a list of those for raw text or for many sentences."""
        if isinstance(text, str):
            words_of = self.tokeniser.words_of
            return self.tag([[word for form in forms for word in words_of(form)] for forms, _ in self._split(text)])
        if sentence := _one_sentence(text):
            return self.tag([sentence])[0]
        tokens = Text.from_sentences(text)
        tags = tokens.strings(self.tag_ids(tokens), self.tagset)
        return [list(zip(words, names, strict=True)) for words, names in zip(text, tags, strict=True)]

    @overload
    def annotate(self, text: str) -> list[list[Token]]: ...  # type: ignore[overload-overlap]
    @overload
    def annotate(self, text: Sequence[str]) -> list[Token]: ...  # type: ignore[overload-overlap]
    @overload
    def annotate(self, text: Sequence[Sequence[str]]) -> list[list[Token]]: ...

    def annotate(self, text: AnyText) -> list[Token] | list[list[Token]]:
        """Do as `tag` does, but give each word with its tags, its place in the text, its confidence and its lemma."""
        if isinstance(text, str):
            sentences = list(place_words(text, self._split(text), self.tokeniser))
        elif sentence := _one_sentence(text):
            return self.annotate([sentence])[0]
        else:
            sentences = list(place_tokens(text))
        tokens = Text.from_sentences([word.text for word in words] for words in sentences)
        prediction = self.predict(tokens)
        tags = map(self.tagset.__getitem__, prediction.tags.tolist())
        upos = map(self.upos_tagset.__getitem__, prediction.upos.tolist())
        confidences = iter(() if prediction.probabilities is None else prediction.probabilities.amax(1).tolist())
        lemmas = iter(self.lemmas(tokens, prediction.upos) or ())
        return [
            [
                Token(form, next(tags), start, end, spaced, next(confidences, None), next(upos), next(lemmas, None))
                for form, start, end, spaced in words
            ]
            for words in sentences
        ]

    def corrected(self, answers: Answers) -> Self:
        """Return a model that has these answers too. Where an earlier one says otherwise, these count."""
        given = self.given.followed_by(answers, self.tokeniser.key)
        tokeniser = self.tokeniser
        if any(map(WORD_SIGN.fullmatch, given.words)):
            tokeniser = replace(tokeniser, hides_word_signs=False)
        tagger = self.tagger.without_correction() if isinstance(self.tagger, _HoldsCorrection) else self.tagger
        model = replace(self, tagger=tagger, tokeniser=tokeniser, given=given, correction=None)
        if not given.used_tags():
            return model
        if not self.gives_confidence:
            same_tags = TagMapping.identity(self.upos_tagset, self.device)
            return replace(model, correction=Correction.of(given, tokeniser, same_tags))
        examples = gather_examples(model.base_tagger, given)
        earlier = self.correction.mapping if self.correction and given.tags == self.given.tags else None
        return replace(model, correction=train_correction(examples, learn_mapping(examples, earlier)))

    def without_encoder(self) -> Self:
        """Return a model that needs no encoder. It keeps the answers, but not the estimate, which counted on that."""
        if not isinstance(self.tagger, EncodingTagger) or self.encoder is None:
            return self
        light = replace(self, tagger=self.tagger.without_encoder(), estimate=None, estimate_range=None)
        return light.corrected(Answers({}, []))

    def to_bytes(self) -> bytes:
        """Return what `save` writes."""
        return encode_model(ModelParts(**{name: getattr(self, name) for name in ModelParts._fields}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, whole or not at all."""
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device = "auto") -> Self:
        """Open a model that this release or an earlier one saved."""
        return cls(**read_model(Path(path), resolve_device(str(device)))._asdict())

    def _predict_words(self, text: Text) -> Prediction:
        """Run the tagger, and then the correction."""
        if len(text.tokens) == 0:
            no_rows = torch.zeros(0, len(self.tagset), device=text.device)
            return Prediction(text.tokens, text.tokens, no_rows if self.gives_confidence else None)
        looked_up = self.tokeniser.looked_up(text).to(self.device)
        if self.correction is None and not self.gives_confidence:
            tags = self.tagger.tag(looked_up).to(text.device)
            return Prediction(tags, tags, None)
        base = self._base_probabilities(looked_up)
        probabilities = self.correction.probabilities(self.base_tagger, looked_up, base) if self.correction else base
        tags = probabilities.argmax(1)
        upos = self.correction.mapping.base_tags(base, tags) if self.correction and self.has_own_tags else tags
        given = probabilities.to(text.device) if self.gives_confidence else None
        return Prediction(tags.to(text.device), upos.to(text.device), given)

    def _base_probabilities(self, text: Text) -> Float[Tensor, "token upos"]:
        """A tagger that gives no probabilities counts as sure of its tags."""
        if isinstance(self.tagger, ProbabilisticTagger):
            return self.tagger.probabilities(text)
        return one_hot(self.tagger.tag(text), len(self.upos_tagset)).float()

    def _split(self, text: str) -> Iterator[SpacedTokens]:
        lexicon = self.lexicon
        for paragraph in unwrap(text.splitlines()):
            yield from self.tokeniser.sentences(paragraph, lexicon)


def _blank_tag(tagset: tuple[str, ...]) -> int:
    return tagset.index(BLANK_TAG) if BLANK_TAG in tagset else 0


def _one_sentence(text: Sequence[str] | Sequence[Sequence[str]]) -> list[str]:
    """Return the tokens of a flat list, and nothing for a list of lists."""
    if not any(isinstance(part, str) for part in text):
        return []
    if not all(isinstance(part, str) for part in text):
        raise UserError("The list holds both strings and lists. Give one sentence's tokens, or a list of such lists.")
    tokens = list(map(str, text))
    require_tokens(tokens)
    return tokens

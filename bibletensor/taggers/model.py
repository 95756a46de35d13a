"""A tagger with all that it needs to tag new text."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self, overload

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.answers import Answers, TaggedWords
from bibletensor.corpus.paragraphs import unwrap
from bibletensor.corpus.sentences import Lexicon, SpacedTokens
from bibletensor.corpus.tagsets import WORD_SIGN
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.model_file import ModelParts, encode_model, read_model
from bibletensor.taggers.protocol import CorrectableTagger, EncodingTagger, ProbabilisticTagger, Tagger

BLANK_TAG = "X"  # This is the tag of an empty token, where the tagset has it.

TaggedSentence = list[tuple[str, str]]


class Token(NamedTuple):
    """A tagged word of raw text. The words of a multiword token all have that token's place."""

    text: str
    tag: str
    start: int  # The token is `raw_text[start:end]`.
    end: int
    space_after: bool  # White space follows it in the raw text.
    confidence: float | None  # This is the tag's probability, if the tagger gives one.


class _PlacedWord(NamedTuple):
    text: str
    start: int
    end: int
    space_after: bool


class _Words(NamedTuple):
    """A text as a tagger takes it."""

    text: Text  # It is in lookup forms, on the tagger's device, and lacks the blank tokens.
    places: Int[Tensor, " kept"] | None  # These are its tokens' places in the whole text, if any were blank.


@dataclass(frozen=True, eq=False)
class Model:
    """A part-of-speech tagger for one language, with its tokeniser."""

    language: str
    tagger: Tagger
    tokeniser: Tokeniser
    dictionary: TagDictionary  # It lists every word of the training text, tagged or not.
    estimate: float | None = None  # This is the accuracy to expect, in percent. Without a range it is on 12 tags.
    estimate_range: tuple[float, float] | None = None  # This is likely to hold the accuracy on the model's own tags.
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # People gave these tags to lower-case words.
    labelled: list[TaggedWords] = field(default_factory=list)  # They also tagged these sentences.

    @property
    def tagset(self) -> tuple[str, ...]:
        """The tags that the model writes."""
        return self.dictionary.tagset

    @property
    def device(self) -> torch.device:
        """The device that the model computes on."""
        return self.dictionary.weights.device

    @property
    def gives_confidence(self) -> bool:
        """Whether the tagger can say how sure it is."""
        return isinstance(self.tagger, ProbabilisticTagger)

    @property
    def learns_from_answers(self) -> bool:
        """Whether answers also bear on other words. If not, they only overrule the tags of their own."""
        return isinstance(self.tagger, CorrectableTagger)

    @property
    def encoder(self) -> str | None:
        """The hub name or the folder of the pretrained encoder that tagging needs, if it needs one."""
        return self.tagger.encoder_name if isinstance(self.tagger, EncodingTagger) else None

    @property
    def lexicon(self) -> Lexicon:
        """What the model knows that helps to find the ends of sentences."""
        return Lexicon(self.language, self.dictionary.word_ids)

    def tag_ids(self, text: Text) -> Int[Tensor, " token"]:
        """Return each token's index in `tagset`, on the text's device."""
        words = self._prepare(text)
        tags = self.tagger.tag(words.text).to(text.device) if len(words.text.tokens) else text.tokens[:0]
        if self.answers and not self.learns_from_answers:
            tags = self._overruled(words.text.to(text.device), tags)
        if words.places is None:
            return tags
        return torch.full_like(text.tokens, self._blank_tag).index_copy_(0, words.places, tags)

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags, on the text's device."""
        if not isinstance(self.tagger, ProbabilisticTagger):
            raise UserError(f"A {self.tagger.kind} model gives no confidence. Train one with tagger=stacked.")
        words = self._prepare(text)
        if len(words.text.tokens):
            probabilities = self.tagger.probabilities(words.text).to(text.device)
        else:
            probabilities = torch.zeros(0, len(self.tagset), device=text.device)
        if words.places is None:
            return probabilities
        with_blanks = probabilities.new_zeros(len(text.tokens), len(self.tagset))
        with_blanks[:, self._blank_tag] = 1
        return with_blanks.index_copy_(0, words.places, probabilities)

    @overload
    def tag(self, text: str) -> list[TaggedSentence]: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[str]) -> TaggedSentence: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, text: Sequence[Sequence[str]]) -> list[TaggedSentence]: ...

    def tag(self, text: str | Sequence[str] | Sequence[Sequence[str]]) -> TaggedSentence | list[TaggedSentence]:
        """Return (word, tag) pairs for one sentence's tokens, or a list of those for raw text or for many sentences."""
        if isinstance(text, str):
            words_of = self.tokeniser.words_of
            return self.tag([[word for form in forms for word in words_of(form)] for forms, _ in self._split(text)])
        if len(text) > 0 and isinstance(text[0], str):
            return self.tag([[str(token) for token in text]])[0]
        tokens = Text.from_sentences(text)
        tags = tokens.strings(self.tag_ids(tokens), self.tagset)
        return [list(zip(words, names, strict=True)) for words, names in zip(text, tags, strict=True)]

    def annotate(self, text: str) -> list[list[Token]]:
        """Split raw text into sentences of tokens, each with its tag, its place in the text and its confidence."""
        sentences = list(self._place_words(text))
        words = Text.from_sentences([word.text for word in sentence] for sentence in sentences)
        if self.gives_confidence:
            best = self.probabilities(words).max(1)
            tags = iter(best.indices.tolist())
            confidences = iter(best.values.tolist())
        else:
            tags = iter(self.tag_ids(words).tolist())
            confidences = iter(())
        tagset = self.tagset
        return [
            [
                Token(word.text, tagset[next(tags)], word.start, word.end, word.space_after, next(confidences, None))
                for word in sentence
            ]
            for sentence in sentences
        ]

    def corrected(self, answers: Answers) -> Self:
        """Return a model that has these answers too. Where an earlier one says otherwise, these count."""
        every_answer = Answers(self.answers, self.labelled).followed_by(answers)
        tokeniser = self.tokeniser
        if any(map(WORD_SIGN.fullmatch, every_answer.words)):
            tokeniser = replace(tokeniser, hides_word_signs=False)
        model = replace(self, tokeniser=tokeniser, answers=every_answer.words)
        if not isinstance(self.tagger, CorrectableTagger):
            return model
        tagger = self.tagger.corrected(every_answer.in_forms(tokeniser.lookup_form))
        return replace(model, tagger=tagger, labelled=every_answer.sentences)

    def without_encoder(self) -> Self:
        """Return a model that needs no encoder. It keeps the answers, but not the estimate, which counted on that."""
        if not isinstance(self.tagger, EncodingTagger) or self.encoder is None:
            return self
        light = replace(self, tagger=self.tagger.without_encoder(), estimate=None, estimate_range=None)
        return light.corrected(Answers({}, [])) if self.answers or self.labelled else light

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

    @property
    def _blank_tag(self) -> int:
        return self.tagset.index(BLANK_TAG) if BLANK_TAG in self.tagset else 0

    def _overruled(self, text: Text, tags: Int[Tensor, " token"]) -> Int[Tensor, " token"]:
        """Give an answered word the first tag of its answer, wherever the tagger chose none of that answer's."""
        answers = Answers(self.answers, []).in_forms(self.tokeniser.lookup_form).words
        given = [answers.get(word.lower(), self.tagset) for word in text.words]
        allowed = tags.new_tensor([[tag in answer for tag in self.tagset] for answer in given])
        first_tags = tags.new_tensor([self.tagset.index(answer[0]) for answer in given])
        is_allowed = allowed.view(-1, len(self.tagset))[text.tokens, tags].bool()
        return torch.where(is_allowed, tags, first_tags[text.tokens])

    def _prepare(self, text: Text) -> _Words:
        """Put a text in lookup forms, and take out blank tokens, so that their neighbours are tagged as if adjacent."""
        places = None
        if not all(map(str.strip, text.words)):
            is_word = torch.tensor([bool(word.strip()) for word in text.words], device=text.device)[text.tokens]
            places = is_word.nonzero().squeeze(1)
            text = Text(text.words, text.tokens[places], offsets_of(is_word.long())[text.offsets]).compact()
        return _Words(text.map_words(self.tokeniser.lookup_form).to(self.device), places)

    def _split(self, text: str) -> Iterator[SpacedTokens]:
        lexicon = self.lexicon
        for paragraph in unwrap(text.splitlines()):
            yield from self.tokeniser.sentences(paragraph, lexicon)

    def _place_words(self, text: str) -> Iterator[list[_PlacedWord]]:
        """Find each token in the text. One with a space in it may have been written with any white space."""
        end = 0
        for sentence in self._split(text):
            placed = []
            for form in sentence.forms:
                start = text.index(form.partition(" ")[0], end)
                end = start
                for part in form.split(" "):
                    end = text.index(part, end) + len(part)
                words = self.tokeniser.words_of(form)
                placed += [_PlacedWord(word, start, end, False) for word in words[:-1]]
                placed.append(_PlacedWord(words[-1], start, end, text[end : end + 1].isspace()))
            yield placed

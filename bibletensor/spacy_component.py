"""A spaCy pipeline component: `nlp.add_pipe("bibletensor", config={"model": "wol.safetensors"})`."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, Token
from spacy.vocab import Vocab

from bibletensor.errors import UserError

# spaCy imports this module for every pipeline, so torch is imported only when a model is needed.
if TYPE_CHECKING:
    from bibletensor.taggers.model import Model

MODEL_FILE = "model.safetensors"
CONFIDENCE = "tag_confidence"  # This is the name of the token's extension attribute.

_UNIVERSAL_TO_UD = {".": "PUNCT", "CONJ": "CCONJ", "PRT": "PART"}


class Offsets(NamedTuple):
    """Where a token starts and ends in its text."""

    start: int
    end: int


class TaggerComponent:
    """Sets `tag_`, `pos_`, `lemma_` and `_.tag_confidence` on each token of a Doc, and can set its sentences."""

    def __init__(self, path: str | None, device: str, sets_sentences: bool = False) -> None:
        self._path = path
        self._device = device
        self._sets_sentences = sets_sentences
        self._model: Model | None = None
        if not Token.has_extension(CONFIDENCE):
            Token.set_extension(CONFIDENCE, default=None)

    @property
    def opened_model(self) -> "Model":
        """The model, which is opened at first use, since a saved pipeline brings its own copy.

        It is not named `model`, since spaCy reads that attribute of every component while it builds a pipeline.
        """
        if self._model is None:
            if self._path is None:
                raise UserError('The bibletensor component has no model. Add it with config={"model": PATH}.')
            self._model = self._open(Path(self._path))
        return self._model

    def __call__(self, doc: Doc) -> Doc:
        """Tag one Doc."""
        self._tag([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Tag many Docs, a batch at a time."""
        remaining = iter(docs)
        while batch := list(islice(remaining, batch_size)):
            self._tag(batch)
            yield from batch

    def to_disk(self, path: str | Path, **_: Any) -> None:
        """Copy the model into a saved pipeline."""
        self.opened_model.save(Path(path, MODEL_FILE))

    def from_disk(self, path: str | Path, **_: Any) -> Self:
        """Open the model of a saved pipeline."""
        self._model = self._open(Path(path, MODEL_FILE))
        return self

    def to_bytes(self, **_: Any) -> bytes:
        """Return the content of the model's file."""
        return self.opened_model.to_bytes()

    def from_bytes(self, content: bytes, **_: Any) -> Self:
        """Undo `to_bytes`."""
        with TemporaryDirectory() as folder:
            Path(folder, MODEL_FILE).write_bytes(content)
            return self.from_disk(folder)

    def _open(self, path: Path) -> "Model":
        from bibletensor.taggers.model import Model

        return Model.load(path, self._device)

    def split(self, text: str) -> list[list[Offsets]]:
        """Find the sentences and tokens of a text, as the model does. A multiword token stays one token."""
        from bibletensor.corpus.paragraphs import unwrap
        from bibletensor.taggers.tokens import place_words

        model = self.opened_model
        lexicon = model.lexicon
        paragraphs = unwrap(text.splitlines())
        sentences = chain.from_iterable(model.tokeniser.sentences(paragraph, lexicon) for paragraph in paragraphs)
        placed = place_words(text, sentences, model.tokeniser)
        return [list(dict.fromkeys(Offsets(word.start, word.end) for word in words)) for words in placed]

    def _sentence_spans(self, doc: Doc) -> list[Span]:
        """Return the Doc's sentences. If it has none marked, they are found here, and marked if that was asked for."""
        if doc.has_annotation("SENT_START"):
            return list(doc.sents)
        offsets = [token.idx for token in doc]
        found = {bisect_left(offsets, sentence[0].start) for sentence in self.split(doc.text)[1:]}
        starts = sorted((found | {0}) - {len(doc)})
        if self._sets_sentences:
            for token in doc:
                token.is_sent_start = token.i == 0 or token.i in found
        return [doc[start:end] for start, end in pairwise([*starts, len(doc)])]

    def _is_space(self, token: Token) -> bool:
        """Say whether a token only parts words, as white space and Ethiopic's wordspace do."""
        return token.is_space or not (
            token.is_alpha or token.is_ascii or self.opened_model.tokeniser.tokenise(token.text)
        )

    def _tag(self, docs: list[Doc]) -> None:
        from bibletensor.corpus.tagsets import TAGSETS, UD

        model = self.opened_model
        sentences = []
        for span in chain.from_iterable(map(self._sentence_spans, docs)):
            words = []
            for token in span:
                if self._is_space(token):
                    token.tag_ = "_SP"  # These are spaCy's own names for white space.
                    token.pos_ = "SPACE"
                else:
                    words.append(token)
            sentences.append(words)

        renaming = _UNIVERSAL_TO_UD if model.upos_tagset in TAGSETS.values() else {}
        annotated = model.annotate([[token.text for token in sentence] for sentence in sentences])
        for token, word in zip(chain.from_iterable(sentences), chain.from_iterable(annotated), strict=True):
            token.tag_ = word.tag
            if (upos := renaming.get(word.upos, word.upos)) in UD:
                token.pos_ = upos
            if word.lemma and not token.lemma:
                token.lemma_ = word.lemma
            if word.confidence is not None:
                token._.set(CONFIDENCE, word.confidence)


class ModelTokenizer:
    """Takes the place of a pipeline's tokenizer, and gives the sentences and tokens of a component's model.

    The tokenizer that it replaces is still saved and loaded, so a saved pipeline also opens without the component.
    """

    def __init__(self, vocab: Vocab, component: TaggerComponent, replaced: Any) -> None:
        self.vocab = vocab
        self._component = component
        self.to_disk = replaced.to_disk
        self.from_disk = replaced.from_disk
        self.to_bytes = replaced.to_bytes
        self.from_bytes = replaced.from_bytes

    def __call__(self, text: str) -> Doc:
        """Make a Doc that has the whole text. As in spaCy, what parts two words is a token unless it is one space."""
        sentences = self._component.split(text)
        sentence_starts = {sentence[0].start for sentence in sentences[1:]}
        bounds = sorted({0, len(text), *chain.from_iterable(chain.from_iterable(sentences))})
        words: list[str] = []
        spaces: list[bool] = []
        opens_sentence: list[bool | int | None] = []
        for start, end in pairwise(bounds):
            word = text[start:end]
            if words and word.startswith(" "):
                spaces[-1] = True
                word = word[1:]
            if word:
                opens_sentence.append(not words or start in sentence_starts)
                words.append(word)
                spaces.append(False)
        return Doc(self.vocab, words, spaces, sent_starts=opens_sentence)


@Language.factory(
    "bibletensor",
    default_config={"model": None, "device": "auto", "tokens": False, "sentences": False},
    assigns=["token.tag", "token.pos", "token.lemma"],
)
def make_component(
    nlp: Language, name: str, model: str | None, device: str, tokens: bool, sentences: bool
) -> TaggerComponent:
    """Make the component from the path of a model file. With `tokens`, the model also becomes the tokenizer."""
    component = TaggerComponent(model, device, sentences)
    if tokens:
        nlp.tokenizer = ModelTokenizer(nlp.vocab, component, nlp.tokenizer)
    return component

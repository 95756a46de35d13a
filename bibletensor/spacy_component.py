"""A spaCy pipeline component: `nlp.add_pipe("bibletensor", config={"model": "wol.safetensors"})`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Token

from bibletensor.errors import UserError

# spaCy imports this module for every pipeline, so torch is imported only when a model is needed.
if TYPE_CHECKING:
    from bibletensor.taggers.model import Model

MODEL_FILE = "model.safetensors"
CONFIDENCE = "tag_confidence"  # This is the name of the token's extension attribute.

_UNIVERSAL_TO_UD = {".": "PUNCT", "CONJ": "CCONJ", "PRT": "PART"}


class TaggerComponent:
    """Sets `tag_`, `pos_` and `_.tag_confidence` on each token of a Doc. It keeps the Doc's tokens."""

    def __init__(self, path: str | None, device: str) -> None:
        self._path = path
        self._device = device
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

    def _sentences(self, doc: Doc) -> Iterator[list[Token]]:
        """Give the Doc's sentences without their white space. If it has none marked, they are found here."""
        from bibletensor.corpus.sentences import SpacedTokens, split_sentences

        if doc.has_annotation("SENT_START"):
            yield from ([token for token in sentence if not token.is_space] for sentence in doc.sents)
            return
        words = [token for token in doc if not token.is_space]
        spaced = [bool(token.whitespace_) or token.i + 1 == len(doc) or token.nbor().is_space for token in words]
        remaining = iter(words)
        for sentence in split_sentences(
            SpacedTokens([token.text for token in words], spaced), self.opened_model.lexicon
        ):
            # An abbreviation comes back joined to its stop, so the Doc's tokens are counted off by their letters.
            letters = len("".join(sentence.forms))
            tokens = []
            while letters > 0:
                tokens.append(next(remaining))
                letters -= len(tokens[-1])
            yield tokens

    def _tag(self, docs: list[Doc]) -> None:
        from bibletensor.corpus.tagsets import TAGSETS, UD
        from bibletensor.corpus.text import Text

        model = self.opened_model
        sentences = [sentence for doc in docs for sentence in self._sentences(doc)]
        tokens = [token for sentence in sentences for token in sentence]
        text = Text.from_sentences([token.text for token in sentence] for sentence in sentences)
        if model.gives_confidence:
            best = model.probabilities(text).max(1)
            tag_ids = best.indices
            for token, confidence in zip(tokens, best.values.tolist(), strict=True):
                token._.set(CONFIDENCE, confidence)
        else:
            tag_ids = model.tag_ids(text)
        renaming = _UNIVERSAL_TO_UD if model.tagset in TAGSETS.values() else {}
        for token, tag_id in zip(tokens, tag_ids.tolist(), strict=True):
            tag = token.tag_ = model.tagset[tag_id]
            if renaming.get(tag, tag) in UD:
                token.pos_ = renaming.get(tag, tag)
        for token in (token for doc in docs for token in doc if token.is_space):
            token.tag_ = "_SP"  # These are spaCy's own names for white space.
            token.pos_ = "SPACE"


@Language.factory("bibletensor", default_config={"model": None, "device": "auto"}, assigns=["token.tag", "token.pos"])
def make_component(nlp: Language, name: str, model: str | None, device: str) -> TaggerComponent:
    """Make the component from the path of a model file."""
    return TaggerComponent(model, device)

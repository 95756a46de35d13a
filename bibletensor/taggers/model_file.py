"""The file that a model is kept in, and how earlier formats come forward.

Format 1 is that of 0.2.0. In format 2 the tokeniser and the stacked tagger know more, the estimate has a range, and
a model keeps the answers that corrected it. In format 3 the correction is apart from the tagger, and a model keeps
contexts of its words, its lexemes, a user's own tags, and edits to its lexicon.
"""

from pathlib import Path
from typing import NamedTuple

import torch

from bibletensor.corpus.answers import Answers, OwnTag
from bibletensor.corpus.edits import Edits
from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored, encode, stored_records
from bibletensor.taggers.correction.contexts import WordContexts
from bibletensor.taggers.correction.layer import Correction
from bibletensor.taggers.correction.mapping import TagMapping
from bibletensor.taggers.protocol import Tagger
from bibletensor.taggers.registry import FORMAT_1_MIGRATIONS, read_tagger

MODEL_FORMAT = 3


class ModelParts(NamedTuple):
    """What a model file holds. `Model` describes each part."""

    language: str
    tagger: Tagger
    tokeniser: Tokeniser
    dictionary: TagDictionary
    estimate: float | None
    estimate_range: tuple[float, float] | None
    contexts: WordContexts | None
    given: Answers
    correction: Correction | None
    edits: Edits
    lexemes: Lexemes | None


def encode_model(parts: ModelParts) -> bytes:
    """Return the content of a model's file."""
    is_in_tagger = parts.lexemes is getattr(parts.tagger, "lexemes", None)  # Then they are stored only there.
    return encode(
        model_format=MODEL_FORMAT,
        kind=parts.tagger.kind,
        language=parts.language,
        tagger=parts.tagger.to_stored(),
        tokeniser=parts.tokeniser.to_stored(),
        dictionary=parts.dictionary.to_stored(),
        estimate=parts.estimate,
        estimate_range=parts.estimate_range,
        contexts=parts.contexts and parts.contexts.to_stored(),
        answers=list(parts.given.words.items()),
        labelled=parts.given.sentences,
        own_tags=[[name, tag.upos, tag.description] for name, tag in parts.given.tags.items()],
        correction=parts.correction and parts.correction.to_stored(),
        edits=parts.edits.to_stored(),
        lexemes=None if is_in_tagger else parts.lexemes and parts.lexemes.to_stored(),
    )


def _migrate_format_1(stored: Stored) -> Stored:
    """Bring a model of format 1 to format 2, so that it looks every word up as it did."""
    # A tagger that tagged symbols by rule took the word signs of scripts for symbols too, and learned nothing of them.
    has_standard_tags = tuple(stored["dictionary"]["tagset"]) in TAGSETS.values()
    settings = stored["tagger"].get("emitter", stored["tagger"])
    tags_by_shape = has_standard_tags and settings.get("backoff", stored["kind"] == "stacked")
    tokeniser = stored["tokeniser"] | {
        "elided_words": [],
        "straightens_apostrophes": False,
        "attaches_apostrophes": False,
        "hides_word_signs": tags_by_shape,
        "syllables": None,
        "splits": None,
    }
    tagger = FORMAT_1_MIGRATIONS.get(stored["kind"], dict)(stored["tagger"])
    added: Stored = {"estimate_range": None, "answers": [], "labelled": []}
    return stored | added | {"model_format": 2, "tagger": tagger, "tokeniser": tokeniser}


def _migrate_format_2(stored: Stored) -> Stored:
    """Bring a model of format 2 to format 3. A stacked tagger keeps its own correction until it gets more answers."""
    correction = None
    if stored["answers"] and stored["kind"] != "stacked":
        dictionary = stored["dictionary"]
        mapping = TagMapping.identity(tuple(dictionary["tagset"]), dictionary["weights"].device)
        correction = {"mapping": mapping.to_stored(), "weights": None}
    added: Stored = {"contexts": None, "own_tags": [], "correction": correction, "edits": Edits().to_stored()}
    return stored | added | {"model_format": 3, "lexemes": None}


_MIGRATIONS = {1: _migrate_format_1, 2: _migrate_format_2}  # Each brings its format to the next.


def read_model(path: Path, device: torch.device) -> ModelParts:
    """Read a model of any format up to the present one."""
    cure = "Give a file from a run's models folder."
    with stored_records(path, "model", MODEL_FORMAT, None, device, cure) as records:
        stored = {name: records.stored(name) for name in records.plain}
        while stored["model_format"] != MODEL_FORMAT:
            stored = _MIGRATIONS[stored["model_format"]](stored)
        bounds = stored["estimate_range"]
        tokeniser = Tokeniser.from_stored(stored["tokeniser"])
        given = Answers(
            words={word: tuple(tags) for word, tags in stored["answers"]},
            sentences=[[(word, tag) for word, tag in sentence] for sentence in stored["labelled"]],
            tags={name: OwnTag(upos, description) for name, upos, description in stored["own_tags"]},
        )
        tagger = read_tagger(stored["kind"], stored["tagger"])
        return ModelParts(
            language=stored["language"],
            tagger=tagger,
            tokeniser=tokeniser,
            dictionary=TagDictionary.from_stored(stored["dictionary"]),
            estimate=stored["estimate"],
            estimate_range=None if bounds is None else (bounds[0], bounds[1]),
            contexts=stored["contexts"] and WordContexts.from_stored(stored["contexts"]),
            given=given,
            correction=stored["correction"] and Correction.from_stored(stored["correction"], given, tokeniser),
            edits=Edits.from_stored(stored["edits"]),
            lexemes=Lexemes.from_stored(stored["lexemes"]) if stored["lexemes"] else getattr(tagger, "lexemes", None),
        )

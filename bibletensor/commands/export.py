"""`bibletensor export`. Each function returns its export, and also writes it if it is given `out`.

`run` is the out folder of `train`. For a lexicon, an interlinear or a concordance it may be a Bible instead, with
another as `gloss`. The ending of `out` chooses the format, and an open text file gets the first of them.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from bibletensor.commands import export_lines
from bibletensor.commands.concordance import CONCORDANCE_ENDINGS, build_concordance, format_concordance
from bibletensor.commands.gloss_inputs import GlossInputs, find_gloss_inputs, load_other_model
from bibletensor.commands.interlinear import (
    INTERLINEAR_ENDINGS,
    bible_interlinear,
    format_interlinear,
    text_interlinear,
)
from bibletensor.commands.lexicon import LEXICON_ENDINGS, build_lexicon, format_lexicon
from bibletensor.commands.messages import tell
from bibletensor.commands.own_text import read_own_text
from bibletensor.commands.written_bible import read_first_bible
from bibletensor.corpus.glosses import Concordance, Interlinear, Lexicon
from bibletensor.errors import UserError
from bibletensor.formats.outputs import require_ending, require_free, write_file
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.runtime.collection import collecting_seldom
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import format_suffix
from bibletensor.taggers.model import Model

PathName = str | os.PathLike[str]
Out = PathName | TextIO | None

_TABLE_ENDINGS = (".tsv", ".txt")


class Output:
    """Where an export goes: a file, a stream or nowhere."""

    def __init__(self, out: Out, overwrite: bool) -> None:
        self._path = Path(out) if isinstance(out, str | os.PathLike) else None
        self._stream = None if isinstance(out, str | os.PathLike) else out
        self._overwrite = overwrite

    def choose_format(self, endings: Sequence[str]) -> str:
        """Return which of these endings the file has. A stream takes the first."""
        if self._path is None:
            return endings[0]
        if format_suffix(self._path) not in endings:
            raise UserError(f"--out: the ending of {self._path} says what to write. Use one of: {' '.join(endings)}")
        return format_suffix(self._path)

    def require_ending(self, endings: Sequence[str]) -> None:
        """Refuse a name that stands for another format than the only one that can be written."""
        require_ending(self._path, endings)

    def require_free(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse to replace a file unasked, or any of the export's inputs."""
        require_free(self._path, self._overwrite, inputs)

    def write(self, content: Callable[[], bytes | Iterable[str]]) -> None:
        """Write a file whole or not at all. Nothing is formatted if it would go nowhere."""
        if self._path is not None:
            self.require_free()  # It may have come into being while the export was made.
            write_file(self._path, content())
        elif self._stream is not None:
            pieces = content()
            self._stream.writelines([pieces.decode()] if isinstance(pieces, bytes) else pieces)


@collecting_seldom()
def export_lexicon(
    run: PathName,
    language: str | None = None,
    out: Out = None,
    *,
    gloss: PathName | None = None,
    model: Model | PathName | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Lexicon:
    """List each word with its count, tags, glosses and an example, as `.tsv`, `.xlsx`, `.csv` or `.lift`."""
    output = Output(out, overwrite)
    ending = output.choose_format(LEXICON_ENDINGS)
    inputs = _open(run, language, gloss, model, device, encoding)
    output.require_free(inputs.files())
    lexicon = build_lexicon(inputs)
    output.write(lambda: format_lexicon(lexicon, ending))
    return lexicon


@collecting_seldom()
def export_interlinear(
    run: PathName,
    language: str | None = None,
    out: Out = None,
    *,
    verses: str | None = None,
    text: PathName | None = None,
    gloss: PathName | None = None,
    model: Model | PathName | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Interlinear:
    """Gloss and tag the Bible, some `verses` of it, or the file `text`, as `.conllu`, `.html` or `.flextext`."""
    if verses is not None and text is not None:
        raise UserError("--verses chooses from the Bible, and --text takes its place. Give one of them.")
    output = Output(out, overwrite)
    ending = output.choose_format(INTERLINEAR_ENDINGS)
    inputs = _open(run, language, gloss, model, device, encoding)
    output.require_free(inputs.files() if text is None else [Path(text), *inputs.files()])
    if text is None:
        own_text = None
        interlinear = bible_interlinear(inputs, verses)
    else:
        tokeniser = inputs.model.tokeniser if inputs.model else read_first_bible(inputs).bible.tokeniser
        own_text = read_own_text(Path(text), tokeniser, encoding)
        interlinear = text_interlinear(inputs, own_text)
    output.write(lambda: format_interlinear(interlinear, ending, own_text))
    return interlinear


@collecting_seldom()
def export_concordance(
    run: PathName,
    language: str | None,
    word: str,
    out: Out = None,
    *,
    verses: str | None = None,
    gloss: PathName | None = None,
    model: Model | PathName | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Concordance:
    """List the verses of a word's lexeme, or the renderings of a gloss, as `.tsv`, `.xlsx`, `.csv` or `.html`."""
    output = Output(out, overwrite)
    ending = output.choose_format(CONCORDANCE_ENDINGS)
    inputs = _open(run, language, gloss, model, device, encoding)
    output.require_free(inputs.files())
    concordance = build_concordance(inputs, word, verses)
    output.write(lambda: format_concordance(concordance, ending))
    return concordance


def export_bible(
    run: PathName,
    language: str,
    out: Out = None,
    *,
    model: Model | PathName | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> str:
    """Tag the Bible, as CoNLL-U with a sentence for each verse, in the file's own numbering."""
    output = Output(out, overwrite)
    output.require_ending((".conllu", ".conll", ".txt"))
    stored, tagger = _open_tagger(run, language, model, device, output)
    output.require_free(stored.files(language).inputs())
    return _written(export_lines.tagged_bible(stored, language, tagger), output)


def export_dictionary(
    run: PathName,
    language: str,
    out: Out = None,
    *,
    model: Model | PathName | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> str:
    """List each word's projected tags with their shares of its votes, as TSV."""
    output = Output(out, overwrite)
    output.require_ending(_TABLE_ENDINGS)
    stored, tagger = _open_tagger(run, language, model, device, output)
    return _written(export_lines.tag_dictionary(stored, language, tagger), output)


def export_words(
    run: PathName, language: str, other: str, out: Out = None, *, overwrite: bool = False, device: str = "auto"
) -> str:
    """List the pairs of words that link both ways, the commonest first, as TSV."""
    return _export_pair(export_lines.word_pairs, _TABLE_ENDINGS, run, (language, other), Output(out, overwrite), device)


def export_links(
    run: PathName, language: str, other: str, out: Out = None, *, overwrite: bool = False, device: str = "auto"
) -> str:
    """Write a line of Pharaoh links with scores, such as `0-1:0.98`, for each passage that both Bibles have."""
    return _export_pair(export_lines.scored_links, (".txt",), run, (language, other), Output(out, overwrite), device)


def export_bitext(
    run: PathName, language: str, other: str, out: Out = None, *, overwrite: bool = False, device: str = "auto"
) -> str:
    """Write the passages of `export_links`, each as its reference, a tab and `source ||| target`."""
    return _export_pair(export_lines.bitext, (".txt", ".tsv"), run, (language, other), Output(out, overwrite), device)


def _open(
    run: PathName,
    language: str | None,
    gloss: PathName | None,
    model: Model | PathName | None,
    device: str,
    encoding: str | None,
) -> GlossInputs:
    gloss_name = None if gloss is None else os.fspath(gloss)
    return find_gloss_inputs(Path(run), language, gloss_name, model, resolve_device(device), encoding)


def _open_tagger(
    run: PathName, language: str, model: Model | PathName | None, device: str, output: Output
) -> tuple[StoredRun, Model]:
    stored = StoredRun(Path(run), resolve_device(device))
    output.require_free(stored.inputs())
    if model is None:
        return stored, stored.model(language)
    if not isinstance(model, Model):
        output.require_free([Path(model)])
    return stored, load_other_model(model, language, stored.device)


def _export_pair(
    lines: Callable[[export_lines.LinkedPair], Iterator[str]],
    endings: Sequence[str],
    run: PathName,
    names: tuple[str, str],
    output: Output,
    device: str,
) -> str:
    output.require_ending(endings)
    stored = StoredRun(Path(run), resolve_device(device))
    output.require_free([*stored.inputs(), *(path for name in names for path in stored.files(name).inputs())])
    tensor = stored.tensor(*names)
    if doubt := stored.doubt_about_links(tensor):
        tell(doubt)
    return _written(lines(export_lines.LinkedPair(stored, tensor, *names)), output)


def _written(lines: Iterable[str], output: Output) -> str:
    text = "".join(lines)
    output.write(lambda: [text])
    return text

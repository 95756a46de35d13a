"""Treebanks as tagged text."""

from collections.abc import Sequence
from pathlib import Path

from bibletensor.corpus.tagsets import conversion
from bibletensor.corpus.text import TaggedText
from bibletensor.errors import UserError
from bibletensor.formats.conllu import UPOS, read_conllu, tagged_words
from bibletensor.formats.files import describe, read_lines
from bibletensor.formats.tagged import as_tagged


def read_treebank(paths: Sequence[Path], tagset: Sequence[str]) -> TaggedText:
    """The files' sentences, less those without a word: some UD treebanks ship `_` for every form."""
    sentences, known = [], conversion(tagset)
    for path in paths:
        found = [tagged_words(path, sentence, UPOS, known) for sentence in read_conllu(path, read_lines(path))]
        if not any(tag for sentence in found for _, tag in sentence):
            raise UserError(f"{describe(path)} holds no tagged sentences. Replace it or move it away.")
        sentences += [sentence for sentence in found if any(word != "_" for word, _ in sentence)]
    if not sentences:
        raise UserError(f"{paths[0]} has _ for every word. Add the treebank's text, or move it away.")
    return as_tagged(sentences, tagset)

"""Treebanks as tagged text."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.tagsets import UD, conversion
from bibletensor.corpus.text import TaggedText
from bibletensor.errors import UserError
from bibletensor.formats.conllu import UPOS, XPOS, Sentence, read_conllu, tagged_words
from bibletensor.formats.tagged import as_tagged
from bibletensor.runtime.files import describe, error_at, read_lines


class _TagSource(NamedTuple):
    """The column that a treebank's tags are read from, and what each becomes."""

    column: int
    conversion: Mapping[str, str]


def read_tag_map(paths: Sequence[Path], tagset: Sequence[str]) -> dict[str, str]:
    """Read `fine<TAB>coarse` lines as a conversion to `tagset`."""
    known = conversion(tagset)
    mapping = {}
    for path in paths:
        for number, line in read_lines(path):
            fields = line.split()
            is_comment = line.startswith("#") and len(fields) != 2
            if len(fields) == 2 and fields[1].upper() in known:
                mapping[fields[0]] = known[fields[1].upper()]
            elif fields and not is_comment:
                cure = " For a map to the 12 tags, add tagset=universal." if tuple(tagset) == UD else ""
                raise error_at(path, number, f"expected a tag, a tab and one of: {' '.join(tagset)}.{cure}")
    return mapping


def _tag_source(sentences: Sequence[Sentence], known: Mapping[str, str], tag_map: Mapping[str, str]) -> _TagSource:
    """Choose the column and the conversion that fit most words. A map wins a tie, since the user supplied it."""

    def fitting_words(source: _TagSource) -> int:
        return sum(row[source.column] in source.conversion for sentence in sentences for row in sentence.words)

    return max((_TagSource(XPOS, tag_map), _TagSource(UPOS, tag_map), _TagSource(UPOS, known)), key=fitting_words)


def read_treebank(paths: Sequence[Path], tagset: Sequence[str], tag_maps: Sequence[Path] = ()) -> TaggedText:
    """Read the files' sentences, less those without a word: some UD treebanks ship `_` for every form."""
    tag_map = read_tag_map(tag_maps, tagset)
    sentences = []
    for path in paths:
        parsed: Iterable[Sentence] = read_conllu(path, read_lines(path))
        source = _TagSource(UPOS, conversion(tagset))
        if tag_map:
            parsed = list(parsed)
            source = _tag_source(parsed, source.conversion, tag_map)
        found = [tagged_words(path, sentence, source.column, source.conversion) for sentence in parsed]
        if not any(tag for sentence in found for _, tag in sentence):
            raise UserError(f"{describe(path)} holds no tagged sentences. Replace it or move it away.")
        sentences += [sentence for sentence in found if any(word != "_" for word, _ in sentence)]
    if not sentences:
        raise UserError(f"{paths[0]} has _ for every word. Add the treebank's text, or move it away.")
    return as_tagged(sentences, tagset)

"""Treebanks as tagged text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bibletensor.corpus.tagsets import UD, conversion
from bibletensor.corpus.text import TaggedText
from bibletensor.errors import UserError
from bibletensor.formats.conllu import UPOS, XPOS, Sentence, read_conllu, tagged_words
from bibletensor.formats.tagged import as_tagged
from bibletensor.runtime.files import describe, error_at, read_lines


def read_tag_map(paths: Sequence[Path], tagset: Sequence[str]) -> dict[str, str]:
    """`fine<TAB>coarse` lines, as a conversion to `tagset`."""
    known, mapping = conversion(tagset), {}
    for path in paths:
        for number, line in read_lines(path):
            fields = line.split()
            if len(fields) == 2 and fields[1] in known:
                mapping[fields[0]] = known[fields[1]]
            elif fields and not (line.startswith("#") and len(fields) != 2):
                cure = " For a map to the 12 tags, add tagset=universal." * (tuple(tagset) == UD)
                raise error_at(path, number, f"expected a tag, a tab and one of: {' '.join(tagset)}.{cure}")
    return mapping


def _column(
    sentences: Sequence[Sentence], known: Mapping[str, str], tag_map: Mapping[str, str]
) -> tuple[int, Mapping[str, str]]:
    """The column and conversion that fit most words. A map comes first, since the user supplied it."""
    if not tag_map:
        return UPOS, known
    choices = (XPOS, tag_map), (UPOS, tag_map), (UPOS, known)
    return max(choices, key=lambda choice: sum(row[choice[0]] in choice[1] for own in sentences for row in own.words))


def read_treebank(paths: Sequence[Path], tagset: Sequence[str], tag_maps: Sequence[Path] = ()) -> TaggedText:
    """The files' sentences, less those without a word: some UD treebanks ship `_` for every form."""
    sentences, tag_map = [], read_tag_map(tag_maps, tagset)
    for path in paths:
        parsed = list(read_conllu(path, read_lines(path)))
        column = _column(parsed, conversion(tagset), tag_map)
        found = [tagged_words(path, sentence, *column) for sentence in parsed]
        if not any(tag for sentence in found for _, tag in sentence):
            raise UserError(f"{describe(path)} holds no tagged sentences. Replace it or move it away.")
        sentences += [sentence for sentence in found if any(word != "_" for word, _ in sentence)]
    if not sentences:
        raise UserError(f"{paths[0]} has _ for every word. Add the treebank's text, or move it away.")
    return as_tagged(sentences, tagset)

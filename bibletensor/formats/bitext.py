"""`source ||| target` lines in, Pharaoh links out."""

from itertools import pairwise
from pathlib import Path

from bibletensor.alignment.symmetrisation import TokenPairs
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.errors import UserError
from bibletensor.runtime.files import describe, error_at, read_lines

LONGEST_SIDE = 4096  # tokens


def read_bitext(path: Path) -> tuple[Text, Text]:
    """A sentence pair for every line. A blank line is two empty sentences."""
    sources, targets = [], []
    for number, line in read_lines(path):
        sides = line.split("|||") if line.strip() else ["", ""]
        if len(sides) != 2:
            raise error_at(path, number, f"found {len(sides) - 1} of |||. Write it as: source ||| target.")
        if len(line) > 2 * LONGEST_SIDE and max(len(side.split()) for side in sides) > LONGEST_SIDE:
            raise error_at(path, number, f"a side has more than the limit of {LONGEST_SIDE} tokens. Split the line.")
        sources.append(sides[0])
        targets.append(sides[1])
    if not sources:
        raise UserError(f"{describe(path)} is empty. Give lines of the form: source ||| target.")
    return Text.from_sentences(map(str.split, sources)), Text.from_sentences(map(str.split, targets))


def sentence_links(pairs: TokenPairs, source: Text, target: Text) -> list[list[tuple[int, int]]]:
    """Each sentence pair's links, as zero-based (source, target) positions."""
    sizes = source.sentence_ids()[pairs.source].bincount(minlength=source.sentence_count)
    links = list(zip(source.positions()[pairs.source].tolist(), target.positions()[pairs.target].tolist(), strict=True))
    return [links[start:end] for start, end in pairwise(offsets_of(sizes).tolist())]


def format_pharaoh(links: list[tuple[int, int]]) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)

"""Any Bible file, by what it holds."""

import re
from pathlib import Path

from bibletensor.corpus.bible import Verse
from bibletensor.errors import UserError
from bibletensor.formats.ces import read_ces
from bibletensor.formats.files import open_binary, read_bytes, read_lines
from bibletensor.formats.pbc import VERSE_LINE, read_pbc
from bibletensor.formats.xml import parse_xml
from bibletensor.formats.zefania import read_zefania

BIBLE_SUFFIXES = (".xml", ".txt")
MOST_MEGABYTES = 256  # unpacked; a whole Bible with word-level markup is about 30

_XML_READERS = {"cesdoc": read_ces, "xmlbible": read_zefania}
_DECLARED_LANGUAGE = re.compile(rb"(?:iso639=[\"']|<language>\s*|ISO.639-3:\s*)([a-z]{2,3})\b", re.IGNORECASE)


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_bible(path: Path) -> bool:
    """As opposed to plain or tagged text."""
    lines = (line for _, line in read_lines(path) if line.strip() and not line.startswith("#"))
    return format_suffix(path) == ".xml" or bool(VERSE_LINE.fullmatch(next(lines, "")))


def read_verses(path: Path) -> list[Verse]:
    """Every verse, in the file's order and numbering, before any cleaning."""
    if format_suffix(path) == ".xml":
        content = read_bytes(path, MOST_MEGABYTES)
        if not content.strip():
            raise UserError(f"{path} is empty. Replace it or move it away.")
        root = parse_xml(path, content)
        if root.tag not in _XML_READERS:
            raise UserError(f"{path} is XML with the root <{root.tag}>. Give a CES or Zefania Bible.")
        verses = list(_XML_READERS[root.tag](path, root))
    else:
        verses = list(read_pbc(path, read_lines(path, MOST_MEGABYTES)))
    if not any(verse.text for verse in verses):
        raise UserError(f"{path} holds no verses. Replace it or move it away.")
    return verses


def declared_language(path: Path) -> str | None:
    """The language code in a file's header, if any."""
    with open_binary(path) as file:
        match = _DECLARED_LANGUAGE.search(file.read(1 << 16))
    return match[1].decode().lower() if match else None

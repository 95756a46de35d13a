"""What LIFT and FLExText share."""

import re
from pathlib import Path

from lxml import etree

from bibletensor.errors import UserError
from bibletensor.formats.xml import parse_xml
from bibletensor.runtime.files import format_suffix, read_bytes

Element = etree._Element

MOST_MEGABYTES = 256  # A New Testament's interlinear has about 65.

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_root(path: Path, name: str, encoding: str | None) -> Element:
    """Read a document whose root must have this name."""
    root = parse_xml(path, read_bytes(path, MOST_MEGABYTES), encoding)
    if root.tag != name:
        raise UserError(f"{path} is not a {format_suffix(path)} file, whose root is <{name}>. Export it again as one.")
    return root


def printable(text: str) -> str:
    """Leave out the control characters that XML cannot hold."""
    return _FORBIDDEN.sub("", text)


def add_element(parent: Element, name: str, text: str | None = None, /, **attributes: str) -> Element:
    """Append a child element and return it."""
    child = etree.SubElement(parent, name, {key: printable(value) for key, value in attributes.items()})
    if text is not None:
        child.text = printable(text)
    return child


def serialise(root: Element) -> bytes:
    """Return an indented document in UTF-8."""
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)

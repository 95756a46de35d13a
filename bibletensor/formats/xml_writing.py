"""What the writers of XML formats share."""

import re

from lxml import etree

Element = etree._Element

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Leave out the control characters that XML cannot hold."""
    return _FORBIDDEN.sub("", text)


def add_element(parent: Element, name: str, text: str | None = None, **attributes: str) -> Element:
    """Append a child element and return it."""
    child = etree.SubElement(parent, name, {key: printable(value) for key, value in attributes.items()})
    if text is not None:
        child.text = printable(text)
    return child


def serialise(root: Element) -> bytes:
    """Return an indented document in UTF-8."""
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)

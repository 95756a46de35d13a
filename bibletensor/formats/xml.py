"""What the XML formats share."""

from collections.abc import Collection, Iterator
from pathlib import Path

from lxml import etree

from bibletensor.errors import UserError
from bibletensor.runtime.files import error_at

Element = etree._Element


def parse_xml(path: Path, content: bytes) -> Element:
    """The root, with names in lower case and without namespaces. External entities are never read."""
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)  # type: ignore[arg-type]
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} is truncated or is not well-formed XML: {error.msg}. Mend it or get it again."
        ) from None
    for element in root.iter("*"):
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def text_of(element: Element, left_out: Collection[str], breaks: Collection[str]) -> str:
    """The text inside an element, less the elements `left_out`, with a space for each of `breaks`."""

    def pieces(node: Element) -> Iterator[str]:
        yield node.text or ""
        for child in node:
            yield " " * (child.tag in breaks)
            if child.tag not in left_out:
                yield from pieces(child)
            yield child.tail or ""

    return " ".join("".join(pieces(element)).split())


def number_of(path: Path, element: Element, attribute: str) -> int:
    value = (element.get(attribute) or "").strip()
    if not value.isdecimal() or len(value) > 3:
        raise error_at(path, element.sourceline, f"{attribute} is '{value}'. Make it a number below 1000.")  # type: ignore[arg-type]
    return int(value)

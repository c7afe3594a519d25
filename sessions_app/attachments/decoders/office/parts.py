"""Helpers for reading the XML parts of an Office file.

Element names are matched without their namespace, since Word text and Office drawings use mostly the same
names.
"""

from lxml import etree
from pptx.opc.package import Part

Element = etree._Element
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


def parsed(part: Part) -> Element:
    return etree.fromstring(part.blob, _PARSER)


def related(part: Part, *kinds: str) -> list[Part]:
    links = (link for link in part.rels.values() if not link.is_external)
    return [link.target_part for link in links if link.reltype.rpartition("/")[2] in kinds]


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find("/".join(f"{{*}}{step}" for step in path.split("/")))


def attribute(element: Element | None, name: str = "val") -> str:
    pairs = () if element is None else element.items()
    return next((str(value) for key, value in pairs if str(key).rpartition("}")[2] == name), "")


def link_id(element: Element | None, name: str = "id") -> str:
    """The id of a relationship, which an element may have beside an `id` of its own."""
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return "" if element is None else element.get(f"{{{namespace}}}{name}", "")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")

"""Reading a callback's XML."""

import re
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from channels_app.platforms.base import Malformed

# XML cannot hold these, and one that a user pasted must not cost them the message.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_fields(document: bytes) -> dict[str, str]:
    """The text of each child of the root, and of each grandchild as "Child/Grandchild".

    Always UTF-8, whatever the document declares.
    """
    try:
        root = fromstring(_NOT_IN_XML.sub("\ufffd", document.decode(errors="replace")), forbid_dtd=True)
    except (ParseError, DefusedXmlException):
        raise Malformed("The message must be well-formed XML with no DTD.") from None
    inner = {f"{child.tag}/{each.tag}": _text(each) for child in root for each in child}
    return {child.tag: _text(child) for child in root} | inner


def _text(element: Element) -> str:
    """A group's is a list of all the texts in it."""
    if len(element):
        return ", ".join(filter(None, map(str.strip, element.itertext())))
    return element.text or ""

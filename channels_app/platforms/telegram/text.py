"""A message's text, and the mentions in it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from channels_app.platforms.mentions import MessageText
from channels_app.platforms.payload import Fields
from channels_app.platforms.telegram.identity import Identity

# Entities can be missing, and Telegram marks none in a command typed with a full-width slash.
_USERNAME = re.compile(r"(?P<command>(?<![\w/])[/／]\w+)?@(?P<name>\w+)", re.ASCII)
_PART_OF_AN_ADDRESS = re.compile(r"[\w/]", re.ASCII)
_VERBATIM_ENTITIES = ("code", "pre", "url", "email")


@dataclass(frozen=True)
class _Entity:
    kind: str
    start: int
    end: int
    fields: Fields


@dataclass(frozen=True, order=True)
class _Mention:
    start: int
    end: int
    name: str
    is_of_bot: bool


def read_text(message: Fields, identity: Identity) -> MessageText:
    field, entities_field = ("text", "entities") if "text" in message else ("caption", "caption_entities")
    typed = message.optional_text(field)
    entities = _locate(message.children(entities_field), typed)
    mentions = [*_by_username(typed, entities, identity), *_by_user_id(typed, entities, identity)]
    result, position = MessageText(), 0
    for mention in sorted(mentions):
        if mention.start < position:
            continue
        result.add(typed[position : mention.start])
        if mention.is_of_bot:
            result.add_bot_mention()
        else:
            result.add_other_mention(mention.name)
        position = mention.end
    result.add(typed[position:])
    return result


def _locate(entities: list[Fields], text: str) -> list[_Entity]:
    """Turn offsets in UTF-16 units into indexes, dropping the entities that lie outside the text."""
    if not entities:
        return []
    offsets = [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]
    located = []
    for entity in entities:
        offset, length = entity.integer("offset"), entity.integer("length")
        if 0 <= offset < offset + length <= offsets[-1]:
            start, end = bisect_left(offsets, offset), bisect_left(offsets, offset + length)
            located.append(_Entity(entity.text("type"), start, end, entity))
    return sorted(located, key=lambda entity: entity.start)


def _by_username(text: str, entities: list[_Entity], identity: Identity) -> Iterator[_Mention]:
    marked = {entity.start for entity in entities if entity.kind == "mention"}
    verbatim = _covered([entity for entity in entities if entity.kind in _VERBATIM_ENTITIES])
    for found in _USERNAME.finditer(text):
        at, name = found.start("name") - 1, found["name"]
        if at in verbatim:
            continue
        if found["command"]:
            if identity.has_username(name):
                yield _Mention(at, found.end(), name, is_of_bot=True)
        elif at == 0 or at in marked or not _PART_OF_AN_ADDRESS.match(text, at - 1):
            yield _Mention(at, found.end(), name, identity.has_username(name))


def _by_user_id(text: str, entities: list[_Entity], identity: Identity) -> Iterator[_Mention]:
    reached = 0
    for entity in entities:
        if entity.kind == "text_mention" and entity.start >= reached:
            name = text[entity.start : entity.end].removeprefix("@")
            yield _Mention(
                entity.start, entity.end, name, identity.has_id(entity.fields.child("user").id("id"))
            )
            reached = entity.end


def _covered(entities: list[_Entity]) -> set[int]:
    indexes: set[int] = set()
    reached = 0
    for entity in entities:
        indexes.update(range(max(entity.start, reached), entity.end))
        reached = max(reached, entity.end)
    return indexes

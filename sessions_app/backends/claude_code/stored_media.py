"""Keeping images and PDFs out of stored transcripts, which hold the id of the attachment instead."""

from collections.abc import Callable, Sequence

from sessions_app.backends.base import PromptMessage
from sessions_app.backends.claude_code.transcript import Entry, blocks_of
from sessions_app.backends.loose_json import as_object, as_text
from sessions_app.backends.media import Block, encoded, text_block

_ID_KEY = "attachment_id"


def without_media(entries: Sequence[Entry], messages: Sequence[PromptMessage]) -> list[Entry]:
    """An image that the program re-encoded is kept as it is, since the next request must repeat those
    bytes."""
    ids = {encoded(media): media.id for message in messages for media in message.media}

    def emptied(block: Block) -> Block:
        source = as_object(block.get("source"))
        if media_id := ids.get(as_text(source.get("data"))):
            return block | {"source": source | {"data": ""}, _ID_KEY: media_id}
        return block

    return _with_blocks(entries, emptied)


def with_media(entries: Sequence[Entry], messages: Sequence[PromptMessage]) -> list[Entry]:
    shown = {media.id: media for message in messages for media in message.media}

    def filled(block: Block) -> Block:
        if _ID_KEY not in block:
            return block
        media = shown.get(block[_ID_KEY])
        if not (data := media and encoded(media)):
            return text_block(f"[{block['type']} that is no longer available]")
        rest = {name: value for name, value in block.items() if name != _ID_KEY}
        return rest | {"source": block["source"] | {"data": data}}

    return _with_blocks(entries, filled)


def _with_blocks(entries: Sequence[Entry], change: Callable[[Block], Block]) -> list[Entry]:
    return [
        entry | {"message": entry["message"] | {"content": list(map(change, blocks))}}
        if entry.get("type") == "user" and (blocks := blocks_of(entry))
        else entry
        for entry in entries
    ]

"""For a table of message types: what the model must get of each, and what the sender must be told."""

from dataclasses import dataclass

from tests.support.files import files_in, picture
from tests.support.prompts import said

PICTURE, NOTES = picture(), b"Twelve boxes"


@dataclass(frozen=True)
class Row:
    type: str
    content: dict
    text: str = ""
    has_picture: bool = False
    has_notes: bool = False
    told: str = ""  # a part of the notice
    variant: str = ""

    def __str__(self):
        return f"{self.type} {self.variant}".strip()


def check_reading(row, bot, model):
    """Return what the model was sent."""
    prompt = "\n".join(text for call in model.calls for text in said(call))
    for line in row.text.splitlines():
        assert line in prompt, prompt
    assert [file for call in model.calls for file in files_in(call)] == [PICTURE] * row.has_picture
    assert (NOTES.decode() in prompt) == row.has_notes
    notices = [text for text in bot.texts() if text != "Noted."]
    assert [row.told in notice for notice in notices] == ([True] if row.told else []), notices
    return prompt

"""Showing the model people's names where a platform gave only their ids."""

from collections.abc import Mapping

from sessions_app.attachments.fetcher import fetcher
from sessions_app.attachments.showing import clean_name
from sessions_app.core.text import name_in_label, with_names
from sessions_app.models import Attachment
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.turns.run import TurnRun


def fill_in_names(run: TurnRun) -> None:
    """Call before the turn's first model request, so that all later requests have the same text."""
    unnamed = run.unnamed_ids
    if not (unnamed and run.session.chat and (names := fetcher().names(run.session.chat, unnamed))):
        return
    with run.commit():
        for message in run.session.messages.filter(number__gte=run.first_new_number):
            message.update(label=_label(message.label, names), content=with_names(message.content, names))
        for inbound in run.turn.inbound_messages.all():
            inbound.update(label=_label(inbound.label, names), text=with_names(inbound.text, names))
        for quote in Attachment.objects.filter(inbound__turn=run.turn, kind=Attachment.Kind.QUOTE):
            author = clean_name(names.get(quote.name.removeprefix("@"), quote.name))
            quote.update(name=author, text=with_names(quote.text, names))
        run.session.update(title=with_names(run.session.title, names)[:TITLE_CHARS])


def _label(label: str, names: Mapping[str, str]) -> str:
    """In a group, a label starts with who spoke."""
    sender, separator, rest = label.partition(";")
    return f"{name_in_label(names[sender])}{separator}{rest}" if sender in names else label

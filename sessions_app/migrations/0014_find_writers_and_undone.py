"""Recall needs to know whose each direct chat is, and which messages were taken back."""

from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Max, Min

from sessions_app.migrations._operations import update_each


def find_writers(apps: Any, schema_editor: Any) -> None:
    chats, inbound, sessions, messages = (
        apps.get_model("sessions_app", name)._default_manager
        for name in ("Chat", "InboundMessage", "Session", "Message")
    )
    writers = defaultdict(set)  # by chat; of many, only the first and the last
    for rows, chat, column in (
        (inbound.all(), "chat", "sender"),
        (sessions.filter(owner__placeholder_for=None), "chat", "owner"),
        (messages.filter(sender__isnull=False), "session__chat", "sender"),
    ):
        ends = rows.order_by().values_list(chat).annotate(Min(column), Max(column))
        for chat_id, *found in ends.iterator():
            writers[chat_id].update(filter(None, found))
    places = defaultdict(list)
    direct = chats.filter(chat_type="dm").values_list(
        "pk", "tenant", "channel", "own_platform", "external_id"
    )
    for pk, *place in direct.iterator():
        places[tuple(place)].append(pk)
    alone, shared = [], []
    for pks in places.values():
        everyone = set().union(*(writers[pk] for pk in pks))
        has_a_shared_chat = any(len(writers[pk]) > 1 for pk in pks)
        for pk in pks:
            if has_a_shared_chat or (writers[pk] and len(everyone) > 1):
                shared.append((pk, True))
            elif writers[pk]:
                alone.append((pk, *writers[pk]))
    update_each(chats.model, "writer", alone)
    update_each(chats.model, "has_several_writers", shared)


def mark_undone(apps: Any, schema_editor: Any) -> None:
    sessions, messages = (
        apps.get_model("sessions_app", name)._default_manager for name in ("Session", "Message")
    )
    rewound = sessions.filter(end_reason__in=("undo", "retry"))
    children = sessions.filter(parent__in=rewound, link="continue").exclude(chat=None).order_by("-number")
    kept = dict(
        children.values_list("parent_id", "inherited_count")
    )  # by the first child, which the command made
    undone = defaultdict(list)
    for pk, count in rewound.values_list("pk", "message_count"):
        first, last = kept.get(pk, count) + 1, count
        while pk and first <= last:  # what it took back, it may have inherited
            parent_id, inherited = sessions.values_list("parent_id", "inherited_count").get(pk=pk)
            undone[pk].append((first, last))
            pk, last = parent_id, min(last, inherited)
    for pk, spans in undone.items():
        for span in spans:
            messages.filter(session=pk, number__range=span).update(withheld_as="undone")


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0013_memory")]

    operations = [
        migrations.RunPython(find_writers, migrations.RunPython.noop),
        migrations.RunPython(mark_undone, migrations.RunPython.noop),
    ]

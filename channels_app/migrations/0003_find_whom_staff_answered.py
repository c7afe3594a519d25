"""Works out whom each stored message from staff answered, as `staff_actions.send` now records."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import migrations
from django.db.models import Q

from sessions_app.migrations._operations import update_each

_SAME_SEND = timedelta(seconds=5)
_FROM_STAFF = Q(label__startswith="your human colleague ") | Q(label__startswith="a human colleague of yours")


class Heard:
    """What a chat had sent, read once from its start up to later and later moments."""

    def __init__(self, inbound: Iterator[Any], replied_to: set[str]) -> None:
        self.inbound, self.next, self.last = inbound, next(inbound, None), None
        self.senders: dict[str, set[str]] = {external_id: set() for external_id in replied_to}

    def addressees(self, at: datetime, reply_to: str) -> str:
        waiting = set()  # since staff last wrote
        while (one := self.next) and one.created_at <= at:
            if one.external_id in self.senders:
                self.senders[one.external_id].add(one.sender_id)
            if one.state == "while_paused":
                waiting.add(one.sender_id)
            if one.state != "refused" and not (self.last and self.last.pk > one.pk):
                self.last = one
            self.next = next(self.inbound, None)
        last = self.last
        if reply_to and not (last and last.external_id == reply_to):
            senders = self.senders[reply_to]
        else:
            senders = (waiting if last and last.state == "while_paused" else set()) | {
                last and last.sender_id
            }
        return " ".join(sorted(filter(None, senders)))


def find_addressees(apps: Any, schema_editor: Any) -> None:
    inbound = apps.get_model("sessions_app.InboundMessage").objects.order_by("created_at")
    inbound = inbound.values_list("pk", "created_at", "external_id", "state", "sender_id", named=True)
    messages = apps.get_model("sessions_app.Message").objects.filter(_FROM_STAFF, role="note")
    notes = apps.get_model("sessions_app.ChatNote").objects.filter(by_staff=True)
    deliveries = apps.get_model("channels_app.Delivery").objects.filter(kind="staff").order_by("created_at")
    written, sent, found = defaultdict(list), defaultdict(deque), defaultdict(list)
    for rows, chat in ((messages, "session__chat_id"), (notes, "chat_id")):
        for chat_id, at, pk in rows.values_list(chat, "created_at", "pk"):
            written[chat_id].append((at, pk, rows.model))
    written.pop(None, None)
    for part in deliveries.values_list("pk", "chat_id", "created_at", "reply_to", named=True):
        sent[part.chat_id].append(part)
    for chat_id, answers in written.items():
        line = sent[chat_id]
        rows = inbound.filter(chat=chat_id).iterator()
        heard = Heard(rows, {part.reply_to for part in line})
        for at, pk, model in sorted(answers, key=lambda one: one[0]):
            parts = []
            while line and line[0].created_at <= at:
                if (part := line.popleft()).created_at >= at - _SAME_SEND:
                    parts.append(part)
            ids = heard.addressees(at, parts[-1].reply_to if parts else "")
            found[model].append((pk, ids))
            found[deliveries.model] += [(part.pk, ids) for part in parts]
        rows.close()
    for model, values in found.items():
        update_each(model, "addressee_ids", values)


class Migration(migrations.Migration):
    dependencies = [("channels_app", "0002_new_fields"), ("sessions_app", "0004_storable_extra_body")]

    operations = [migrations.RunPython(find_addressees, migrations.RunPython.noop)]

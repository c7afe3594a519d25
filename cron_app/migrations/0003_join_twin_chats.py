"""Gives each place on a platform one chat, with its channel's agent.

The first release made another chat whenever the agent had changed. This is here because it writes the tables
of all three apps.
"""

import hashlib
import heapq
from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Max, Model, QuerySet, TextField, Value
from django.db.models.functions import Concat, Substr
from django.utils import timezone

from sessions_app.migrations._operations import update_each

API_SERVER = "api_server"
BATCH = 500
LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)


def upgrade(apps: Apps, schema_editor: Any) -> None:
    mark_http_states(apps)
    joined = {}
    for channel in apps.get_model("channels_app.Channel").objects.select_related("agent"):
        chats = apps.get_model("sessions_app.Chat").objects.filter(
            tenant_id=channel.tenant_id, channel=channel.slug
        )
        if channel.slug == API_SERVER:  # its callers choose their agent, so it has no twins
            default = channel.agent.slug if channel.agent else "main"
            chats.filter(agent__slug=default).update(follows_channel=None)
            chats.exclude(agent__slug=default).update(follows_channel=False)
            continue
        by_id = defaultdict(list)
        for pk, external_id in chats.values_list("pk", "external_id").iterator():
            by_id[external_id].append(pk)
        groups = list(by_id.values())
        for start in range(0, len(groups), BATCH):
            # By key alone, or SQLite reads all of the tenant's chats for each batch.
            batch = chats.model.objects.filter(pk__in=list(chain(*groups[start : start + BATCH])))
            joined |= upgrade_chats(apps, batch, channel.agent)
    rename_in_records(apps, joined)


def mark_http_states(apps: Apps) -> None:
    """Names the agent in each `http` agent's stored state, so that a chat's next agent is not sent it."""
    for agent in apps.get_model("sessions_app.Agent").objects.filter(backend="http"):
        answers = apps.get_model("sessions_app.Message").objects.filter(session__agent=agent)
        answers.alias(start=Substr("replay", 1, 14, output_field=TextField())).filter(
            start='{"agent_state"'
        ).update(
            replay=Concat(
                Value(f'{{"agent": "{agent.pk}", '),
                Substr("replay", 2, output_field=TextField()),
                output_field=TextField(),
            )
        )


def upgrade_chats(apps: Apps, chats: QuerySet, agent: Model) -> dict[str, str]:
    """Returns the id of the chat that each removed twin has joined."""
    places, kept, moved, joined = defaultdict(list), [], [], {}
    for chat in chats.select_related("agent"):
        places[digest_of(chat)].append(chat)
    for digest, twins in places.items():
        # The twin that the release was using keeps its id.
        chat = max(twins, key=lambda one: (one.agent_id == agent.pk, one.created_at))
        if former := sorted({one.agent.slug for one in twins} - {agent.slug}):
            chat.agent, chat.former_agents = agent, former
            moved.append(chat)
        if others := [one for one in twins if one is not chat]:
            joined |= {one.pk: chat.pk for one in others}
            join(apps, chat, others)
        kept.append((chat.pk, digest))
    update_each(chats.model, "key_digest", kept)
    chats.model.objects.bulk_update(moved, ["agent", "former_agents"], BATCH)
    for start in range(0, len(moved), BATCH):
        give(apps, moved[start : start + BATCH], agent)
    return joined


def digest_of(chat: Model) -> str:
    """Of its session key, without the agent."""
    ids = [chat.external_id, chat.thread_id, chat.member_id]
    while not ids[-1]:
        ids.pop()
    escaped = (part.replace("%", "%25").replace(":", "%3A") for part in ids)
    return hashlib.sha256(
        ":".join(["agent", "", chat.channel, chat.chat_type, *escaped]).encode()
    ).hexdigest()


def give(apps: Apps, chats: list[Model], agent: Model) -> None:
    apps.get_model("cron_app.Job").objects.filter(chat__in=chats).update(agent=agent)
    sessions = apps.get_model("sessions_app.Session").objects.filter(chat__in=chats).exclude(agent=agent)
    if (shared := sessions.filter(owner__placeholder_for__isnull=False)).exists():
        name = f"{agent.created_by.username if agent.created_by else 'Creator'} (for {agent.slug})"
        owner, _ = apps.get_model("sessions_app.Contact").objects.get_or_create(
            tenant_id=agent.tenant_id, placeholder_for=agent, defaults={"name": name}
        )
        shared.update(owner=owner)
    apps.get_model("sessions_app.KeepWarm").objects.filter(session__in=sessions).update(
        spoilt="settings_changed",
        reports_cache=True,
        composer="empty",
        last_request_at=None,
        **dict.fromkeys(("working", "approval_pending", "usage_limit", "exited"), False),
    )
    sessions.update(agent=agent)


def join(apps: Apps, chat: Model, others: list[Model]) -> None:
    twins = sorted([chat, *others], key=last_heard_in, reverse=True)
    join_sessions(apps, chat, twins)
    join_deliveries(apps, chat, twins)
    for model in ("sessions_app.InboundMessage", "sessions_app.ChatNote", "cron_app.Job"):
        apps.get_model(model).objects.filter(chat__in=others).update(chat=chat)
    values = {name: getattr(twins[0], name) for name in ("starts_afresh", "listed_sessions")}
    for name in ("name", "timezone", "next_title", "former_external_id", "has_notes"):
        values[name] = next(filter(None, map(attrgetter(name), twins)), getattr(chat, name))
    for name in ("created_at", "paused_at", "forgetting_since"):
        values[name] = min(filter(None, map(attrgetter(name), twins)), default=None)
    type(chat).objects.filter(pk=chat.pk).update(**values)
    type(chat).objects.filter(pk__in=[one.pk for one in others]).delete()


def last_heard_in(chat: Model) -> tuple[int, datetime]:
    return chat.inbound_messages.aggregate(last=Max("pk", default=0))["last"], chat.created_at


def join_sessions(apps: Apps, chat: Model, twins: list[Model]) -> None:
    """The chat goes on with the session that was last written in. Another open one is archived, where /resume
    finds it, and still finishes the turns that it has."""
    rows = apps.get_model("sessions_app.Session").objects
    lines = [list(rows.filter(chat=twin).order_by("number")) for twin in twins]
    current = next((line[-1] for line in lines if line), None)
    if current is None:
        return
    rows.filter(chat__in=twins, archived_at=None).exclude(pk=current.pk).update(
        archived_at=timezone.now(), end_reason="manual", reset_due_at=None, aged_from=LONG_AGO
    )
    merged = heapq.merge(*lines, key=attrgetter("created_at"))
    sessions = [*(one for one in merged if one is not current), current]
    # Above every number in use, since uniqueness is checked row by row.
    first = max(one.number for one in sessions) + 1
    update_each(rows.model, "number", ((one.pk, number) for number, one in enumerate(sessions, first)))
    rows.filter(chat__in=twins).exclude(chat=chat).update(chat=chat)


def join_deliveries(apps: Apps, chat: Model, twins: list[Model]) -> None:
    """One line, oldest message first. A message's parts stay together, and only the first head stays due."""
    rows = apps.get_model("channels_app.Delivery").objects
    fields = ("chat", "number", "part", "part_count", "created_at", "due_at")
    lines = []
    for twin in twins:
        line = rows.filter(chat=twin).only(*fields).order_by("number")
        lines.append([list(parts) for _, parts in groupby(line, lambda one: one.number - one.part)])
    messages = list(heapq.merge(*lines, key=lambda parts: parts[0].created_at))
    deliveries = [one for parts in messages for one in parts]
    last = max((one.number for one in deliveries), default=0)
    for parts in messages:
        for one in parts:
            one.number = last + one.part
        last += max(one.part_count for one in parts)
    heads = [one.pk for one in deliveries if one.due_at]
    rows.filter(pk__in=heads[1:]).update(due_at=None, woken_at=None, lease="")
    update_each(rows.model, "number", ((one.pk, one.number) for one in deliveries))
    rows.filter(chat__in=twins).exclude(chat=chat).update(chat=chat)


def rename_in_records(apps: Apps, joined: dict[str, str]) -> None:
    """Events and audit entries name a chat without a foreign key."""
    if not joined:
        return
    events, entries = (apps.get_model("sessions_app", name) for name in ("Event", "AuditEntry"))
    naming = events.objects.filter(data__has_key="chat_id").values_list("pk", "data").iterator()
    renamed = [
        (pk, data | {"chat_id": joined[data["chat_id"]]}) for pk, data in naming if data["chat_id"] in joined
    ]
    update_each(events, "data", renamed)
    subjects = entries.objects.values_list("pk", "subject_id").iterator()
    update_each(entries, "subject_id", [(pk, joined[old]) for pk, old in subjects if old in joined])


class Migration(migrations.Migration):
    dependencies = [("channels_app", "0003_find_whom_staff_answered"), ("cron_app", "0002_new_fields")]

    operations = [migrations.RunPython(upgrade)]

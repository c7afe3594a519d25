"""What is kept for the replies to one message."""

from dataclasses import replace

import pytest
from django.db import transaction

from channels_app.deliveries.routes import channel_for, destination_of, remember_route
from channels_app.models import Route
from channels_app.platforms.base import IncomingMessage
from sessions_app.models import Chat

MESSAGE = IncomingMessage("key", "group", "C1", "U1", "hi")


@pytest.fixture
def channel(make_bot):
    return make_bot("slack").channel


def remember(channel, message_id, **routes):
    with transaction.atomic():
        remember_route(channel, replace(MESSAGE, message_id=message_id, **routes))


def route_for(channel, reply_to):
    chat = Chat(tenant_id=channel.tenant_id, channel=channel.slug, chat_type="group", external_id="C1")
    return destination_of(channel_for(chat), chat, reply_to=reply_to).route


def test_a_reply_gets_its_own_messages_values_beside_the_chats(channel):
    remember(channel, "1", reply_route={"url": "one"}, route={"token": "old"})
    remember(channel, "2", reply_route={"url": "two"})
    remember(channel, "3", route={"token": "new"})
    assert [route_for(channel, reply_to) for reply_to in ("1", "2", "3", "")] == [
        {"token": "new", "url": "one"},
        {"token": "new", "url": "two"},
        {"token": "new"},
        {"token": "new"},
    ]


def test_they_expire_and_are_then_dropped(channel, clock):
    remember(channel, "1", reply_route={"url": "stale"})
    clock.advance(minutes=59)
    assert route_for(channel, "1") == {"url": "stale"}
    clock.advance(minutes=2)
    assert route_for(channel, "1") == {}
    remember(channel, "2", reply_route={"url": "fresh"})
    assert "stale" not in str(Route.objects.get().values)


def test_only_the_newest_hundred_are_kept(channel):
    for number in range(101):
        remember(channel, str(number), reply_route={"url": str(number)})
    assert [route_for(channel, reply_to) for reply_to in ("0", "1")] == [{}, {"url": "1"}]


def test_an_ordinary_message_costs_no_statement(channel, django_assert_num_queries):
    with django_assert_num_queries(0):
        remember_route(channel, MESSAGE)

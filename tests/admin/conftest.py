import json
from datetime import timedelta

import pytest

from sessions_app.models import Approval, ArchivedSession, InboundMessage, Message, Session
from tests.admin.world import MARKUP, MODELS, SAID
from tests.fakes.receiver import FakeReceiver
from tests.support.admin import logged_in, press
from tests.support.factories import make_staff


@pytest.fixture
def staff(tenant, clock):
    return logged_in(make_staff(tenant))


@pytest.fixture
def rows(telegram, make_bot, api, configure, staff):
    """One row of Acme's in every table. Whatever was said holds `SAID`, and names hold only markup."""
    laptop = {"slug": "laptop", "backend": "external", "keep_warm": {"default": True}}
    own = telegram.channel.agent
    spare = {
        "slug": "spare",
        "backend": "openai",
        "model": "m2",
        "base_url": own.base_url,
        "api_key": own.api_key,
    }
    configure(models=[spare], agents=[{"fallbacks": ["spare"], "model_choices": ["spare"]}])
    configure(session_reset={"mode": "both"}, budget={"daily_tokens": 10**6}, agents=[laptop])
    text = f"{MARKUP} {SAID}"
    telegram.say(text, sender_name=MARKUP)
    configure(alerts={"channel": "telegram", "chat_id": "100"})
    telegram.deliver(telegram.fake.reaction(telegram.fake.sent[0], "down"))
    step = Message.objects.get(role="assistant")
    call = {
        "turn": step.turn,
        "step": step,
        "position": 0,
        "tool": MARKUP,
        "arguments": json.dumps({"a": text}),
    }
    Approval.objects.create(
        tenant=step.tenant, needs_staff=True, expires_at=step.created_at + timedelta(hours=1), **call
    )
    telegram.say(f"and {text}", sender_name=MARKUP)
    api.post(f"/contacts/{step.session.owner_id}/memories", {"text": text})
    telegram.say("/compact", sender_name=MARKUP)
    telegram.channel.update(group_context=1)
    telegram.say(text, sender_name=MARKUP, chat="-300", group=True)
    telegram.say(f"/new {SAID}", sender_name=MARKUP)
    job = {"schedule": "@daily", "text": text, "session_key": "agent:main:telegram:dm:100"}
    api.post(f"/jobs/{api.post('/jobs', job).json()['id']}/run")
    telegram.say("/jobs", sender_name=MARKUP)
    outside = api.post("/sessions/register", {"agent": "laptop"}).json()["session"]["id"]
    api.post(f"/sessions/{outside}/report", {"cache": {"expires_at": "2027-01-11T10:04Z", "tokens": 30_000}})
    api.post("/invitations", {"note": MARKUP})
    make_bot("weixin").say(text)
    with FakeReceiver() as receiver:
        api.post("/webhooks", {"url": receiver.url, "description": MARKUP})
        api.say(text, agent="laptop")
        api.start(text, custom_instructions=SAID)
    gone = api.say("bye", "gone")["session"]["owner"]["id"]
    api.post(f"/contacts/{gone}/erase")
    InboundMessage.objects.first().attachments.create(tenant=telegram.channel.tenant, position=0, name=text)
    press(staff, Session.objects.earliest("pk"), "export", file_format="csv")
    configure({"texts": {"stop_nothing": MARKUP}})
    found = {model: model.objects.order_by("pk").first() for model in MODELS}
    return found | {ArchivedSession: ArchivedSession.objects.exclude(archived_at=None).get()}

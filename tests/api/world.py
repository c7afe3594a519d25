"""The API's operations as the URL map has them, and a tenant with one of everything."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from django.urls import URLResolver, get_resolver
from django.utils import timezone

from channels_app.models import Channel, ChannelUser, Delivery
from cron_app.models import Job, Run
from sessions_app.core import storage
from sessions_app.models import (
    Agent,
    ApiKey,
    Approval,
    Attachment,
    Event,
    Feedback,
    InboundMessage,
    Invitation,
    Membership,
    Memory,
    Message,
    NamedModel,
    OperatorModel,
    ResetPolicy,
    Webhook,
    WebhookSend,
)
from tests.support.factories import make_api_key, make_staff
from tests.support.unscoped import Client

PUBLIC = ("/api/schema", "/api/docs")


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    scope: str | None

    @property
    def is_operators(self):
        return self.path.startswith("/api/v1/operator/")

    @property
    def parameters(self):
        return re.findall(r"{(\w+)}", self.path)

    @property
    def destroys(self):
        destroys = self.method == "DELETE" or self.path.endswith(("/erase", "/suspend"))
        return destroys + self.path.endswith("/erasure") * 1.5 + self.is_operators * 2


@cache
def operations():
    found = []
    for pattern, view in _routes(get_resolver().url_patterns, "/"):
        path = re.sub(r"\(\?P<(\w+)>[^)]*\)", r"{\1}", pattern).replace("^", "").removesuffix(r"/?\Z")
        if (
            path.startswith(("/api/", "/v1/"))
            and path not in PUBLIC
            and not view.__name__.startswith("unknown_")
        ):
            for method in ("get", "post", "put", "patch", "delete"):
                if handler := getattr(view.cls, method, None):
                    found.append(Operation(method.upper(), path, handler.scope))
    return found


def _routes(patterns, prefix):
    for one in patterns:
        if isinstance(one, URLResolver):
            yield from _routes(one.url_patterns, prefix + str(one.pattern))
        else:
            yield prefix + str(one.pattern), one.callback


def call(key, method, path, body=b"", **query):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return Client(raise_request_exception=False).generic(
        method, path, body, content_type="application/json", headers=headers, query_params=query
    )


class World:
    def __init__(self, api, bot, configure, receiver, workers):
        self.api, self._bot, self._configure, self._workers = api, bot, configure, workers
        self.tenant, self._receiver, self._added = bot.channel.tenant, receiver, 0
        self.add()
        [session] = api.sessions(channel="telegram")
        rows = {
            "key_id": ApiKey.objects.exclude(name="tests"),
            "agent_id": Agent.objects.filter(backend="external"),
            "named_model_id": NamedModel.objects.filter(lent_from=None),
            "channel_id": Channel.objects.filter(slug="telegram"),
            "channel_user_id": ChannelUser.objects.all(),
            "policy_id": ResetPolicy.objects.all(),
            "staff_id": Membership.objects.all(),
            "invitation_id": Invitation.objects.all(),
            "delivery_id": Delivery.objects.all(),
            "attachment_id": Attachment.objects.all(),
            "approval_id": Approval.objects.all(),
            "memory_id": Memory.objects.all(),
            "job_id": Job.objects.all(),
            "run_id": Run.objects.all(),
            "webhook_id": Webhook.objects.all(),
            "send_id": WebhookSend.objects.all(),
        }
        self.ids = {
            name: found.filter(tenant=self.tenant).earliest("created_at").pk for name, found in rows.items()
        }
        self.ids |= {
            "tenant_id": self.tenant.pk,
            "session_id": session["id"],
            "spawned_by": session["id"],
            "session_key": session["session_key"],
            "chat_id": api.get("/chats").json()["data"][0]["id"],
            "turn_id": api.get("/turns", session_id=session["id"]).json()["data"][0]["id"],
            "contact_id": session["owner"]["id"],
            "sender_id": session["owner"]["id"],
            "owner_id": session["owner"]["id"],
            "event_id": Event.objects.filter(tenant=self.tenant).earliest("pk").public_id,
            "model_id": "laptop1",
            "operator_model_id": OperatorModel.objects.earliest("created_at").pk,
            "agent": "laptop1",
            "channel": "telegram",
        }
        self.external = api.post("/sessions/register", {"agent": "laptop1"}).json()["session"]["id"]
        self.external_turn = api.post(f"/sessions/{self.external}/turns").json()["turn"]["id"]

    def add(self):
        """One more row in every list, and in those under the first rows."""
        self._added += 1
        api, number = self.api, self._added
        own = self._bot.channel.agent
        model = {"backend": "openai", "model": "m1", "base_url": own.base_url, "api_key": own.api_key}
        OperatorModel.objects.create(slug=f"lent{number}", **model)
        self._configure(
            models=[{"slug": f"own{number}", **model}, {"slug": f"lent{number}", "lent": True}],
            agents=[
                {"slug": f"laptop{number}", "backend": "external"},
                {"slug": f"named{number}", "model": f"own{number}"},
            ],
            channels=[{"platform": "weixin", "slug": f"weixin{number}", "enabled": False}],
            reset_by_platform={f"platform{number}": {}},
        )
        make_api_key(self.tenant, f"key {number}"), make_staff(self.tenant)
        api.post("/webhooks", {"url": self._receiver.url, "event_types": ["turn.finished"]})
        api.post("/invitations")
        self._bot.say("hello")
        step = Message.objects.filter(tenant=self.tenant, role="assistant").latest("created_at", "number")
        of_turn, until = {"tenant": self.tenant, "turn": step.turn}, timezone.now() + timedelta(minutes=10)
        Approval.objects.create(**of_turn, step=step, position=0, tool="t", arguments="{}", expires_at=until)
        Feedback.objects.create(**of_turn, sender=step.session.owner, rating="up")
        api.post(f"/contacts/{step.session.owner_id}/memories", {"text": f"fact {number}"})
        step.turn.update(has_open_approval=True)
        if number > 1:
            self._bot.say("hello", chat=f"20{number}", sender=f"20{number}")
            api.continue_({"id": self.ids["session_id"]}, "go on")
        name = storage.save(self.tenant.pk, b"content")
        InboundMessage.objects.filter(tenant=self.tenant).latest("pk").attachments.create(
            tenant=self.tenant,
            position=0,
            kind="text",
            state="ready",
            media_type="text/plain",
            stored_name=name,
        )
        api.post(
            "/jobs", {"schedule": "@yearly", "prompt": "report", "session_key": "agent:main:telegram:dm:100"}
        )
        api.post(f"/jobs/{Job.objects.filter(tenant=self.tenant).earliest('created_at').pk}/run")
        self._workers.run()

    def path_ids(self, operation):
        ids = dict(self.ids)
        if operation.path.endswith(("/report", "/claude-code", "}/turns", "/heartbeat", "/finish")) or (
            operation.path.endswith("{session_id}/messages")
        ):
            ids |= {"session_id": self.external, "turn_id": self.external_turn}
        return {name: ids[name] for name in operation.parameters}

    def path(self, operation):
        return operation.path.format(**self.path_ids(operation))

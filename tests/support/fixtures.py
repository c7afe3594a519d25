"""An install with two tenants: Acme, whose agent is a fake model, and Rival, which must never see it."""

import io
import json
import os
import socket
import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
import uvicorn
from django.core.management import call_command
from django.test import TransactionTestCase

from channels_app.deliveries.previews import previewer
from sessions_app.attachments import reading
from sessions_app.attachments.decoders import program
from sessions_app.backends import retries
from sessions_app.scoping import all_tenants
from sessions_app.turns import leases
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.discord import FakeDiscord
from tests.fakes.feishu import FakeFeishu
from tests.fakes.model import Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.fakes.transcriber import FakeTranscriber
from tests.fakes.web import FakeWeb
from tests.fakes.webhook import FakeWebhook
from tests.fakes.wecom import FakeWeCom
from tests.fakes.wecom_bot import FakeWeComBot
from tests.fakes.weixin import FakeWeixin
from tests.fakes.weixin_oa import FakeWeixinOa
from tests.support.callers import Api, Bot, Connector
from tests.support.clock import Clock, at
from tests.support.database import empty_tables
from tests.support.factories import (
    AgentFactory,
    ChannelFactory,
    NamedModelFactory,
    TenantFactory,
    make_api_key,
)
from tests.support.server import forget_redis_keys
from tests.support.unscoped import unscoped
from tests.support.workers import Workers

FAKES = {
    fake.platform: fake
    for fake in (
        FakeTelegram,
        FakeFeishu,
        FakeSlack,
        FakeDiscord,
        FakeDingTalk,
        FakeWeCom,
        FakeWeComBot,
        FakeWeixin,
        FakeWeixinOa,
        FakeWeb,
        FakeWebhook,
    )
}


@pytest.fixture(scope="session", autouse=True)
def tidy_redis():
    yield
    forget_redis_keys(os.environ["THROUGHLINE_REDIS_PREFIX"])


@pytest.fixture(scope="session", autouse=True)
def quick_teardown():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", empty_tables)
        yield


@pytest.fixture
def install(transactional_db, monkeypatch, settings):
    settings.THROUGHLINE_PACE_SENDS = False
    monkeypatch.setattr(retries, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(previewer, "START_AFTER_SECONDS", 3600)  # or a slow machine would add previews
    with all_tenants():
        yield


@pytest.fixture(scope="module")
def address():
    """The ASGI application on a real port, in this process, so that the test's clock and workers apply."""
    from config.asgi import application

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(application, lifespan="off", log_config=None, proxy_headers=False))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    wait_for(lambda: server.started)
    yield f"127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join(10)


@pytest.fixture
def clock():
    with time_machine.travel(at("2027-01-11 10:00").timestamp()) as traveller:
        yield Clock(traveller)


@pytest.fixture
def workers(install, clock, monkeypatch):
    # Leases are renewed in real time, so chance would decide whether one outlasts a jump of the clock.
    monkeypatch.setattr(leases, "RENEW_EVERY", timedelta(days=36_500))
    workers = Workers()
    yield workers
    workers.close()


@pytest.fixture
def later(clock, workers):
    def wait(**amount):
        clock.advance(**amount)
        workers.sweep()

    return wait


@pytest.fixture
def model(workers):
    with FakeOpenAI() as fake:
        yield fake


@pytest.fixture
def tenant(install):
    return TenantFactory(slug="acme")


@pytest.fixture
def agent(tenant, model):
    return AgentFactory(
        tenant=tenant, backend="openai", model="m1", base_url=model.base_url, api_key=model.api_key
    )


@pytest.fixture
def transcriber(agent, settings, tmp_path, monkeypatch):
    """Acme's agent gets the named model `ears`. Audio is decoded in this process, which is quicker."""
    settings.MEDIA_ROOT = tmp_path / "media"
    monkeypatch.setattr(reading, "_decode_in_subprocess", program._decode)
    with FakeTranscriber() as fake:
        NamedModelFactory(tenant=agent.tenant, slug="ears", base_url=fake.base_url, api_key=fake.api_key)
        agent.update(transcriber="ears")
        yield fake


@pytest.fixture
def api(tenant, agent, workers):
    return Api(make_api_key(tenant), workers)


@pytest.fixture
def rival(workers):
    return Api(make_api_key(AgentFactory(tenant__slug="rival").tenant), workers)


@pytest.fixture
def connector(workers):
    connector = Connector()
    yield connector
    connector.stop()
    for thread in threading.enumerate():
        if thread.name.startswith("listener"):
            thread.join(10)


@pytest.fixture
def make_bot(agent, workers, connector):
    with ExitStack() as stack:

        def make(fake, **fields):
            fake = stack.enter_context(FAKES[fake]() if isinstance(fake, str) else fake)
            defaults = {"agent": agent, "platform": fake.platform, "api_base": fake.url}
            channel = ChannelFactory(credentials=fake.credentials, **defaults | fields)
            return Bot(channel, fake, workers, connector)

        yield make
        connector.stop()


@pytest.fixture
def telegram(make_bot):
    return make_bot(FakeTelegram())


@pytest.fixture
def feishu(make_bot):
    return make_bot(FakeFeishu())


@pytest.fixture(params=["telegram", "feishu"])
def bot(request, install):
    """Runs the test once for each of two unlike platforms."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def slow_answer(model, workers):
    """Starts the queued turn and leaves it inside the model call. Returns what lets it finish."""

    def start(reply="slow answer"):
        hold, calls = threading.Event(), len(model.calls)
        model.script(replace(Reply(reply) if isinstance(reply, str) else reply, hold=hold))
        worker = workers.run_in_background()
        wait_for(lambda: len(model.calls) > calls)

        def finish():
            hold.set()
            worker.join(30)

        return finish

    return start


@pytest.fixture
def apply(install, tmp_path):
    """Runs `manage.py apply` on a dict, text or bytes, and returns what it printed."""

    def run(content, *flags):
        content = json.dumps(content) if isinstance(content, dict) else content
        path, output = tmp_path / "tenant.yaml", io.StringIO()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        unscoped(call_command, "apply", str(path), *flags, stdout=output, stderr=output)
        return output.getvalue()

    return run


@pytest.fixture
def configure(apply, tenant):
    """Applies sections of a tenant file to Acme."""
    return lambda tenant=None, **sections: apply({"tenant": {"slug": "acme", **(tenant or {})}, **sections})


@pytest.fixture
def crash(workers, monkeypatch):
    """A worker claims what is due and dies in the model call."""

    def die(*args, **kwargs):
        raise SystemExit

    def run(work=workers.run):
        with monkeypatch.context() as patch:
            patch.setattr("sessions_app.turns.run.complete", die)
            with pytest.raises(SystemExit):
                work()
        workers.lose_messages()

    return run


@pytest.fixture(params=["openai", "anthropic"])
def provider(request, agent):
    """Runs the test once for each vendor's API, as Acme's model."""
    with {"openai": FakeOpenAI, "anthropic": FakeAnthropic}[request.param]() as fake:
        agent.backend, agent.base_url, agent.api_key = request.param, fake.base_url, fake.api_key
        agent.save()
        yield fake

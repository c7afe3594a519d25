"""One real server, with far more requests open than it has threads or database connections."""

import asyncio
import threading

import httpx2
import openai

from tests.fakes.model import Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.support.server import new_install

KEY = "the-api-key-of-the-tenant-acme"
HELD, CHATS = 200, 4


def acme(model, telegram):
    agent = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
    channel = {"access": "open", "api_base": telegram.url, "credentials": telegram.credentials}
    return {
        "tenant": {"slug": "acme"},
        "api_keys": [{"name": "tests", "key": KEY}],
        "agents": [{"slug": "main", **agent}, {"slug": "echo", "backend": "echo"}],
        "channels": [{"platform": "telegram", "agent": "echo", **channel}],
    }


async def ask(client, number, **fields):
    chat = f"chat-{number % CHATS}"  # few chats make few turns, which keeps this quick
    messages = [{"role": "user", "content": str(number)}]
    return await client.chat.completions.create(model="main", messages=messages, user=chat, **fields)


async def hold_requests(server, hold, meanwhile):
    http = httpx2.AsyncClient(trust_env=False, timeout=120, limits=httpx2.Limits(max_connections=None))
    client = openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=http, max_retries=0)
    async with client, asyncio.timeout(240):
        plain = [asyncio.create_task(ask(client, number)) for number in range(HELD // 2)]
        # A stream opens once it is admitted, and the one web thread takes requests in order.
        streams = await asyncio.gather(*(ask(client, number, stream=True) for number in range(HELD // 2)))
        await asyncio.to_thread(meanwhile)
        assert not any(request.done() for request in plain)
        hold.set()
        answers = [answer.choices[0].message.content for answer in await asyncio.gather(*plain)]
        for stream in streams:
            answers.append("".join([chunk.choices[0].delta.content or "" async for chunk in stream]))
        return answers


def test_a_webhook_is_acknowledged_while_200_requests_are_held(tmp_path):
    hold = threading.Event()
    with new_install(tmp_path) as server, FakeOpenAI() as model, FakeTelegram() as telegram:
        server.environment |= {
            "THROUGHLINE_WEB_THREADS": "1",
            "THROUGHLINE_DATABASE_POOL": "4",
        }
        model.respond = lambda body: Reply("at last", hold=hold)
        server.apply(acme(model, telegram))
        server.start()

        def meanwhile():
            server.post_update(telegram, "meanwhile")

        assert asyncio.run(hold_requests(server, hold, meanwhile)) == ["at last"] * HELD
        assert wait_for(telegram.texts)

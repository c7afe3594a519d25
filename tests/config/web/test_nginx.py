"""examples/nginx.conf, in a real nginx, in front of a real process."""

import asyncio
import json
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from websockets.asyncio.client import connect

from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.support.server import ROOT, new_install

pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("nginx") and shutil.which("openssl")), reason="needs nginx, openssl"
    ),
]

KEY = "the-api-key-of-the-tenant-acme"
AUTH = {"Authorization": f"Bearer {KEY}"}
MAIN_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    include site.conf;
}
"""


class HaltingModel(FakeOpenAI):
    """Writes its text, and ends the answer only when it may."""

    def __init__(self):
        super().__init__()
        self.may_end = threading.Event()

    def ending(self, body, reply):
        self.may_end.wait(30)
        yield from super().ending(body, reply)


@contextmanager
def nginx(folder, port, upstream):
    """Yields a TLS context that trusts its certificate."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    site = (ROOT / "examples/nginx.conf").read_text()
    for shipped, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8000": upstream,
        "/etc/ssl/throughline": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert shipped in site
        site = site.replace(shipped, ours)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(MAIN_CONFIG)
    with subprocess.Popen(["nginx", "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None
            yield ssl.create_default_context(cafile=folder / "fullchain.pem")
        finally:
            process.terminate()


def log_in(browser, password, **headers):
    browser.get("/admin/login/")
    form = {"username": "ada", "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    origin = str(browser.base_url).rstrip("/")
    return browser.post("/admin/login/", data=form, headers={"Origin": origin} | headers)


def check_login(stranger, owner):
    assert log_in(owner, "right", Origin="https://elsewhere.example").status_code == 403
    guesses = [log_in(stranger, "wrong", **{"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(5)]
    assert [guess.status_code for guess in guesses] == [200, 200, 200, 200, 429]
    assert log_in(stranger, "right").status_code == 429

    welcome = log_in(owner, "right")
    assert (welcome.status_code, welcome.headers["Location"]) == (302, "/admin/")
    assert {one.name: one.secure for one in owner.cookies.jar} == {"csrftoken": True, "sessionid": True}
    assert "max-age" in welcome.headers["Strict-Transport-Security"]
    assert "Reset policies" in owner.get("/admin/").text


def check_streaming(client, model):
    body = {"model": "main", "stream": True, "messages": [{"role": "user", "content": "bit by bit"}]}
    with client.stream("POST", "/v1/chat/completions", headers=AUTH, json=body) as response:
        events = (line.removeprefix("data: ") for line in response.iter_lines() if line.startswith("data: "))
        text = ""
        while text != "re: bit by bit":  # a proxy that buffered would make this time out
            text += json.loads(next(events))["choices"][0]["delta"].get("content") or ""
        model.may_end.set()
        assert list(events)[-1] == "[DONE]"


async def say_hello(url, tls):
    """The threaded client reads and writes one TLS socket at once, which OpenSSL does not allow."""
    async with connect(url, ssl=tls, proxy=None) as websocket:
        await websocket.send(json.dumps({"type": "message", "chat_id": "c1", "text": "Hello"}))
        while (frame := json.loads(await websocket.recv()))["type"] not in ("reply", "error"):
            pass
    return frame


def check_socket(client, tls):
    ticket = client.post("/api/v1/socket-tickets", headers=AUTH, json={"chat_id": "c1"}).json()["ticket"]
    url = f"wss://127.0.0.1:{client.base_url.port}/ws/v1/events?events=false&ticket={ticket}"
    assert asyncio.run(asyncio.wait_for(say_hello(url, tls), 30)).get("reply") == "re: Hello"
    return ticket


def test_login_streaming_and_the_websocket_work_through_nginx(tmp_path):
    with ExitStack() as stack:
        server, model = stack.enter_context(new_install(tmp_path)), stack.enter_context(HaltingModel())
        reserved = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        port = reserved.getsockname()[1]
        url = f"https://127.0.0.1:{port}"
        server.environment |= {"THROUGHLINE_PUBLIC_URL": url, "THROUGHLINE_TRUSTED_PROXIES": "127.0.0.1"}
        agent = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
        document = {
            "tenant": {"slug": "acme"},
            "api_keys": [{"name": "tests", "key": KEY}],
            "agents": [agent | {"scheduling": False}],
        }
        set_up = (  # in one process, since each takes seconds to start
            "from config.ops.tenant_file.applying import apply_document\n"
            f"apply_document({document!r})\n"
            "User.objects.create_superuser('ada', password='right')"
        )
        result = server.manage("shell", "-c", set_up)
        assert result.returncode == 0, result.stderr
        server.start()
        reserved.close()
        tls = stack.enter_context(nginx(tmp_path, port, server.url.removeprefix("http://")))

        def client_at(address):
            transport = httpx2.HTTPTransport(verify=tls, local_address=address)
            return stack.enter_context(
                httpx2.Client(base_url=url, transport=transport, trust_env=False, timeout=15)
            )

        client = client_at("127.0.0.2")
        check_login(client_at("127.0.0.3"), client)
        check_streaming(client, model)
        ticket = check_socket(client, tls)

        assert server.request("GET", "/admin/").headers["Location"] == f"{url}/admin/"
        too_large = client.post("/api/v1/messages", headers=AUTH, content=b" " * (2**20 + 1))
        assert too_large.json()["code"] == "body_too_large"
        assert client.post("/hooks/acme/bot/path-secret").status_code == 401
        log = (tmp_path / "throughline.log").read_text
        wait_for(lambda: "POST /hooks/acme/bot 401" in log() and "GET /ws/v1/events 101" in log())
        assert ticket not in log()

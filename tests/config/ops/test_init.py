import re
import socket
import stat
from dataclasses import replace

import pytest
import tzlocal

from channels_app.models import Channel, ChannelUser
from config.home import stored_private_hosts
from config.ops.onboarding import model as vendors
from sessions_app.models import Agent, InboundMessage, Tenant, Turn
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import Refusal, Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import Response
from tests.fakes.telegram import FakeTelegram
from tests.support.callers import Bot
from tests.support.server import new_install
from tests.support.terminal import in_terminal, run

WELCOME = "You are this bot's owner. Send me a message, or /help for the commands."
STRANGER = {"chat": "666", "sender": "666"}


@pytest.fixture
def home(settings, tmp_path):
    settings.THROUGHLINE_HOME, settings.THROUGHLINE_PRIVATE_HOSTS = tmp_path, []
    return tmp_path


@pytest.fixture
def fake_bot():
    with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def init(home, model, fake_bot):
    """Runs with a working value for each flag, unless it is given another, or None."""
    model.models = ["m1"]
    usual = {
        "bot_token": fake_bot.credentials["bot_token"],
        "api_base": fake_bot.url,
        "model_key": model.api_key,
        "base_url": model.base_url,
    }

    def start(*switches, **flags):
        given = [f"--{name.replace('_', '-')}={value}" for name, value in (usual | flags).items() if value]
        result = run("init", "--no-input", *switches, *given)
        for secret in (*fake_bot.secrets, *filter(None, [(usual | flags)["model_key"]])):
            assert secret not in result.out + result.err
        return result

    return start


@pytest.fixture
def invited(init, fake_bot, workers, connector):
    """The bot after `init`, and the code in its link."""
    code = re.search(r"\?start=(\S+)", init().out)[1]
    yield Bot(Channel.objects.get(slug="telegram"), fake_bot, workers, connector), code
    connector.stop()


@pytest.fixture
def closed_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def admins():
    return Channel.objects.get(slug="telegram").admins


def test_it_sets_up_a_polling_bot_and_a_private_file_without_secrets(init, home, model, fake_bot):
    result = init(
        base_url=f"127.0.0.1:{model.port}", model_key=f' "{model.api_key}"\r', timezone="asia/tokyo"
    )

    assert (result.code, result.err) == (0, "")
    agent, channel, file = Agent.objects.get(), Channel.objects.get(slug="telegram"), home / "default.yaml"
    assert (agent.model, agent.base_url, agent.api_key) == ("m1", model.base_url, model.api_key)
    assert (channel.mode, channel.access, channel.tenant.timezone) == ("connect", "pairing", "Asia/Tokyo")
    assert stored_private_hosts(home) == [f"127.0.0.1:{model.port}", f"127.0.0.1:{fake_bot.port}"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not [secret for secret in (model.api_key, *fake_bot.secrets) if secret in file.read_text()]
    assert {line.split()[0] for line in run("apply", str(file)).out.splitlines()} == {"unchanged"}


def test_the_trial_is_booked_and_needs_budget(init, model, apply):
    init()
    turn = Turn.objects.get()
    assert (turn.session.title, turn.session.is_open, turn.total_tokens) == ("Check by init", False, 110)

    apply({"tenant": {"slug": "default"}, "budget": {"daily_tokens": 110}})
    again = init()

    assert (again.code, "budget" in again.err, len(model.calls)) == (1, True, 1)


def test_the_trial_sends_what_a_turn_sends_and_reports_what_is_given_up(invited, init, model):
    bot, code = invited
    bot.say(code)
    bot.say("hello")
    trial, turn = ({name: call[name] for name in call if name != "messages"} for call in model.calls)
    assert (trial, "tools" in trial) == (turn, True)

    no_tools = Refusal(404, "No endpoints found that support tool use.")
    model.respond = lambda body: no_tools if "tools" in body else None
    again = init()
    assert (again.code, "Tools are off" in again.err) == (0, True)


def test_a_gateway_that_wants_the_key_in_x_api_key_is_set_up(init, model):
    model.wants_x_api_key = True
    assert (init().code, Agent.objects.get().model) == (0, "m1")


def test_a_mistyped_owner_can_be_replaced(init):
    init(owner="111")

    assert "user id is 222" in init(owner="222").out
    assert admins() == ["222"]


def test_a_machine_without_a_named_time_zone_gets_utc_and_is_told(init, monkeypatch):
    monkeypatch.setattr(tzlocal, "get_localzone_name", lambda: "local")

    assert "--timezone" in init().err
    assert Tenant.objects.get().timezone == "UTC"


def test_a_vendors_key_is_all_that_its_model_needs(init, monkeypatch):
    with FakeAnthropic() as claude:
        claude.models = ["claude-opus-9", "claude-sonnet-10", "claude-sonnet-9", "claude-sonnet-8"]
        claude.model_details = {"claude-sonnet-10": {"lifecycle": "deprecated"}}
        monkeypatch.setattr(
            vendors, "VENDORS", [replace(one, base_url=claude.url) for one in vendors.VENDORS]
        )

        assert init(model_key=claude.api_key, base_url=None).code == 0

    assert Agent.objects.values_list("backend", "model").get() == ("anthropic", "claude-sonnet-9")


@pytest.fixture
def at_every_vendor(model, monkeypatch):
    """The fake model's server stands in for them all."""
    monkeypatch.setattr(
        vendors, "VENDORS", [replace(one, base_url=model.base_url) for one in vendors.VENDORS]
    )


@pytest.mark.parametrize(
    ("key", "usual"),
    [
        ("AQ.Ab8-invented_key", "models/gemini-flash-latest"),
        ("AIzaSy-invented_key", "models/gemini-flash-latest"),
        ("sk-proj-invented", "gpt-6-luna"),
        (f"sk-{'a' * 20}T3BlbkFJ{'b' * 20}", "gpt-6-luna"),
        ("sk-or-v1-invented", "openrouter/auto"),
    ],
)
def test_the_form_of_a_key_tells_its_vendor(init, model, at_every_vendor, key, usual):
    model.api_key = key
    model.models = [
        "gpt-6-sol",
        "gpt-6-luna",
        "gpt-5.4-mini",
        "models/gemini-flash-latest",
        "openrouter/auto",
    ]

    assert init(model_key=key, base_url=None).code == 0
    assert Agent.objects.get().model == usual


def test_a_model_with_a_shutdown_date_is_taken_only_by_name(init, model, at_every_vendor):
    model.api_key, model.models = "sk-proj-invented", ["gpt-5-mini", "gpt-6-sol"]
    model.model_details = {
        "gpt-5-mini": {"created": 2, "shutdown_date": "2099-12-10"},
        "gpt-4.1-mini": {"created": 1, "shutdown_date": None},
    }
    flags = {"model_key": model.api_key, "base_url": None}
    assert "Give --model" in init(**flags).err

    model.models.append("gpt-4.1-mini")
    assert (init(**flags).err, Agent.objects.get().model) == ("", "gpt-4.1-mini")

    assert "retiring that model" in init(**flags, model="gpt-5-mini").err
    assert Agent.objects.get().model == "gpt-5-mini"


def test_a_local_server_needs_no_key_and_gets_none_from_the_environment(init, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", model.api_key)
    assert "needs a model key" in init(model_key=None).err

    model.api_key = ""
    assert init(model_key=None).code == 0
    assert not any("Authorization" in request.headers for request in model.requests)


def test_a_gateway_that_wants_the_key_in_x_api_key_lists_its_models(init, model, monkeypatch):
    usual = model.handle

    def handle(request):
        if request.method != "GET":
            return usual(request)
        if request.headers.get("x-api-key") != model.api_key:
            return Response({"error": {"message": "Missing API key."}}, 401)
        return Response({"data": [{"id": "m1"}]})

    monkeypatch.setattr(model, "handle", handle)

    assert (init().code, Agent.objects.get().model) == (0, "m1")


def test_a_script_may_give_the_secrets_in_variables_and_name_the_owner(init, model, fake_bot, monkeypatch):
    monkeypatch.setenv("THROUGHLINE_BOT_TOKEN", fake_bot.credentials["bot_token"])
    monkeypatch.setenv("THROUGHLINE_MODEL_KEY", model.api_key)

    result = init(bot_token=None, model_key=None, owner="100")

    assert (result.code, admins(), "start=" in result.out) == (0, ["100"], False)


def test_a_server_that_lists_no_models_or_one_that_only_reasons_will_do(init, model):
    model.models = None
    model.script(Reply("", reasoning="Let me think", finish="length"))

    assert "Give --model. The server lists no models" in init().err
    result = init(model="m7")
    assert (result.code, "Its answer had no text" in result.err) == (0, True)


def test_a_name_that_the_server_takes_but_does_not_list_gets_a_warning(init, model, monkeypatch):
    monkeypatch.setattr(model, "read_body", lambda request: request.json)

    result = init(model="typo")

    assert (result.code, result.err) == (0, "But the server does not list that name. It has: m1.\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"bot_token": "1:revoked"}, "The bot token was refused (Telegram answered 401"),
        ({"bot_token": "sk-in-the-wrong-place"}, "That is not a bot token"),
        ({"bot_token": None}, "There is no terminal to ask in. Give --bot-token."),
        ({"model_key": "sk-revoked"}, "refused the model key"),
        ({"model_key": "sk-revoked", "model": "m1"}, "refused the model key"),
        ({"model_key": "sk-ab…yz"}, "a character that no key has"),
        ({"model_key": None, "base_url": None}, "Give --model-key, or --base-url"),
        ({"base_url": None}, "Give --base-url, since the key does not tell whose it is"),
        ({"base_url": "ftp://127.0.0.1"}, "The base URL: Expected a URL"),
        ({"model": "m9"}, "The server has no model 'm9'. It has: m1, m2."),
        ({}, "Give --model. The server has: m1, m2."),
        ({"timezone": "Mars/Olympus"}, "--timezone: "),
        ({"language": "tlh"}, "--language: "),
        ({"tenant": "../up"}, "--tenant: "),
        ({"owner": "@ada"}, "--owner: "),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(init, home, model, flags, message):
    model.models = ["m1", "m2"]

    result = init(**flags)

    assert (result.code, message in result.err) == (1, True), result.err
    assert (list(home.iterdir()), Tenant.objects.count()) == ([], 0)


def test_servers_that_do_not_answer_are_named(init, model, closed_url):
    assert f"Cannot reach the model's server at {closed_url}" in init(base_url=closed_url).err
    assert f"Cannot reach Telegram at {closed_url}" in init(api_base=closed_url).err
    model.script(Refusal(402, "Pay\x1b[2J up"))
    assert re.search("has no credit.*Pay\ufffd", init().err)


def test_a_bot_that_something_else_uses_is_not_taken_silently(init, fake_bot):
    fake_bot.webhook = {"url": "https://other.example.com/its-secret"}
    assert "a webhook at other.example.com, which polling would remove" in init().err
    assert init("--force").code == 0
    assert "default/telegram already has this bot" in init("--force", tenant="second").err


def test_a_second_run_needs_nothing_and_changes_only_what_it_is_told(init, home, model):
    init(timezone="Asia/Tokyo", owner="100")
    model.models.append("m2")

    assert "default.yaml is unchanged" in init(bot_token=None, model_key=None, base_url=None).out
    assert init(model="m2").code == 0

    assert 'model: "m2"' in (home / "default.yaml").read_text()
    agent = Agent.objects.get()
    assert (agent.model, agent.tenant.timezone, admins()) == ("m2", "Asia/Tokyo", ["100"])


def test_a_stored_secret_does_not_follow_a_new_address(init):
    init()
    agent = Agent.objects.get()
    agent.extra_headers = {"X-Key": "for-the-first-server"}
    agent.save()
    with FakeOpenAI(api_key="") as local, FakeTelegram() as other:
        assert "Give --bot-token" in init(bot_token=None, api_base=other.url).err
        assert init(model_key=None, base_url=local.base_url, model="small").code == 0

    agent = Agent.objects.get()
    assert (agent.api_key, agent.extra_headers, other.requests) == ("", {}, [])


def test_edits_are_kept_and_a_key_can_be_replaced_beside_them(init, home, model):
    init()
    file, prompt = home / "default.yaml", 'Say "${PRICE}"\nin 元 🙂'
    file.write_text(edited := file.read_text() + "session_reset: {mode: none}\n")
    Agent.objects.update(system_prompt=prompt)
    model.models, model.api_key = ["m1", "m2"], "sk-the-new-key"

    assert "neither changed nor applied" in init(model_key=model.api_key).out
    assert "--force" in init(model_key=None, model="m2").err
    assert (file.read_text(), Agent.objects.get().model) == (edited, "m1")

    assert init("--force", model_key=None, model="m2").code == 0
    assert (home / "default.yaml.1").read_text() == edited
    assert Agent.objects.values_list("model", "system_prompt").get() == ("m2", prompt)


def test_an_agent_of_another_kind_is_left_alone(init, apply):
    apply({"tenant": {"slug": "default"}, "agents": [{"backend": "echo"}]})

    assert "has the back end echo" in init().err


def test_only_the_first_to_send_the_code_becomes_the_owner(invited, model):
    bot, code = invited
    assert "pairing code" in bot.say("/start", **STRANGER)[0]
    bot.say("/start owner-0123456789abcdef", **STRANGER)
    bot.say(code, chat="-300", sender="666", group=True, mention=True)
    assert "pairing code" in bot.say("hello?")[0]
    assert admins() == []

    assert bot.say(f"/start {code}") == bot.say(code.title()) == [WELCOME]
    assert not InboundMessage.objects.filter(sender_external_id="100", text__icontains=code).exists()
    bot.say(f"/start {code}", **STRANGER)

    assert admins() == ["100"]
    assert dict(ChannelUser.objects.values_list("external_id", "status")) == {
        "100": "approved",
        "666": "pending",
    }
    assert bot.say("hello")[0].endswith("hello")
    assert len(model.calls) == 2


def test_a_code_runs_out_and_another_run_gives_a_new_one(invited, init, clock, connector):
    bot, code = invited
    clock.advance(hours=25)

    assert "pairing code" in bot.say(code)[0]
    assert bot.say(re.search(r"\?start=(\S+)", init().out)[1]) == [WELCOME]


def test_in_a_terminal_it_asks_hides_the_secrets_and_lets_a_slip_be_mended(tmp_path, fake_bot):
    with new_install(tmp_path) as server, FakeOpenAI() as model:
        model.models, token = ["m1", "m2"], fake_bot.credentials["bot_token"]
        with in_terminal(server, "init", "--api-base", fake_bot.url) as terminal:
            terminal.answer("Bot token", f"{token[:-1]}\n")
            terminal.expect("The bot token was refused")
            terminal.answer("Bot token", f"{token}\n")
            terminal.answer("Model key", f"{model.api_key}\n")
            terminal.answer("Base URL", f"{model.url}\n")
            terminal.answer("The server has: m1, m2", "m2\n")
            terminal.expect("https://t.me/desk_bot?start=")

            assert terminal.process.wait(30) == 0
            assert not [secret for secret in (token[:-1], model.api_key) if secret in terminal.screen]
        assert model.calls[0]["model"] == "m2"

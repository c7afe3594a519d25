import codecs
import json
import re
from pathlib import Path

import pytest
import yaml
from django.apps import apps
from django.core.management import CommandError, call_command

from channels_app.models import Channel
from sessions_app.models import Agent, ApiKey, ResetPolicy, Tenant
from tests.support.callers import Api

FILE = """\
tenant: {slug: acme, name: 艾克米, timezone: Asia/Shanghai, language: en}
api_keys:
  - {name: backend, key: "${ACME_KEY}"}
agents:
  - slug: main
    backend: openai
    model: qwen3
    base_url: https://llm.example.com/v1
    context_window: 32768
    api_key: "${MODEL_KEY}"
    system_prompt: |
      You are Acme's assistant.
      Be brief.
    keep_warm: {default: false, max_hours: 2, cache_ttl: 1h, policy: fixed}
channels:
  - platform: telegram
    mode: webhook
    access: open
    credentials: {bot_token: "1:token", secret_token: 0123}
  - platform: feishu
    credentials: {app_id: cli_x, app_secret: s3cret, verification_token: no, encrypt_key: 1.10}
  - platform: slack
    credentials: {bot_token: xoxb-1, signing_secret: s}
  - platform: wecom
    credentials:
      corp_id: ww1
      agent_id: 1000002
      corp_secret: s
      token: tok
      encoding_aes_key: abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG
session_reset: {mode: both, idle_minutes: 120, at_hour: 4}
reset_by_platform: {feishu: {mode: none}}
reset_by_type: {group: {mode: daily}}
"""
KEY = "a-key-that-is-long-enough-to-be-safe"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("ACME_KEY", KEY)
    monkeypatch.setenv("EMPTY_KEY", "")
    monkeypatch.setenv("MODEL_KEY", "sk-model: #1")


def everything():
    return {
        model: list(model.objects.order_by("pk").values())
        for model in apps.get_models()
        if model._meta.app_label.endswith("_app")
    }


def changes(output):
    return set(re.findall(r"^(created|updated|unchanged|removed) ", output, re.MULTILINE))


def test_it_creates_a_tenant(apply):
    output = apply(FILE)

    assert changes(output) == {"created"}
    assert "/hooks/acme/telegram" in output
    assert Api(KEY, None).sessions() == []
    assert KEY not in str(everything())
    agent = Agent.objects.get()
    assert (agent.api_key, agent.keep_warm_cache_ttl) == ("sk-model: #1", "1h")
    assert {channel.slug: channel.credentials for channel in Channel.objects.all()} == {
        "api_server": {},
        "slack": {"bot_token": "xoxb-1", "signing_secret": "s"},
        "wecom": {
            "corp_id": "ww1",
            "agent_id": "1000002",
            "corp_secret": "s",
            "token": "tok",
            "encoding_aes_key": "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG",
        },
        "telegram": {"bot_token": "1:token", "secret_token": "0123"},
        "feishu": {
            "app_id": "cli_x",
            "app_secret": "s3cret",
            "verification_token": "no",
            "encrypt_key": "1.10",
        },
    }
    assert {str(row): row.mode for row in ResetPolicy.objects.all()} == {
        "default": "both",
        "feishu": "none",
        "group": "daily",
    }


SAVED_AS = {
    "again": FILE.encode(),
    "bom and crlf": codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode(),
    "utf-16": FILE.encode("utf-16"),
    "old mac": FILE.replace("\n", "\r").encode(),
    "typed loosely": FILE.replace("both", "Both")
    .replace("120", '" 120"')
    .replace(": telegram", ": Telegram"),
    "json with tabs": json.dumps(yaml.load(FILE, yaml.BaseLoader), indent="\t").encode("utf-8-sig"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_the_same_file_however_it_was_saved_changes_nothing(apply, saved):
    apply(FILE)
    before = everything()

    assert changes(apply(saved)) == {"unchanged"}
    assert everything() == before


def test_what_the_file_omits_is_left_alone(apply):
    apply(FILE)
    apply(
        """
        tenant: {slug: acme}
        agents: [{slug: main, model: 3.10, context_window: null}]
        channels: [{platform: feishu, credentials: {app_secret: rotated, encrypt_key: null}}]
        reset_by_platform: {feishu: null}
        """
    )

    agent = Agent.objects.get()
    assert (agent.model, agent.context_window, agent.api_key) == ("3.10", None, "sk-model: #1")
    assert Tenant.objects.get().timezone == "Asia/Shanghai"
    assert Channel.objects.get(slug="feishu").credentials == {
        "app_id": "cli_x",
        "app_secret": "rotated",
        "verification_token": "no",
    }
    assert Channel.objects.count() == 5
    assert sorted(map(str, ResetPolicy.objects.all())) == ["default", "group"]


def test_a_generated_key_is_shown_once_and_works(apply):
    document = {"tenant": {"slug": "acme"}, "api_keys": [{"name": "backend"}]}
    [key] = re.findall(r"tl_\S+", apply(document))

    assert "tl_" not in apply(document)
    assert Api(key, None).sessions() == []


def test_a_new_key_replaces_the_old_one_of_its_name(apply, monkeypatch):
    apply(FILE)
    monkeypatch.setenv("ACME_KEY", "short")

    assert "can be guessed" in apply(FILE)
    assert Api(KEY, None).get("/sessions").status_code == 401
    assert (Api("short", None).sessions(), ApiKey.objects.get().hint) == ([], "")


def test_another_tenants_key_cannot_be_taken(apply):
    apply(FILE)
    with pytest.raises(CommandError, match=r"api_keys\[0\].key: This key is already in use"):
        apply(FILE.replace("slug: acme", "slug: rival"))


def test_a_dry_run_reports_and_changes_nothing(apply):
    output = apply(FILE.replace(', key: "${ACME_KEY}"', ""), "--dry-run")

    assert changes(output) == {"created"}
    assert "tl_" not in output
    assert not Tenant.objects.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mode: both", "mode: weekly", "session_reset.mode: 'weekly' is not one of: none, idle, daily, both"),
        ("at_hour: 4", "at_hour: 4:30", "session_reset.at_hour: A valid integer"),
        (
            "idle_minutes",
            "idle_minuts",
            "session_reset.idle_minuts: Unknown field. Did you mean idle_minutes?",
        ),
        (
            "{group: {mode: daily}}",
            "{room: {mode: daily}}",
            "reset_by_type.room: 'room' is not one of: dm, group",
        ),
        (
            "{feishu: {mode: none}}",
            "{feishu: none}",
            "reset_by_platform.feishu: Expected a set of named fields",
        ),
        ("session_reset:", "sesion_reset:", "sesion_reset: Unknown field"),
        ("Asia/Shanghai", "Shanghai", "tenant.timezone: Unknown time zone"),
        ("slug: acme, ", "", "tenant.slug: This field is required"),
        ("slug: main", "slug: a:b", "agents[0].slug: Use lower-case letters"),
        ("backend: openai", "backend: gpt", "agents[0].backend: 'gpt' is not one of"),
        ("    model: qwen3\n", "", "agents[0].model: The openai back end needs this"),
        ("https://llm", "llm", "agents[0].base_url: Expected a URL"),
        ("https://llm", "https://me:s3cret@llm", "agents[0].base_url: The URL is not kept secret"),
        ("32768", "99999999999", "agents[0].context_window: Ensure"),
        ("cache_ttl: 1h", "cache_ttl: 2h", "agents[0].keep_warm.cache_ttl:"),
        ("context_window: 32768", "extra_body: {stream: false}", "agents[0].extra_body: May not set stream"),
        (
            "context_window: 32768",
            'extra_headers: {A: "s3cret\\nB: 2"}',
            "agents[0].extra_headers: The value of A",
        ),
        ("MODEL_KEY", "UNSET_KEY", "agents[0].api_key: The environment variable UNSET_KEY is not set"),
        ("MODEL_KEY", "EMPTY_KEY", "agents[0].api_key: The environment variable EMPTY_KEY is empty"),
        ("tenant:", "```yaml\ntenant:", "Markdown fence"),
        ("agents:", "// ours\nagents:", "A comment starts with #"),
        ("model: qwen3", "model:\xa0qwen3", "wide spaces"),
        ("model: qwen3", "model：qwen3", "full-width"),
        ("platform: telegram", "platform: icq", "channels[0].platform: 'icq' is not one of"),
        ("access: open", "agent: sales", "channels[0].agent: There is no agent 'sales'"),
        ("access: open", "access: friends", "channels[0].access: 'friends' is not one of"),
        ("access: open", "slug: api_server", "channels[0].platform: api_server is a api_server channel"),
        ('bot_token: "1:token", ', "", "channels[0].credentials: bot_token: Required"),
        ("app_secret: s3cret", "appsecret: s3cret", "channels[1].credentials: appsecret: Unknown field"),
        ("channels:\n", "channels:\n  - {platform: api_server}\n  - {slug: api_server}\n", "given twice"),
        ("  - {name: backend", "  {name: backend", "api_keys: Expected a list"),
        ("    model: qwen3", "    model: qwen3\n    model: other", "Line 8, column 5: model is given twice"),
        ('"${ACME_KEY}"', "${ACME_KEY}", 'write "${NAME}" in quotes'),
        ("    model", "\tmodel", "not tabs"),
        ("app_secret: s3cret", "app_secret: s3cret: [", "Line 21"),
        ("qwen3", "qwen\x003", "Line 7 holds a control character"),
        ("qwen3", "!!python/object/apply:os.getcwd []", "Line 7"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_mistake_is_named_and_nothing_is_applied(apply, old, new, message):
    assert old in FILE
    with pytest.raises(CommandError) as error:
        apply(FILE.replace(old, new, 1))

    assert message in str(error.value)
    assert "s3cret" not in str(error.value)
    assert not Tenant.objects.exists()


def test_a_failed_update_leaves_the_tenant_as_it_was_and_names_every_problem(apply):
    apply(FILE)
    before = everything()

    with pytest.raises(CommandError, match=r"(?s)session_reset.at_hour.*reset_by_type.group.mode"):
        apply(FILE.replace("qwen3", "other").replace("at_hour: 4", "at_hour: 25").replace("daily", "dayly"))
    assert everything() == before


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 50))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "`tenant` section"),
        (b"- a", "`tenant` section"),
        (FILE.encode("gbk"), "Line 1 is not valid UTF-8"),
        (b'{"tenant": {"slug": "a"}, "tenant": 1}', "tenant is given twice"),
        (b'{"tenant":\n{"slug": "a"}', "Line 2"),
        (b"a: " + b"[" * 5000, "nested deeper than the limit of 64"),
        (b"a: &a [*a]", "nested deeper than the limit of 64"),
        (ALIASES, "limit of 100,000 values"),
        (b"#" * 1_048_577, "limit of 1,048,576 bytes"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_file_that_cannot_be_read_says_why(apply, content, message):
    with pytest.raises(CommandError, match=message):
        apply(content)


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(CommandError, match="No such file"):
        call_command("apply", str(tmp_path / "absent.yaml"))


def test_a_doubled_dollar_keeps_the_text(apply):
    apply(FILE.replace("Be brief.", "Write $${name} for $5."))
    assert Agent.objects.get().system_prompt.endswith("Write ${name} for $5.\n")


def test_a_private_url_gets_a_warning_that_names_the_variable(apply):
    assert "THROUGHLINE_PRIVATE_HOSTS" in apply(
        FILE.replace("https://llm.example.com", "http://localhost:11434")
    )


def test_the_manuals_example_applies(apply, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/tenant-file.md").read_text(encoding="utf-8")
    example, *_ = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "1:value" if name == "BOT_TOKEN" else "value")

    assert changes(apply(example)) == {"created"}

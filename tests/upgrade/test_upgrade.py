"""A release makes the data, as a real process, and the current code opens it by the manual's steps.

Both are reached only through their commands, API and webhooks, so moving a module changes nothing here.
"""

import re
import shutil
import subprocess
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx2
import pytest
from standardwebhooks import Webhook

from tests.fakes.model import Call, Refusal, Reply
from tests.fakes.platform import RateLimited
from tests.fakes.server import Response
from tests.support.files import files_in, picture
from tests.support.server import new_install
from tests.upgrade import twins
from tests.upgrade.readings import LISTS, differences, read_everything, todays_lists
from tests.upgrade.releases import RELEASES, running_release, unpack
from tests.upgrade.tenant import Tenant, outside_services, tenant_file

NOTES = "12 帐篷 by Friday\r\n".encode()
DEBOUNCE_SECONDS = 10  # keeps a turn queued while the release is stopped
HOUR = 3600
ADDRESS = "It goes to 12 Elm Street."
QUOTED = "my PIN is 4711"
DESCRIBE_TABLES = """
from django.db import connection
look, cursor = connection.introspection, connection.cursor()
kinds = ("unique", "foreign_key", "check", "index")
for table in look.table_names():
    print(table, sorted((one.name, one.null_ok) for one in look.get_table_description(cursor, table)))
    rules = look.get_constraints(cursor, table).values()
    print(table, sorted(str([one["columns"], *(one[kind] for kind in kinds)]) for one in rules))
"""


@dataclass
class Left:
    """What the release left behind."""

    reading: dict
    moved_on: dict  # what the queued message, which came after the reading, may change in it
    history: list  # the queued turn's, as the model last got it
    end_of_chain: str
    webhook_secret: str
    password: str  # of the first admin
    twins: twins.Made


@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_stored_and_its_backup_open_and_carry_on(release, tmp_path):
    code, backup = unpack(release, tmp_path / "release"), tmp_path / "backup"
    for name in ("upgraded", "new", "restored"):
        (tmp_path / name).mkdir()
    with outside_services() as outside, twins.outside_services() as theirs:
        with new_install(tmp_path / "upgraded", migrated=False) as server:
            with running_release(server, code):
                left = fill(Tenant(server, outside), twins.tenant_of(server, theirs))
                back_up(server, backup)
            manage(server, "migrate")
            with new_install(
                tmp_path / "new"
            ) as new:  # whose tables are made without going through each step
                assert tables_of(server) == tables_of(new)
            carry_on(Tenant(server, outside), twins.tenant_of(server, theirs), left)
        with new_install(tmp_path / "restored", migrated=False) as server:
            restore(server, backup)  # and `serve` migrates by itself
            carry_on(Tenant(server, outside), twins.tenant_of(server, theirs), left)


def manage(server, *arguments):
    result = server.manage(*map(str, arguments))
    assert result.returncode == 0, result.stderr
    return result.stdout


def tables_of(server):
    return manage(server, "shell", "--no-imports", "--command", DESCRIBE_TABLES).splitlines()


def back_up(server, backup):
    if url := server.environment.get("DATABASE_URL"):
        shutil.copytree(server.environment["THROUGHLINE_HOME"], backup / "home")
        subprocess.run(["pg_dump", "--format=custom", f"--file={backup}/dump", url], check=True)
    else:
        manage(server, "backup", backup)


def restore(server, backup):
    if url := server.environment.get("DATABASE_URL"):
        shutil.copytree(backup / "home", server.environment["THROUGHLINE_HOME"])
        command = ["pg_restore", "--no-owner", "--single-transaction", f"--dbname={url}", backup / "dump"]
        subprocess.run(command, check=True)
    else:
        manage(server, "restore", backup)


def fill(tenant, switcher):
    tenant.server.start()
    password = tenant.until(lambda: re.search(r"Password +(\S+)", tenant.server.output))[1]
    tenant.server.apply(tenant_file(tenant.outside))
    tenant.outside.model.respond = lambda body: "Noted."
    end_of_chain = make_chains(tenant)
    make_jobs(tenant)
    say_things_to_recall(tenant)
    history = talk_with_files_and_tools(tenant)
    fail_with_quotes(tenant)
    let_staff_answer_in_a_group(tenant)
    leave_someone_waiting(tenant)
    leave_a_delivery_pending(tenant)
    webhook = tenant.call("POST", "/webhooks", url=tenant.outside.receiver.url, event_types=["job.ran"])
    tenant.call("PATCH", "/agents/main", debounce_ms=DEBOUNCE_SECONDS * 1000)
    reading = read_everything(tenant)
    assert [path for path in (*LISTS, "usage") if not reading[path]] == []
    made = twins.make(switcher, DEBOUNCE_SECONDS)
    quoting = {event["id"]: {"data"} for event in reading["events"] if QUOTED in str(event)}
    moved_on = leave_a_turn_queued(tenant) | quoting
    assert tenant.server.stop() == 0
    return Left(reading, moved_on, history, end_of_chain, webhook["secret"], password, made)


def make_chains(tenant):
    for text in ("the first visit", "/new", "the second visit", "/sessions", "/resume 1", "and back"):
        tenant.say(text, chat="200")
    tenant.say("in a topic", chat="-300", sender="200", group=True, mention=True, thread="58")
    root = tenant.call("POST", "/sessions", query="plan a trip", custom_instructions="Be brief.", wait=True)
    child = tenant.call("POST", f"/sessions/{root['session']['id']}/continue", query="to 黄山", wait=True)
    return child["session"]["id"]


def say_things_to_recall(tenant):
    for text in ("plum kept", "plum wrong", "plum worse", "/undo", "/undo", "/new"):
        tenant.say(text, chat="800", sender="800")
    for sender in ("800", "801"):
        tenant.say("plum shared", chat="810", sender=sender)


def recall_finds_what_it_may(tenant):
    def found(chat):
        tenant.outside.model.script(Reply(tool_calls=[Call("recall", {"question": "plum"})]))
        tenant.say("look", chat=chat, sender="800")
        return re.findall(r"plum (\w+)", tenant.outside.model.calls[-1]["messages"][-1]["content"])

    assert (found("800"), found("810")) == (["kept"], [])


def make_jobs(tenant):
    tenant.say("/remind in 90m water the ferns", chat="400")
    origin = {"channel": "desk", "chat_id": "500"}
    tenant.call("POST", "/jobs", schedule="every 100m", prompt="Write the brief.", origin=origin)
    paused = tenant.call("POST", "/jobs", schedule="every weekday at 8", text="stand-up", origin=origin)
    tenant.call("POST", f"/jobs/{paused['id']}/run")
    tenant.until(lambda: tenant.outside.bot.texts("500"))
    tenant.call("POST", f"/jobs/{paused['id']}/pause")


def talk_with_files_and_tools(tenant):
    bot, model = tenant.outside.bot, tenant.outside.model
    tenant.exchange(bot.media_message("image", picture()))
    tenant.exchange(bot.media_message("file", NOTES, name="notes.txt"))
    tenant.exchange(bot.quoting_message("are the 帐篷 dry?", "It rained."))
    model.script(Reply("", tool_calls=[Call("sums__add", {"a": 5, "b": 7})]), "That makes 12.")
    assert tenant.say("add 5 and 7") == "That makes 12."
    return model.calls[-1]["messages"]


def fail_with_quotes(tenant):
    tenant.outside.model.script(Refusal(422, f"Bad input: {QUOTED}"))
    tenant.say(QUOTED, chat="600")
    tenant.outside.bot.script(Response({"ok": False, "error_code": 403, "description": QUOTED}, 403))
    tenant.post(tenant.outside.bot.message("and now?", chat="600", sender="600"))
    tenant.until(lambda: tenant.listed("/deliveries?state=failed"))


def quotes_are_only_in_transcripts(tenant):
    log = str(tenant.listed("/channels/desk/log"))
    assert "bad_request" in log
    assert "Telegram answered 403" in log
    assert QUOTED not in log + str(tenant.listed("/events"))


def let_staff_answer_in_a_group(tenant):
    for sender, answer in (("701", ADDRESS), ("702", "See you at noon.")):
        tenant.say("hello", chat="-700", sender=sender, group=True, mention=True)
        [chat] = tenant.listed("/chats?session_key=agent:main:desk:group:-700")
        tenant.call("POST", f"/chats/{chat['id']}/send", text=answer)
        tenant.until(lambda answer=answer: answer in tenant.outside.bot.texts())


def staffs_answers_are_found(tenant):
    """The first release did not index them."""
    [session] = tenant.listed("/sessions?q=Elm")
    [chat] = tenant.listed("/chats?session_key=agent:main:desk:group:-700")
    tenant.call("POST", f"/chats/{chat['id']}/send", text="Bring a lantern.")
    tenant.until(lambda: "Bring a lantern." in tenant.outside.bot.texts())
    tenant.say("I will", chat="-700", sender="702", group=True, mention=True)
    tenant.outside.model.calls.pop()
    assert [one["id"] for one in tenant.listed("/sessions?q=lantern")] == [session["id"]]


def staffs_answer_is_erased_with_its_addressee(tenant):
    [user] = [one for one in tenant.listed("/channel-users") if one["user_id"] == "701"]
    tenant.call("POST", f"/contacts/{user['contact_id']}/erase")
    tenant.say("thanks", chat="-700", sender="702", group=True, mention=True)
    kept = str(tenant.outside.model.calls.pop()), str(tenant.listed("/deliveries"))
    assert [(ADDRESS in text, "See you at noon." in text) for text in kept] == [(False, True)] * 2


def leave_someone_waiting(tenant):
    tenant.say("hello", chat="900")
    [chat] = tenant.listed("/chats?session_key=agent:main:desk:dm:900")
    tenant.call("POST", f"/chats/{chat['id']}/pause")
    for text in ("anyone?", "still here"):
        tenant.post(tenant.outside.bot.message(text, chat="900", sender="900"))


def they_wait_since_their_first_message(tenant):
    [chat] = [one for one in tenant.listed("/chats") if one["waiting_since"]]
    [first] = [one for one in tenant.listed(f"/chats/{chat['id']}/messages") if one["text"] == "anyone?"]
    assert chat["waiting_since"] == first["created_at"]


def new_kinds_of_data_join_the_old(tenant):
    [user] = [one for one in tenant.listed("/channel-users") if one["user_id"] == "800"]
    tenant.call("POST", f"/contacts/{user['contact_id']}/memories", text="Likes plums.")
    assert [one["text"] for one in tenant.listed(f"/contacts/{user['contact_id']}/memories")] == [
        "Likes plums."
    ]
    tenant.call(
        "POST", "/models", slug="spare", backend="openai", model="m2", base_url=tenant.outside.model.base_url
    )
    assert tenant.call("PATCH", "/agents/main", fallbacks=["spare"])["fallbacks"] == ["spare"]
    for path in todays_lists():
        tenant.request("GET", path)


def the_first_password_opens_the_admin(server, password):
    with httpx2.Client(base_url=server.url, trust_env=False, follow_redirects=True, timeout=30) as browser:
        login = browser.get("/admin/")
        form = {
            "username": "admin",
            "password": password,
            "csrfmiddlewaretoken": browser.cookies["csrftoken"],
        }
        assert browser.post(login.url, data=form).url.path == "/admin/"


def leave_a_delivery_pending(tenant):
    bot = tenant.outside.throttled_bot
    bot.script(RateLimited(HOUR))
    tenant.outside.model.script("Better late.")
    tenant.post(bot.message("anyone there?"), "throttled")
    tenant.until(lambda: [bool(one["error"]) for one in unsent(tenant)] == [True])


def unsent(tenant):
    return [one for one in tenant.listed("/deliveries") if one["state"] == "pending"]


def leave_a_turn_queued(tenant):
    tenant.post(tenant.outside.bot.message("and 3 more?"))
    [turn] = tenant.listed("/turns?status=queued")
    return {turn["session_id"]: {"status", "last_real_prompt_at", "message_count"}}


def carry_on(tenant, switcher, left):
    model, bot, hold = tenant.outside.model, tenant.outside.bot, threading.Event()
    for seen in (model.calls, bot.sent, tenant.outside.throttled_bot.sent, tenant.outside.receiver.requests):
        seen.clear()
    switcher.outside.bot.sent.clear()
    model.script(Reply("", hold=hold, tool_calls=[Call("sums__add", {"a": 12, "b": 3})]), "That makes 15.")
    tenant.server.start(seconds_ahead=DEBOUNCE_SECONDS)

    assert list(differences(left.reading, read_everything(tenant), moved_on=left.moved_on)) == []
    assert tenant.call("GET", "/tenant")["currency"] is None  # it had prices
    attachments_download(tenant, left)
    quotes_are_only_in_transcripts(tenant)
    hold.set()
    the_queued_turn_is_answered(tenant, left)
    tenant.call("PATCH", "/agents/main", debounce_ms=0)
    chains_continue(tenant, left)
    recall_finds_what_it_may(tenant)
    assert tenant.call("GET", "/agents/main")["tools"]["allow"] == ["*"]  # it had MCP tools
    staffs_answers_are_found(tenant)
    staffs_answer_is_erased_with_its_addressee(tenant)
    they_wait_since_their_first_message(tenant)
    new_kinds_of_data_join_the_old(tenant)
    the_first_password_opens_the_admin(tenant.server, left.password)
    twins.are_joined(switcher, left.twins)
    assert tenant.server.stop() == 0

    bot.sent.clear()
    tenant.server.start(seconds_ahead=2 * HOUR)
    twins.get_what_fell_due(switcher)
    what_fell_due_is_done_once(tenant, left)


def attachments_download(tenant, left):
    messages = (
        one for path, listed in left.reading.items() if path.endswith("conversation") for one in listed
    )
    files = [one for message in messages for one in message["attachments"] if one["url"]]
    assert [tenant.request("GET", f"/attachments/{one['id']}").content for one in files] == [picture(), NOTES]


def the_queued_turn_is_answered(tenant, left):
    """It takes the secrets of the model, the MCP server and the bot, each of which its fake checks."""
    assert tenant.until(lambda: tenant.outside.bot.texts("100")) == ["That makes 15."]
    first, second = tenant.outside.model.calls
    *history, answer, question = first["messages"]
    assert history[1:] == left.history[1:]
    assert "You sell tents." in history[0]["content"]
    assert answer["content"] == "That makes 12."
    assert question["content"].endswith("and 3 more?")
    assert files_in(first) == [picture()]
    assert second["messages"][-1]["content"] == "15"


def chains_continue(tenant, left):
    def asked():
        messages = tenant.outside.model.calls[-1]["messages"]
        return [one["content"].rpartition("] ")[2] for one in messages if one["role"] == "user"]

    child = tenant.call("POST", f"/sessions/{left.end_of_chain}/continue", query="by train", wait=True)
    assert (child["reply"], child["session"]["parent_session_id"]) == ("Noted.", left.end_of_chain)
    assert asked() == ["plan a trip", "to 黄山", "by train"]
    assert tenant.say("once more", chat="200") == "Noted."
    assert asked() == ["the first visit", "and back", "once more"]


def what_fell_due_is_done_once(tenant, left):
    outside = tenant.outside
    tenant.until(
        lambda: len(outside.bot.sent) >= 2 and len(outside.receiver.requests) >= 2 and not unsent(tenant)
    )
    assert tenant.server.stop() == 0

    assert outside.throttled_bot.texts() == ["Better late."]
    assert sorted((one.chat, one.text) for one in outside.bot.sent) == [
        ("400", "water the ferns"),
        ("500", "Noted."),
    ]
    assert (
        len(outside.model.calls) == 9
    )  # two for the queued turn and each recall, one for each chain and the job
    for request in outside.receiver.requests:
        signed_at = datetime.fromtimestamp(int(request.headers["webhook-timestamp"]), UTC)
        signature = Webhook(left.webhook_secret).sign(
            request.headers["webhook-id"], signed_at, request.body.decode()
        )
        assert request.headers["webhook-signature"] == signature

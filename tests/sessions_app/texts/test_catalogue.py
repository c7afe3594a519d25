"""Every text for chat users can be reworded, and tenants' wordings outlive changes to ours."""

import ast
import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import pytest
from django.utils import translation

from channels_app.platforms.discord import application, interactions
from channels_app.platforms.slack import buttons
from sessions_app.models import Tenant
from sessions_app.texts.catalogue import GROUPS, MENU, TEXTS
from sessions_app.texts.placeholders import checked
from sessions_app.texts.samples import preview, samples_for
from sessions_app.texts.speaking import say
from sessions_app.texts.text import BUTTON, LABEL
from tests.support.server import ROOT

# Elsewhere in the apps, gettext would make a text that a tenant cannot reword. Use `say`.
FOR_STAFF = (
    *("*/admin/*", "*/admin.py", "*/models/*", "*/rules/*", "sessions_app/texts/catalogue/*"),
    *("channels_app/inbound/trail.py", "sessions_app/usage/periods.py", "sessions_app/usage/totals.py"),
    *("sessions_app/conversations/people/by_staff.py", "sessions_app/tenants/*", "*/alerts/*", "*/sign_in/*"),
    "sessions_app/conversations/memory/facts.py",  # and for the model
)
NOT_REWORDED = {
    # For staff and the API.
    *(
        "The schedule names a time zone. Change it there.",
        "The job's time has already passed in that time zone.",
    ),
    *("after %(duration)s idle", "daily at %(time)s", "%(idle)s, or %(daily)s", "never", "it never resets"),
    *("notices are off", "%(platform)s is excluded"),
    # A model reads these: sessions' titles, and what stands for an agent's own answer.
    *("Quoted message", "Voice message", "Picture", "File", "I need more from you before I can go on."),
}
SENDERS = {
    "Declined",
    "Refusal",
    "Unclear",
    "BadSchedule",
    "tell",
    "tell_chat",
    "draft",
    "draft_unasked_notice",
}


@cache
def calls():
    found = []
    for path in (
        one for app in ("sessions_app", "channels_app", "cron_app") for one in (ROOT / app).rglob("*.py")
    ):
        name, source = str(path.relative_to(ROOT)), path.read_text()
        if re.search("|".join(("gettext", r"say\(", *SENDERS)), source):
            nodes = (one for one in ast.walk(ast.parse(source)) if isinstance(one, ast.Call))
            found += [
                (name, getattr(one.func, "id", "") or getattr(one.func, "attr", ""), one) for one in nodes
            ]
    return found


def has_own_words(node):
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return any(
        re.search("[A-Za-z]{2}", one.value) for one in parts if isinstance(getattr(one, "value", None), str)
    )


def test_no_text_reaches_a_chat_user_except_through_the_catalogue():
    translated = {
        ast.unparse(call.args[0]).strip("'\"")
        for path, name, call in calls()
        if re.fullmatch("_|n?p?gettext", name) and not any(fnmatch(path, one) for one in FOR_STAFF)
    }
    written_out = [
        f"{path}:{call.lineno}"
        for path, name, call in calls()
        if name in SENDERS and "/platforms/" not in path and any(map(has_own_words, call.args))
    ]

    assert (translated, written_out) == (NOT_REWORDED, [])
    assert [one.name for one in (ROOT / "templates/chat").iterdir() if "i18n" in one.read_text()] == []


def test_each_text_is_said_somewhere_with_its_placeholders():
    used = set(re.findall(r"words\.(\w+)", (ROOT / "templates/chat/page.html").read_text())) & TEXTS.keys()
    for path, name, call in calls():
        if name == "say" and isinstance(key := call.args[0], ast.Constant):
            given = {one.arg for one in call.keywords}
            assert None in given or given == set(TEXTS[key.value].placeholders), (path, key.value)
            assert key.value in TEXTS
            used.add(key.value)
        elif name == "say" and isinstance(key, ast.JoinedStr):
            used |= {one for one in TEXTS if one.startswith(key.values[0].value)}

    assert TEXTS.keys() - used == {one.key for one in MENU.texts}
    assert sum(len(group.texts) for group in GROUPS) == len(TEXTS)


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_each_default_is_a_valid_wording_that_says_the_same(language):
    with translation.override(language):
        for text in TEXTS.values():
            assert checked(text, text.default_wording) == text.default_wording
            assert preview(Tenant(), text, text.default_wording) == say(
                text.key, **samples_for(Tenant(), text)
            )


def test_no_key_or_placeholder_that_a_tenant_may_have_used_is_taken_away():
    listed = Path(__file__).with_name("keys.txt").read_text().splitlines()
    now = [" ".join([key, *sorted(TEXTS[key].placeholders)]) for key in sorted(TEXTS)]

    assert now == listed, "Add new keys and placeholders to keys.txt. Those in it must stay."


def test_labels_fit_every_platform():
    assert BUTTON.most_chars == min(buttons._LONGEST_LABEL, interactions._LONGEST_LABEL)
    assert LABEL.most_chars == application._LONGEST_DESCRIPTION

"""Finds every text that needs translating. Run by scripts/translate, it updates the catalogue."""

import ast
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from babel.messages import Catalog, mofile, pofile
from django.contrib import admin
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "config/locale/zh_Hans/LC_MESSAGES/django.po"

# Every sentence in these may reach a page through `worded`.
SERVICES = (
    "channels_app/accounts/*.py",
    "channels_app/deliveries/*.py",
    "channels_app/inbound/access.py",
    "channels_app/inbound/admit.py",
    "channels_app/inbound/connectors/*.py",
    "channels_app/inbound/intake.py",
    "channels_app/inbound/reactions.py",
    "channels_app/inbound/webhooks.py",
    "channels_app/models/*.py",
    "channels_app/platforms/**/*.py",
    "channels_app/upkeep.py",
    "channels_app/web/visitors.py",
    "cron_app/jobs.py",
    "cron_app/models.py",
    "cron_app/people.py",
    "cron_app/runs/*.py",
    "sessions_app/backends/a2a/*.py",
    "sessions_app/backends/anthropic/*.py",
    "sessions_app/backends/claude_code/backend.py",
    "sessions_app/backends/claude_code/relay.py",
    "sessions_app/backends/claude_code/turn.py",
    "sessions_app/backends/dify/*.py",
    "sessions_app/backends/events.py",
    "sessions_app/backends/failures.py",
    "sessions_app/backends/http/*.py",
    "sessions_app/backends/openai/**/*.py",
    "sessions_app/backends/replies/partial_reply.py",
    "sessions_app/backends/remote.py",
    "sessions_app/backends/streaming.py",
    "sessions_app/conversations/approvals.py",
    "sessions_app/conversations/chains/controls.py",
    "sessions_app/conversations/model_change.py",
    "sessions_app/conversations/people/links.py",
    "sessions_app/core/clock.py",
    "sessions_app/core/encryption.py",
    "sessions_app/core/errors.py",
    "sessions_app/core/jsonio.py",
    "sessions_app/core/validation.py",
    "sessions_app/erasure/contacts.py",
    "sessions_app/erasure/export.py",
    "sessions_app/events/webhooks/*.py",
    "sessions_app/keep_warm/evaluation.py",
    "sessions_app/models/*.py",
    "sessions_app/outbound/*.py",
    "sessions_app/tenants/configure.py",
    "sessions_app/tenants/lending.py",
    "sessions_app/tenants/named_models.py",
    "sessions_app/tenants/operating.py",
    "sessions_app/texts/placeholders.py",
    "sessions_app/tools/mcp/config.py",
    "sessions_app/turns/*.py",
    "sessions_app/turns/checks/*.py",
    "sessions_app/turns/tools/*.py",
    "sessions_app/usage/budgets.py",
    "sessions_app/usage/currency.py",
    "sessions_app/usage/pricing.py",
)

_FOR_THE_MODEL = (
    "_INSTRUCTIONS",
    "QUESTION",
    "_REFUSALS_FOR_THE_MODEL",
    "_DENIED_FOR_THE_MODEL",
    "_NEEDS_STAFF_NOW",
)

_HEADER = rb"""msgid ""
msgstr ""
"Project-Id-Version: Throughline\n"
"Language: zh_Hans\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=1; plural=0;\n"

"""
_UNDATED = datetime(2000, 1, 1, tzinfo=UTC)  # so that the same texts compile to the same file
_MARKER = re.compile(r"_|(n?p?gettext)(_lazy|_noop)?|(lazy_)?word")
_STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_CALL_IN_TEMPLATE = re.compile(rf"\b(?:_|n?p?gettext)\({_STRING}(?:, {_STRING})*(?:, ?count)?\)")
_SENTENCE = re.compile(r"(?=.*[A-Za-z]{2,} [a-z%])[A-Z%\"].*[.?]")


class Text(NamedTuple):
    english: str
    plural: str = ""
    context: str = ""


def all_texts() -> list[Text]:
    marked = [*_in_code(), *_in_templates(), *_of_models()]
    return list(dict.fromkeys([*marked, *_of_services()]))


def _in_code() -> Iterator[Text]:
    for package in ("sessions_app", "channels_app", "cron_app", "config"):
        for path in sorted((ROOT / package).rglob("*.py")):
            if re.search("gettext|vocabulary", source := path.read_text()):
                yield from _marked(source)


def _in_templates() -> Iterator[Text]:
    for path in sorted((ROOT / "templates").rglob("*.html")):
        yield from _marked("\n".join(_CALL_IN_TEMPLATE.findall(templatize(path.read_text()))))


def _marked(source: str) -> Iterator[Text]:
    from sessions_app.admin.common.vocabulary import CONTEXT, key_of

    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and (name := _marker_of(node)):
            texts = [str(one.value) for one in node.args if isinstance(one, ast.Constant)]
            context = texts.pop(0) if texts and "pgettext" in name else ""
            if texts and name.endswith("word"):
                yield Text(key_of(texts[0]), context=CONTEXT)
            elif texts:
                yield Text(texts[0], texts[1] if name.startswith("n") else "", context)


def _marker_of(call: ast.Call) -> str:
    name = str(getattr(call.func, "id", "") or getattr(call.func, "attr", ""))
    return name if _MARKER.fullmatch(name) else ""


def _of_models() -> Iterator[Text]:
    from sessions_app.admin.common.display import STATES
    from sessions_app.admin.common.vocabulary import CONTEXT, NAMES, key_of

    with_pages = [model for model in NAMES if admin.site.is_registered(model)]
    for name in chain(STATES, *(NAMES[model] for model in with_pages)):
        yield Text(key_of(name), context=CONTEXT)
    for field in chain(*(model._meta.fields for model in with_pages)):
        if field.help_text:
            yield Text(str(field.help_text))


def _of_services() -> Iterator[Text]:
    from sessions_app.admin.common.sentences import CONTEXT

    for path in (path for pattern in SERVICES for path in sorted(ROOT.glob(pattern))):
        for sentence in _sentences(ast.parse(path.read_text())):
            yield Text(sentence, context=CONTEXT)


def _sentences(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Constant | ast.JoinedStr):
        if _SENTENCE.fullmatch(text := _with_placeholders(node).removeprefix("%(a)s: ")):
            yield text
    elif not _is_for_others(node):
        for child in ast.iter_child_nodes(node):
            yield from _sentences(child)


def _is_for_others(node: ast.AST) -> bool:
    """A docstring, a prompt, a line of the log, or a text that is translated in another way."""
    if isinstance(node, ast.Call):
        return bool(_marker_of(node)) or ast.unparse(node.func).startswith("logger.")
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]) in _FOR_THE_MODEL
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target) in _FOR_THE_MODEL
    if isinstance(node, ast.keyword):
        return node.arg == "help_text"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _with_placeholders(node: ast.Constant | ast.JoinedStr) -> str:
    """The values of an f-string are named a, b, c, so that renaming a variable loses no translation."""
    names = iter("abcdefghijkl")
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return "".join(str(one.value) if isinstance(one, ast.Constant) else f"%({next(names)})s" for one in parts)


def update() -> None:
    with SOURCE.open("rb") as file:
        old = pofile.read_po(file)
    new = Catalog("zh_Hans", creation_date=_UNDATED, revision_date=_UNDATED, fuzzy=False)
    for english, plural, context in all_texts():
        known = old.get(english, context or None)
        string = known.string if known else ""
        new.add((english, plural) if plural else english, string, context=context or None)
        if not string:
            print(f"To translate: {english}")
    with SOURCE.open("wb") as file:
        file.write(_HEADER)
        pofile.write_po(file, new, width=0, omit_header=True)
    with SOURCE.with_suffix(".mo").open("wb") as file:
        mofile.write_mo(file, new)

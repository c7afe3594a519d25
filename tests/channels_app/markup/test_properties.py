import re
from itertools import count
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.feishu import formatting as feishu
from channels_app.platforms.telegram import formatting as telegram
from tests.channels_app.markup.checkers import shown_by_feishu, shown_by_telegram

# Each WORD becomes a Chinese character used nowhere else, so that it can be traced.
WORD = "\ue000"
TRACED = re.compile("[\u5000-\u8fff]")
FRAGMENTS = [
    *[WORD, f" {WORD} ", WORD * 30] * 4,
    *'*_~`[]()<>&\\|#!-+=:."\t\n 。：a1',
    *["**", "***", "~~", "\n\n", "\n- ", "\n  - ", "\n1. ", "\n   7. ", "\n> ", "\n# ", "\n    ", "\n---\n"],
    *[
        "\n```\n",
        "\n```py\n",
        "\n\n|h|h|\n|-|-|\n",
        "\n|",
        "](https://e.com/a_(b))",
        "](tg://user?id=1)",
        "![",
    ],
    *[f"**{WORD}**", f"*{WORD}.*", f"~~({WORD})~~", f"`{WORD}`", f"[{WORD}](https://e.com)", "<http://e.co>"],
    *["<at", "<A", "t", "&lt;", "&amp;", "&#10;", "&#97;", "👨‍👩‍👧", "🇨🇳", "e\u0301", "\ud83d", "\0", "\xa0"],
]
WITHOUT_TABLES = [each for each in FRAGMENTS if "|" not in each]  # whose headers are repeated
MENTIONS = ["@", "&#64;", "\\@", "name", " @user", "**@user", "@**user", "`@user", "me@e.com"]
PLATFORMS = [(telegram, shown_by_telegram), (feishu, shown_by_feishu)]
quick = settings(max_examples=120)


def answers(fragments):
    def traceable(chosen):
        serial = count(0x5000)
        text = re.sub(WORD, lambda _: chr(next(serial)), "".join(chosen))
        return re.sub("user(?!\\?)", lambda _: f"user{next(serial)}", text)

    return st.lists(st.sampled_from(fragments), min_size=10, max_size=80).map(traceable)


def render_small(platform, text, *, markdown=True):
    """Lower the limits, so that short examples are split too."""
    with patch.object(telegram, "MAX_UTF16_UNITS", 120), patch.object(feishu, "MAX_BYTES", 300):
        return platform.render(text, markdown=markdown)


@pytest.mark.parametrize(("platform", "shown_by"), PLATFORMS)
@quick
@given(text=answers(WITHOUT_TABLES), markdown=st.booleans())
def test_words_arrive_once_and_in_order_in_both_forms(platform, shown_by, text, markdown):
    parts = render_small(platform, text, markdown=markdown)
    for part in parts:
        assert TRACED.findall(shown_by(part).text or part.plain) == TRACED.findall(part.plain)
    assert TRACED.findall("".join(part.plain for part in parts)) == TRACED.findall(text)


@pytest.mark.parametrize(("platform", "shown_by"), PLATFORMS)
@quick
@given(rows=st.lists(answers([each for each in FRAGMENTS if "\n" not in each]), min_size=1, max_size=4))
def test_table_rows_arrive_once_and_in_order(platform, shown_by, rows):
    text = "|h|h|\n|-|-|\n" + "\n".join(f"|{row}" for row in rows)
    parts = render_small(platform, text)
    assert TRACED.findall("".join(shown_by(part).text or part.plain for part in parts)) == TRACED.findall(
        text
    )
    assert TRACED.findall("".join(part.plain for part in parts)) == TRACED.findall(text)


@pytest.mark.parametrize(("platform", "shown_by"), PLATFORMS)
@settings(max_examples=15)
@given(text=answers(FRAGMENTS) | st.text(min_size=10), markdown=st.booleans())
def test_long_answers_fit_the_real_limits(platform, shown_by, text, markdown):
    parts = platform.render(text * (12_000 // len(text)), markdown=markdown)
    assert bool([shown_by(part) for part in parts]) == bool(text.strip())


@quick
@given(text=answers(FRAGMENTS))
def test_literal_text_loses_only_white_space(text):
    sent = "".join(part.plain for part in render_small(telegram, text, markdown=False))
    assert "".join(sent.split()) == "".join(re.sub("[\0\ud83d]", "\ufffd", text).split())


@settings(max_examples=300)
@given(text=answers([each for each in WITHOUT_TABLES if "<" not in each]))
def test_feishu_markdown_reads_back_with_the_characters_and_styles_that_telegram_shows(text):
    # Bare URLs become links on Feishu only, so links are compared outside ASCII.
    def styled(platform, shown_by, tags):
        characters = [
            each
            for part in platform.render(text, markdown=True)
            for each in shown_by(part).characters or [(character, set()) for character in part.plain]
        ]
        return [
            (
                character,
                {tags[tag] for tag in around if tag in tags},
                "a" in around and not character.isascii(),
            )
            for character, around in characters
            # List markers and rules are text on Telegram only.
            if not re.match(r"[\s\u200b\d.•─]", character)
        ]

    same = {"s": "s", "code": "code", "pre": "code"}
    headings = {f"h{level}": "b" for level in range(1, 7)}
    on_feishu = styled(feishu, shown_by_feishu, same | headings | {"strong": "b", "em": "i"})
    on_telegram = styled(telegram, shown_by_telegram, same | {"b": "b", "i": "i"})
    assert [
        (each, {"code"} if "code" in tags else tags, linked) for each, tags, linked in on_feishu
    ] == on_telegram


@quick
@given(text=answers(FRAGMENTS + MENTIONS * 8), markdown=st.booleans())
def test_telegram_notifies_at_most_five_people(text, markdown):
    parts = telegram.render(text, markdown=markdown)
    for form in (
        [shown_by_telegram(part).text_outside_code for part in parts],
        [part.plain for part in parts],
    ):
        assert len(set(re.findall(r"(?<!\w)@([a-zA-Z0-9_]{4,32})\b", "\n".join(form)))) <= 5

import pytest
from hypothesis import given
from hypothesis import strategies as st

from channels_app.commands.parsing import TypedCommand, parse_command


def parse(text, **mentions):
    return parse_command(text, {"new", "reset"}, bot_name="Desk Bot", **mentions)


@pytest.mark.parametrize(
    "text",
    [
        *("/new", "/New", "/NEW", " /new ", "/new\r\n", "\n/new", "/new.", "/new!", "/new\xa0"),
        *("／new", "／ｎｅｗ", "/new。", "/new！", "\u3000/new\u3000", "、new"),
        *("\u200e/new", "\ufeff/new\u200b", "/\u200bnew"),
        *("@Desk Bot /new", "@Desk Bot/new", "@desk bot\u2005/new", "＠Desk Bot，/new", "@Desk Bot: /new"),
        *("/new@Desk Bot", "/new @Desk Bot", "/new@DESK BOT."),
    ],
)
def test_commands_as_people_type_them(text):
    assert parse(text) == TypedCommand("new")


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "/",
            "new",
            "/ new",
            "//new",
            "\\new",
            "/newer",
            "/news today",
            "/new2",
            "/new_york",
            "/new-ish",
        ),
        *("/new/path", "/new.txt", "/new?", "/new是什么", "、new york", "/unknown", "`/new`", '"/new"'),
        *("try /new", "@Wen /new", "@Desk Bottle /new", "@Desk Bot ask @Wen about /new", "ok\n/new"),
    ],
)
def test_text_that_only_resembles_a_command(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("text", "argument"),
    [
        ("/new Trip plan ", "Trip plan"),
        ("/reset: 旅行", "旅行"),
        ("/new@Desk Bot Trip", "Trip"),
        ("/new .NET", ".NET"),
    ],
)
def test_what_follows_a_command_is_its_argument(text, argument):
    assert parse(text).argument == argument


@pytest.mark.parametrize("text", ["/new@other_bot", "/new@Desk Bottle"])
def test_a_command_for_another_bot_is_told_apart(text):
    assert parse(text).for_another_bot


@pytest.mark.parametrize(
    ("text", "bot_mention_at", "is_ours"),
    [
        ("@Sales Bot @Desk Bot /new", None, True),
        ("@Sales Bot /new", 0, True),
        ("/new @Sales Bot", 15, True),
        ("@Sales Bot /new", None, False),
        ("/new @Sales Bot", None, False),
        ("@Sales Bot /new is what you send to", 36, False),
    ],
)
def test_a_command_that_names_others_must_name_us_too(text, bot_mention_at, is_ours):
    found = parse(text, mentioned=["Sales Bot"], bot_mention_at=bot_mention_at)
    assert found == TypedCommand("new", for_another_bot=not is_ours)


@given(st.text(alphabet="/／、@ new.:\u200b\nDeskBot", max_size=20))
def test_a_command_is_only_found_where_its_name_is_written(text):
    assert parse(text) is None or "new" in text.lower()

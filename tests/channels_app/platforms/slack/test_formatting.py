import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.markup import Part
from channels_app.platforms.base import Account
from channels_app.platforms.slack.adapter import SlackAdapter
from tests.fakes.slack import FakeSlack, visible_text

render = SlackAdapter(Account("", "", {})).render
PIECES = ["*", "**", "_", "~~", "`", "```", "\\*", "\\_", " ", "\n", "\n\n", "word", "中文", "&", "&lt;", "<"]
PIECES += [">", "# ", "- ", "|", "!here", "<!channel>", "<@U1>"]


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**a** *b* ~~c~~ `d*e*` ***f***", "*a* _b_ ~c~ `d*e*` *_f_*"),
        ("# Title\n\n- one\n- two\n\n> said", "*Title*\n\n• one\n• two\n\n&gt; said"),
        ("**one\ntwo `x` three**", "*one*\n*two* `x` *three*"),
        ("请**注意**这里", "请\u200b*注意*\u200b这里"),
        ("[a > b](https://example.com/?x=1&y=|)", "<https://example.com/?x=1&amp;y=%7C|a &gt; b>"),
        ("```python\nif a < b: ...\n```", "```\nif a &lt; b: ...\n```"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "```\na  b\n-  -\n1  2\n```"),
        ("| a | b |\n|---|---|\n| 1 | [x](https://example.com) |", "*a: 1*\nb: <https://example.com|x>"),
        ("**Note:** 2 * 3 * 4, f(*args, **kwargs)", "*Note:* `2 * 3 * 4,` `f(*args,` `**kwargs)`"),
        ("*see* snake_case_name, 2 * 3", "_see_ snake_case_name, 2 * 3"),
    ],
)
def test_mrkdwn(markdown, mrkdwn):
    assert [part.formatted for part in render(markdown, markdown=True)] == [mrkdwn]


@pytest.mark.parametrize(
    ("markdown", "plain"),
    [
        (r"\*not bold\*", "*not bold*"),
        ("``a`b``", "a`b"),
        ("````\n```\nx\n```\n````", "```\nx\n```"),
        (r"\> 5", "&gt; 5"),
    ],
)
def test_text_that_would_read_as_markup_goes_plain(markdown, plain):
    assert render(markdown, markdown=True) == [Part("", plain)]


@pytest.mark.parametrize("markdown", [True, False])
@pytest.mark.parametrize("shape", ["{}", "`{}`", "```\n{}\n```", "[{}](https://example.com)"])
def test_pings_are_escaped_in_both_forms(shape, markdown):
    (part,) = render(shape.format(FakeSlack.mass_ping + " <@U1>"), markdown=markdown)
    assert not re.search("<[!@]", part.formatted + part.plain)
    assert FakeSlack.mass_ping in visible_text(part.plain, is_mrkdwn=False)


def test_parts_are_measured_after_escaping():
    text = "a&🙂 " * 1500
    parts = render(text, markdown=True)
    assert 3900 < max(len(part.formatted.encode("utf-16-le")) // 2 for part in parts) <= 4000
    assert " ".join(visible_text(part.formatted, is_mrkdwn=True) for part in parts) == text.strip()


def test_a_link_that_escaping_makes_too_long_arrives_as_written():
    text = f"[x](https://example.com/?{'a&' * 900})"
    assert "".join(visible_text(part.plain, is_mrkdwn=False) for part in render(text, markdown=True)) == text


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_both_forms_show_the_same_text(text):
    for part in render(text, markdown=True):
        assert "<" not in part.formatted + part.plain
        if part.formatted:
            assert visible_text(part.formatted, is_mrkdwn=True) == visible_text(part.plain, is_mrkdwn=False)

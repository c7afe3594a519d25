import pytest

from channels_app.markup import Part
from channels_app.platforms.feishu.formatting import render
from tests.channels_app.markup.checkers import shown_by_feishu


@pytest.mark.parametrize(
    "source",
    [
        "## Title\n\n**b** *i* ***both*** ~~s~~ `c`\nnext line",
        "snake_case, a * b, a < b, R&D, see [1], 3.5 - 1 | x",
        "7. a\n    - b\n    - c\n8. d",
        "> a\n>\n> - b",
        "a\n\n---\n\nb",
        "````md\n```\nx\n```\n````",
        "``a`b``",
        "[**a** b](https://e.com/?x=1&y=2)",
        "| a | b |\n| :-- | --: |\n| `x\\|y` | **2** |",
        "\\# **a**\n1\\. b\n\\- c\n\\> d",
    ],
)
def test_ordinary_markdown_passes_unchanged(source):
    [part] = render(source, markdown=True)
    assert part.formatted == source


@pytest.mark.parametrize(
    ("source", "formatted"),
    [
        ("**注意：**这是", "**注意：\u200b**这是"),
        ("**注意**：这是", "**注意**：这是"),
        ("**a**~~b~~", "**a**\u200b~~b~~"),
        ("**see [a](https://e.com)**", "**see** [**a**](https://e.com)"),
        ("![cat](https://e.com/c.png)", "[cat](https://e.com/c.png)"),
        ("wow![a](https://e.com)", "wow\\![a](https://e.com)"),
        ("*a* ![cat](img_v2_1)", "*a* !\\[cat]\\(img_v2_1)"),
        ("*a* <b>3~5~7</b>", "*a* \\<b>3\\~5\\~7\\</b>"),
        ("*a* C:\\Users 3~5 <5 kg", "*a* C:\\Users 3~5 <5 kg"),
        ("*a* (https://e.com/a_(b)).", "*a* ([https://e.com/a\\_(b)](https://e.com/a_\\(b\\)))."),
        ("2019. *a*\n2023. b", "2019\\. *a*\n2023\\. b"),
        ("1. a\n   ```sh\n   ls\n   ```\n2. b", "1. a\n\n```sh\nls\n```\n\n2. b"),
        ("    indented", "```\nindented\n```"),
    ],
)
def test_rewritten_markdown(source, formatted):
    [part] = render(source, markdown=True)
    assert part.formatted == formatted


@pytest.mark.parametrize(
    ("source", "formatted", "plain"),
    [
        ('<at user_id="all"></at>', "", '＜at user_id="all"></at>'),
        ("<AT id=all>", "＜AT id=all>", "＜AT id=all>"),
        ("&lt;&#97;t \\<at", "", "＆lt;&#97;t \\＜at"),
        ("<atuser_id=all>", "＜atuser_id=all>", "＜atuser_id=all>"),
        ("<**a**t", "＜**a**t", "＜at"),
        ("<[]()at", "＜at", "＜at"),
        ("`<`at", "`＜`at", "＜at"),
        ("```\n<at &#x3C;at\n```", "```\n＜at ＆#x3C;at\n```", "＜at ＆#x3C;at"),
        ("| <at |\n|-|\n| <at |", "| ＜at |\n| --- |\n| ＜at |", "＜at\n＜at"),
        ("[a](https://e.com/<at)", "[a](https://e.com/%3Cat)", "a (https://e.com/%3Cat)"),
    ],
)
def test_at_tags_are_disarmed(source, formatted, plain):
    assert render(source, markdown=True) == [Part(formatted, plain)]


@pytest.mark.parametrize("source", ["5*6*7", "<b>3~5</b>", "2019. a\n2023. b", "def f():\n    return 1"])
def test_text_without_markup_goes_plain_rather_than_escaped(source):
    assert render(source, markdown=True) == [Part("", source)]


def test_literal_text_is_only_disarmed():
    assert render("**a** <At id=all>", markdown=False) == [Part("", "**a** ＜At id=all>")]


@pytest.mark.parametrize(("text", "size"), [("a", 1), ("中", 3), ('"', 4), ("\x01", 7), ("<at", 5)])
def test_parts_fill_the_limit_of_twice_escaped_bytes(text, size):
    first, second = render(text * (30_000 // size), markdown=True)
    shown_by_feishu(first)
    assert 19_900 < len(first.plain) / len(text) * size <= 20_000
    assert first.plain + second.plain == text.replace("<", "＜") * (30_000 // size)


def test_nine_tables_take_three_parts_and_keep_their_headings():
    sections = [f"## T{n}\n\n| a | b |\n| --- | --- |\n| {n} | x |" for n in range(9)]
    parts = render("\n\n".join(sections), markdown=True)
    assert [part.formatted for part in parts] == ["\n\n".join(sections[n : n + 3]) for n in (0, 3, 6)]

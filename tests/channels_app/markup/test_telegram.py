import pytest

from channels_app.markup import Part
from channels_app.platforms.telegram.formatting import render
from tests.channels_app.markup.checkers import shown_by_telegram

SIX = "@anna @boris @carla @dmitri @elena @farid"
SIX_DISARMED = SIX.replace("@", "＠")


@pytest.mark.parametrize(
    ("source", "formatted", "plain"),
    [
        ("**b** *i* ~~s~~ `c`", "<b>b</b> <i>i</i> <s>s</s> <code>c</code>", "b i s c"),
        ("one\ntwo\r\n\r\nthree", "one\ntwo\n\nthree", "one\ntwo\n\nthree"),
        ("<u>a</u> & b", "&lt;u&gt;a&lt;/u&gt; &amp; b", "<u>a</u> & b"),
        ("## Use `x`", "<b>Use </b><code>x</code>", "Use x"),
        ("**注意：**这是**“引用”**的", "<b>注意：</b>这是<b>“引用”</b>的", "注意：这是“引用”的"),
        ("~~旧的。~~新的", "<s>旧的。</s>新的", "旧的。新的"),
        ("变量_名_字", "变量_名_字", "变量_名_字"),
        ("```py\n  a<b\n```", '<pre><code class="language-py">  a&lt;b</code></pre>', "  a<b"),
        ('```"><b>\nx', '"&gt;&lt;b&gt;\n\n<pre>x</pre>', '"><b>\n\nx'),
        ("> a\n> > b", "<blockquote>a\n\nb</blockquote>", "> a\n\n> > b"),
        ("- a\n  ```\n  x\n  ```\n- b", "• a\n\n<pre>x</pre>\n\n• b", "• a\n\nx\n\n• b"),
        (
            "[`a`](https://e.com/?x=1&y=2)",
            '<a href="https://e.com/?x=1&amp;y=2">a</a>',
            "a (https://e.com/?x=1&y=2)",
        ),
        ("<https://e.com>", '<a href="https://e.com">https://e.com</a>', "https://e.com"),
        ("![cat](https://e.com/c)", '<a href="https://e.com/c">cat</a>', "cat (https://e.com/c)"),
        ("![](https://e.com/c)", '<a href="https://e.com/c">https://e.com/c</a>', "https://e.com/c"),
        (
            "[![ci](https://e.com/i)](https://e.com)",
            '<a href="https://e.com">ci (https://e.com/i)</a>',
            "ci (https://e.com/i) (https://e.com)",
        ),
        ('[a][1]\n\n[1]: https://e.com "T"', '<a href="https://e.com">a</a> (T)', "a (https://e.com) (T)"),
        (
            "| 名字 | n |\n|--|--:|\n| 梨 | 100 |\n| fig | 2 |",
            "<pre>名字    n\n----  ---\n梨    100\nfig     2</pre>",
            "名字 | n\n梨 | 100\nfig | 2",
        ),
        (
            "| Plan | Notes |\n|-|-|\n| Free | *Enough* for one person trying things out |\n| Pro | |",
            "<b>Plan: Free</b>\nNotes: <i>Enough</i> for one person trying things out\n\n"
            "<b>Plan: Pro</b>\nNotes:",
            "Plan | Notes\nFree | Enough for one person trying things out\nPro |",
        ),
        ("| a |\n|-|\n| `x|y` | z |", "<pre>a\n-------\nx|y | z</pre>", "a\nx|y | z"),
    ],
)
def test_markup(source, formatted, plain):
    assert render(source, markdown=True) == [Part(formatted, plain)]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("7. a\n   - b\n     c\n8. d", "7. a\n   • b\n      c\n8. d"),
        ("1. a\n1. b\n1. c", "1. a\n1. b\n1. c"),
        ("3. a\n2. b\n1. c", "3. a\n2. b\n1. c"),
        ("Steps:\n- a\n\n- b", "Steps:\n\n• a\n\n• b"),
        ("It is\n\n42.", "It is\n\n42."),
        ("a\n\n---\n\nb", "a\n\n──────────\n\nb"),
        ("[Bob](tg://user?id=1)", "[Bob](tg://user?id=1)"),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("[write](mailto:a@e.com)", "write (a@e.com)"),
        ("Sources:\n\n[1]: https://e.com", "Sources:\n\n[1]: https://e.com"),
        ("见[^1]\n\n[^1]: 说明", "见[^1]\n\n[^1]: 说明"),
        ("| a | b |\n|-|-|", "a | b"),
        ("a\0b\ud83d c\ud83d\ude00", "a\ufffdb\ufffd c😀"),
    ],
)
def test_forms_that_need_no_tags(source, shown):
    assert render(source, markdown=True) == [Part(shown, shown)]


@pytest.mark.parametrize("source", ["***", "```\n```", ">", "42.", "[]()", "||\n|-|"])
def test_an_answer_that_renders_to_nothing_is_sent_as_written(source):
    assert render(source, markdown=True) == [Part("", source)]


@pytest.mark.parametrize("markdown", [True, False])
@pytest.mark.parametrize("source", ["", " \n\t\u3000"])
def test_blank_text_gives_no_parts(source, markdown):
    assert render(source, markdown=markdown) == []


def test_literal_text_is_not_read_as_markdown():
    text = "  # **a** <b> &amp;\n\n\n1. x"
    assert render(text, markdown=False) == [Part("", text)]


@pytest.mark.parametrize(
    ("source", "formatted", "plain"),
    [
        (SIX[:-7], SIX[:-7], SIX[:-7]),
        ("@anna @Anna" * 6, "@anna @Anna" * 6, "@anna @Anna" * 6),
        (SIX, SIX_DISARMED, SIX_DISARMED),
        (SIX.replace("@", "&#64;"), SIX.replace("@", "&amp;#64;"), SIX.replace("@", "&#64;")),
        (f"{SIX} @**gus**", f"{SIX_DISARMED} ＠<b>gus</b>", f"{SIX_DISARMED} ＠gus"),
        (f"{SIX} 请@hana看", f"{SIX_DISARMED} 请＠hana看", f"{SIX_DISARMED} 请＠hana看"),
        (f"{SIX} `@cache`", f"{SIX_DISARMED} <code>@cache</code>", f"{SIX_DISARMED} ＠cache"),
        (f"```\n{SIX}\n```", f"<pre>{SIX}</pre>", SIX_DISARMED),
    ],
)
def test_mentions(source, formatted, plain):
    assert render(source, markdown=True) == [Part(formatted, plain)]


@pytest.mark.parametrize("markdown", [True, False])
def test_addresses_survive_disarming(markdown):
    addresses = "ann@example.com 张三@example.com https://medium.com/@writer"
    [part] = render(f"{SIX} {addresses}", markdown=markdown)
    assert part.plain == f"{SIX_DISARMED} {addresses}"


def test_mentions_are_counted_over_the_whole_answer():
    parts = render("\n\n".join(f"@user{n} {'word ' * 700}" for n in range(6)), markdown=True)
    assert [part.formatted[:6] for part in parts] == [f"＠user{n}" for n in range(6)]


@pytest.mark.parametrize(("character", "most"), [("a", 4096), ("中", 4096), ("😀", 2048), ("&", 4096)])
def test_the_limit_counts_utf16_units_after_parsing(character, most):
    parts = render(character * (most + 1), markdown=True)
    assert [shown_by_telegram(part).text for part in parts] == [character * most, character]


def test_entities_are_limited():
    parts = render("**a** b " * 200, markdown=True)
    assert [part.formatted.count("<b>") for part in parts] == [90, 90, 20]

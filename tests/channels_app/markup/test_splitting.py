import pytest

from channels_app.markup import Dialect, read, split
from channels_app.markup.commonmark import markdown_text
from channels_app.platforms.feishu import formatting as feishu
from channels_app.platforms.telegram import formatting as telegram
from tests.channels_app.markup.checkers import shown_by_feishu, shown_by_telegram

FAMILY = "👨‍👩‍👧"


class MarkdownInBytes(Dialect):
    def __init__(self, limit):
        self.limit = limit

    def formatted(self, blocks):
        return markdown_text(blocks)

    def fits(self, part):
        return max(len(part.formatted.encode()), len(part.plain.encode())) <= self.limit


def pieces(source, limit):
    return [part.formatted for part in split(read(source, markdown=True), MarkdownInBytes(limit))]


@pytest.mark.parametrize(
    ("source", "limit", "expected"),
    [
        ("aaa bbb ccc\n\nd\ne. f gggggg", 20, ["aaa bbb ccc", "d\ne. f gggggg"]),
        ("aaa bbb ccc\nd. e ffffff", 20, ["aaa bbb ccc", "d. e ffffff"]),
        ("aaa bbb ccc. d e ffffff", 20, ["aaa bbb ccc.", "d e ffffff"]),
        ("aaa bbb ccc ddd eeeeeeee", 20, ["aaa bbb ccc ddd", "eeeeeeee"]),
        ("他说：“好了。”然后，走了很远", 36, ["他说：“好了。”", "然后，走了很远"]),
        ("一二三四，五六七八九", 21, ["一二三四，", "五六七八九"]),
        ("a\n\nbbb ccc ddd eee fff ggg", 20, ["a\n\nbbb ccc ddd eee", "fff ggg"]),
        ("aaa bbb ccc\n\n# H\n\ndddddd eee", 20, ["aaa bbb ccc", "# H\n\ndddddd eee"]),
        (FAMILY * 3, 40, [FAMILY * 2, FAMILY]),
        ("🇨🇳🇩🇪🇫🇷", 13, ["🇨🇳", "🇩🇪", "🇫🇷"]),
        ("e\u0301" * 3, 7, ["e\u0301" * 2, "e\u0301"]),
        ("e" + "\u0301" * 5, 7, ["e" + "\u0301" * 3, "\u0301" * 2]),
        ("**aaa bbb ccc**", 12, ["**aaa bbb**", "**ccc**"]),
        ("[aaa bbb ccc](http://e.co)", 23, ["[aaa bbb](http://e.co)", "[ccc](http://e.co)"]),
        ("> aaa bbb ccc", 10, ["> aaa bbb", "> ccc"]),
        ("```py\nif a:\n  b()\n```", 18, ["```py\nif a:\n```", "```py\n  b()\n```"]),
        ("1. aaa\n2. bbb\n3. ccc", 14, ["1. aaa\n2. bbb", "3. ccc"]),
        ("1. aaa bbb ccc ddd\n2. e", 15, ["1. aaa bbb ccc", "ddd\n\n2. e"]),
        ("5. aaaa\n   1. bbb\n   2. c\n6. d", 20, ["5. aaaa\n    1. bbb", "2. c\n6) d"]),
        ("|h|\n|-|\n|1|\n|2|\n|3|", 26, ["| h |\n| --- |\n| 1 |\n| 2 |", "| h |\n| --- |\n| 3 |"]),
        ("|h|\n|-|\n|aaa bbb ccc ddd eee|", 22, ["**h: aaa bbb ccc ddd**", "**eee**"]),
        ("|long header|\n|-|\n|1|\n|2|", 26, ["long header\n1\n2"]),
        (f"{'a' * 30}\n\n---\n\n{'b' * 30}", 30, ["a" * 30, "b" * 30]),
    ],
)
def test_where_parts_end(source, limit, expected):
    assert pieces(source, limit) == expected


def test_a_limit_that_holds_nothing_is_an_error():
    with pytest.raises(ValueError, match="too small"):
        pieces("中", 2)


def test_a_chinese_report_ending_in_a_table_arrives_whole_in_a_small_byte_limit():
    report = "这是报告里的一句话。" * 500
    header = "| 城市 | 数量 |\n| --- | --- |\n"
    rows = [f"| 城市{n} | {n} |" for n in range(300)]
    parts = pieces(f"{report}\n\n{header}" + "\n".join(rows), 2048)

    assert all(1900 < len(part.encode()) <= 2048 for part in parts[:7])
    prose, _, bodies = zip(*(part.partition(header) for part in parts), strict=True)
    assert "".join(prose).strip() == report
    assert [row for body in bodies for row in body.splitlines()] == rows


def test_code_a_link_and_emoji_across_telegram_splits():
    code = "".join(f"print({n} < 1)\n" for n in range(400))
    label = f"word{FAMILY} " * 350
    parts = telegram.render(f"```python\n{code}```\n[{label}](https://e.com)", markdown=True)

    shown = [shown_by_telegram(part).text for part in parts]
    assert " ".join(shown).split() == (code + label).split()
    assert [part.formatted.count('class="language-python"') for part in parts] == [1, 1, 0, 0]
    assert [part.plain.endswith(" (https://e.com)") for part in parts] == [False, False, True, True]


AWKWARD = {
    "word": "Q" * 30_000,
    "url": f"[a](https://e.com/{'Q' * 30_000})",
    "cell": f"|a|b|\n|-|-|\n|1|{'Q' * 30_000}|",
    "header": f"|{'Q' * 30_000}|\n|-|\n" + "|Q|\n" * 50,
    "padded rows": "|a" * 200 + "\n" + "|-" * 200 + "\n" + "Q\n" * 200,
    "reused link": "[q] Q " * 200 + f"\n\n[q]: https://e.com/{'x' * 1900}",
    "language": f"```{'Q' * 30_000}\nQ\n```",
    "quotes": ">" * 500 + " Q",
    "run of quotes": "> # Q\nb\n" * 500,
    "lists": "".join(f"{'  ' * depth}- Q\n" for depth in range(60)),
    "emphasis": "*a **b " * 300 + "Q" + "** c*" * 300,
    "brackets": "![" * 100 + "Q" + "](https://e.com)" * 100,
    "spaces": "Q" + " " * 50_000 + "Q",
    "blank code": "```\nQ" + "\n" * 50_000 + "Q\n```",
    "marks": "Q" + "\u0301" * 30_000,
}


@pytest.mark.parametrize(("platform", "shown_by"), [(telegram, shown_by_telegram), (feishu, shown_by_feishu)])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_answers_arrive_whole(name, platform, shown_by):
    parts = platform.render(AWKWARD[name], markdown=True)
    shown = "".join(shown_by(part).text or part.plain for part in parts)
    assert shown.count("Q") == "".join(part.plain for part in parts).count("Q") == AWKWARD[name].count("Q")
    assert len(parts) <= 10

import gettext
import re

import pytest
from django.utils import translation

from scripts.catalogue import ROOT, SERVICES, SOURCE, all_texts
from sessions_app.admin.common.sentences import worded
from tests.support.languages import CHINESE, english_words

PLACEHOLDER = re.compile(r"%\(\w+\)\w")


def placeholders_and_tags(text):
    return sorted(PLACEHOLDER.findall(text) + re.findall(r"</?\w+>", text))


def test_every_text_is_compiled_in_chinese_with_the_same_placeholders():
    with SOURCE.with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)._catalog
    texts, wrong = all_texts(), []

    for english, plural, context in texts:
        key = f"{context}\x04{english}" if context else english
        chinese = compiled.get((key, 0) if plural else key, "")
        is_chinese = chinese and (CHINESE.search(chinese) or not english_words(PLACEHOLDER.sub("", chinese)))
        if not is_chinese or placeholders_and_tags(chinese) != placeholders_and_tags(plural or english):
            wrong.append(english)

    assert wrong == [], "run scripts/translate"
    from_each_source = {"Say hello", "Needs attention", "archived at", "The job is running already."}
    assert from_each_source <= {text.english for text in texts}
    assert [pattern for pattern in SERVICES if not any(ROOT.glob(pattern))] == []


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("The %(x)s <b> channel is disabled.", "渠道 %(x)s <b> 已停用。"),
        ("The channel is disabled. It has no credentials.", "渠道已停用。它没有凭据。"),
        ("The webhook is disabled. Enable it first.", "该 Webhook 已停用，请先启用。"),
        (
            "bot_token: Required for slack in mode connect.",
            "bot_token: slack 在 connect 模式下必须填写此项。",
        ),
        ("HTTP 500: n must be 1. The job is running already.", "HTTP 500: n must be 1. 任务已在运行。"),
        ("", ""),
    ],
)
def test_a_services_sentences_are_translated_and_the_rest_is_kept(english, chinese):
    assert worded(english) == english
    with translation.override("zh-hans"):
        assert worded(english) == chinese

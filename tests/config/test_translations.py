import gettext
import re
from pathlib import Path

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("app", ["sessions_app", "channels_app", "cron_app"])
def test_all_text_for_chat_users_is_compiled_in_chinese(app):
    chinese = gettext.translation("django", ROOT / app / "locale", ["zh_Hans"])
    messages = [
        found[2] for found in extract_from_dir(ROOT / app, keywords=DEFAULT_KEYWORDS | {"gettext_lazy": None})
    ]

    assert messages
    for message in messages:
        english = message if isinstance(message, str) else message[1]
        translated = (
            chinese.gettext(message) if isinstance(message, str) else chinese.ngettext(*message[:2], 2)
        )
        assert re.search("[\u4e00-\u9fff]", translated), f"run scripts/translate for {english!r}"
        assert sorted(re.findall(r"%\(\w+\)\w", translated)) == sorted(re.findall(r"%\(\w+\)\w", english))

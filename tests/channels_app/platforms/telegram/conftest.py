import pytest

from sessions_app.attachments import reading
from sessions_app.attachments.decoders import program
from tests.channels_app.platforms.telegram.contents import NOTES
from tests.support.files import picture


@pytest.fixture
def bot(make_bot, settings, tmp_path, monkeypatch):
    """A channel whose Telegram has the files that contents.py refers to."""
    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr(
        reading, "_decode_in_subprocess", program._decode
    )  # quicker than a process for each file
    bot = make_bot("telegram")
    for file_id, content in {"picture": picture(), "document": NOTES.encode(), "audio": bytes(99)}.items():
        bot.fake.stored_file(content, file_id)
    return bot

from dataclasses import replace

import pytest

from channels_app.platforms.base import Attachment, PlatformError, TooLarge
from channels_app.platforms.weixin.api import API_BASE, address_for, base_for
from tests.channels_app.platforms.weixin.support import adapter_for, parse


def attached(weixin, content, **locator):
    (attachment,) = parse(weixin.media_message("file", content))[0].attachments
    return replace(attachment, locator=attachment.locator | locator)


def test_the_limit_counts_the_content_and_not_its_padding(weixin):
    adapter = adapter_for(weixin)
    assert adapter.download(attached(weixin, b"x" * 32), 32) == b"x" * 32
    for size in (33, 500):
        with pytest.raises(TooLarge, match=" 32 bytes"):
            adapter.download(attached(weixin, b"x" * size), 32)
    assert not any("Authorization" in request.headers for request in weixin.requests)


def test_the_full_url_comes_first_unless_it_is_foreign(weixin):
    adapter, url = adapter_for(weixin), "/c2c/download?encrypted_query_param=other"
    weixin.files["other"] = b"unencrypted"
    image = Attachment("image", "1", locator={"url": weixin.url + url, "query": "missing"})
    assert adapter.download(image, 99) == b"unencrypted"
    assert adapter.download(attached(weixin, b"mine", url="http://127.0.0.1:1" + url), 99) == b"mine"


@pytest.mark.parametrize(
    "locator", [{"key": "AAAA"}, {"key": "é"}, {"key": "A" * 22 + "=="}, {"hex_key": "zz"}, {"query": "gone"}]
)
def test_a_wrong_key_or_a_missing_file(weixin, locator):
    with pytest.raises(PlatformError, match=r"decrypted|404"):
        adapter_for(weixin).download(attached(weixin, b"content", **locator), 99)


def test_a_file_needs_an_address_and_a_key(weixin):
    weixin.files["q"] = b"ciphertext"
    for locator, missing in (({}, "no address"), ({"query": "q"}, "no key")):
        with pytest.raises(PlatformError, match=missing):
            adapter_for(weixin).download(Attachment("file", "1", locator=locator), 99)


@pytest.mark.parametrize("url", ["https://idc-2.weixin.qq.com", "https://ilinkai.wechat.com"])
def test_tencents_hosts_are_called_unless_the_api_base_replaces_them(url):
    assert base_for(url + "/", API_BASE) == url
    assert base_for(url, "https://proxy.example/wx") == "https://proxy.example/wx"
    assert address_for(url + "/a?b=c", "https://proxy.example/wx") == "https://proxy.example/wx/a?b=c"


@pytest.mark.parametrize(
    "url",
    [
        "http://ilinkai.weixin.qq.com",
        "https://ilinkai.weixin.qq.com:8443",
        "https://ilinkai.weixin.qq.com.example.com",
        "https://notweixin.qq.com",
        "https://ilinkai.weixin.qq.com@example.com",
        "https://example.com/.weixin.qq.com",
        "https://example.com\\.weixin.qq.com",
        "https://ilinkai.weixin.qq.com/?",
        "https://[",
        "",
    ],
)
def test_other_hosts_are_refused(url):
    assert base_for(url, API_BASE) is None

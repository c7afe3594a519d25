"""The guard's rule. Nothing here resolves or connects."""

import pytest

from sessions_app.outbound.guard import PrivateAddress, check_destination

PUBLIC = "93.184.216.34"
PRIVATE = [
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1"),
    *("192.0.0.8", "198.18.0.1", "224.0.0.1", "240.0.0.1", "::", "::1", "fe80::1", "fe80::1%eth0", "fd00::1"),
    *("fec0::1", "ff02::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
]


def is_allowed(host, addresses=(), allowed=(), port=443):
    try:
        check_destination(host, port, addresses, allowed)
    except PrivateAddress:
        return False
    return True


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_however_it_is_reached(address):
    assert not is_allowed(address)
    assert not is_allowed("example.com", [address])
    assert not is_allowed("example.com", [PUBLIC, address])


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800:220:1::1", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_is_allowed(address):
    assert is_allowed("example.com", [address])


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "db", "a.internal", "a.local", "127.1", "0x7f.0x1", ""]
)
def test_an_unresolved_local_name_is_refused(host):
    assert not is_allowed(host)


def test_an_unresolved_public_name_is_left_to_the_proxy():
    assert is_allowed("example.com")


@pytest.mark.parametrize(
    ("entry", "address", "expected"),
    [
        ("llm.internal", "10.0.0.5", True),
        (" LLM.internal. ", "10.0.0.5", True),
        ("llm.internal:8000", "10.0.0.5", True),
        ("llm.internal:8001", "10.0.0.5", False),
        ("internal", "10.0.0.5", False),
        ("10.0.0.5", "10.0.0.5", True),
        ("10.0.0.5:8000", "10.0.0.5", True),
        ("10.0.0.0/24", "10.0.0.5", True),
        ("10.0.0.0/24", "::ffff:10.0.0.5", True),
        ("10.0.1.0/24", "10.0.0.5", False),
        ("fd00::/8", "fd00::5", True),
        ("fd00::5", "fd00::5", True),
        ("[fd00::5]:8000", "fd00::5", True),
        ("[fd00::5]:8001", "fd00::5", False),
        ("", "10.0.0.5", False),
        ("*", "10.0.0.5", False),
    ],
)
def test_the_operators_list(entry, address, expected):
    assert is_allowed("llm.internal", [address], [entry], port=8000) is expected


def test_a_refusal_says_what_to_list_and_where():
    with pytest.raises(PrivateAddress, match=r"^\[::1\]:80 .*THROUGHLINE_PRIVATE_HOSTS"):
        check_destination("::1", 80, [], [])

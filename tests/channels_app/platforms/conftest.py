import pytest

from tests.fakes.feishu import FakeFeishu
from tests.fakes.telegram import FakeTelegram


@pytest.fixture
def telegram():
    with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def feishu():
    with FakeFeishu() as fake:
        yield fake


@pytest.fixture(params=["telegram", "feishu"])
def fake(request):
    return request.getfixturevalue(request.param)

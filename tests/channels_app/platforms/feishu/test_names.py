import pytest

from channels_app.platforms.base import PlatformError
from tests.channels_app.platforms.support import adapter_for

SCOPES = ["contact:user.basic_profile:readonly", "contact:user.base:readonly", "im:chat.members:read"]


@pytest.mark.parametrize("scope", SCOPES)
def test_any_one_scope_gives_a_name_and_a_stranger_has_none(feishu, scope):
    feishu.scopes = {scope}
    feishu.names = {f"ou_{number}": f"Person {number}" for number in range(250)}
    adapter = adapter_for(feishu)
    assert [adapter.name_of(one, "oc_1") for one in ("ou_249", "ou_stranger")] == ["Person 249", ""]


def test_with_no_scope_the_error_names_the_one_to_grant(feishu):
    with pytest.raises(PlatformError, match=SCOPES[0]):
        adapter_for(feishu).name_of("ou_wen", "oc_1")


def test_a_huge_group_is_not_paged_to_its_end(feishu):
    feishu.scopes = {"im:chat.members:read"}
    feishu.names = {f"ou_{number}": "Someone" for number in range(5000)}
    assert adapter_for(feishu).name_of("ou_4999", "oc_1") == ""
    assert sum(request.path.endswith("/members") for request in feishu.requests) == 10

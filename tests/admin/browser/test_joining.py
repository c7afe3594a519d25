"""From an invitation's link to the dashboard, in a tenant that requires a second factor."""

from tests.support.browser import PASSWORD, expect, open_from_sidebar
from tests.support.sign_in import code_of


def test_an_invited_person_joins_and_enrols_with_double_clicks(desk):
    page, asked = desk.log_in(), []
    open_from_sidebar(page, "Invitations")
    page.goto(f"{page.url}add/")
    page.locator("[name=_save]").click()
    link = page.locator("#link").inner_text()
    page.context.clear_cookies()
    desk.apply({"require_second_factor": True})
    page.on("request", lambda request: asked.append(f"{request.url} {request.headers.get('referer')}"))

    page.goto(link)
    page.locator("[name=username]").fill("ann")
    for name in ("password1", "password2"):
        page.locator(f"[name={name}]").fill(PASSWORD)
    expect(page.locator("[name=username]")).to_have_value(f"ann@{desk.slug}")
    page.get_by_role("button", name="Make a login and join").dblclick()
    page.locator("[name=code]").fill(code_of(page.locator("#key").inner_text()))
    page.get_by_role("button", name="Go on").dblclick()
    assert len(page.locator("#codes").inner_text().split()) == 10
    page.get_by_role("button", name="I have saved them").click()

    page.wait_for_url("/admin/")
    desk.apply({"require_second_factor": False})  # which would bind the shared server's superusers
    assert link.partition("#")[2] not in str(asked)

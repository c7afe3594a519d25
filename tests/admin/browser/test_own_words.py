from tests.support.browser import expect, open_from_sidebar


def test_an_owner_finds_a_text_sees_it_as_they_type_and_saves_it(desk):
    page = desk.log_in()
    open_from_sidebar(page, "Texts")
    page.get_by_label("Find a text").fill("link CODE")
    expect(page.locator("#text-greeting")).to_be_hidden()
    row = page.locator(".tl-wording", has=page.locator("#text-link_code"))

    row.get_by_role("textbox").fill("<b>Send</b> /link ")
    expect(row.locator(".tl-problem")).to_contain_text("It must contain {code}")
    row.get_by_role("button", name="{code}").click()
    expect(row.locator("[data-shown]")).to_have_text("<b>Send</b> /link K7QM2XPD")
    page.get_by_role("button", name="Save").dblclick(delay=5)
    expect(page.get_by_text("Texts changed: 1.")).to_be_visible()

    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_label("Only reworded").check()
    expect(page.locator(".tl-wording:visible")).to_have_count(1)
    row.get_by_role("button", name="Back to the default").click()
    expect(row.locator("[data-shown]")).to_contain_text("Within 10 minutes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

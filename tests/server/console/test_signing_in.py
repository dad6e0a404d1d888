from urllib.parse import urlencode

import httpx2
import pytest
from playwright.sync_api import expect

from tests.server.console.screens import button, choose, faults
from tests.support.browser import sign_in, visit


def test_a_signed_out_visitor_comes_back_to_where_they_were(page, shared):
    wanted = f"{shared.url}/computers/{shared.person.computer_id}?tab=agents"
    page.goto(wanted)
    page.get_by_label("Email address").fill(shared.person.email)
    page.get_by_label("Password").fill("not the password")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    assert faults(page) == []
    sign_in(page, shared.person)
    assert page.url == wanted


@pytest.mark.parametrize(
    "wanted",
    ["//a.invalid", "https://a.invalid", "/\\a.invalid", "/\t/a.invalid", "/.//a.invalid", "javascript:1"],
)
def test_signing_in_leads_to_no_other_site(shared, wanted):
    address = f"{shared.url}/sign-in?{urlencode({'next': wanted})}"
    assert 'data-go="/"' in httpx2.get(address, trust_env=False).text
    assert shared.person.http.get(address).headers["location"] == "/"


def test_signing_out_sends_the_sessions_other_pages_to_sign_in(page, shared):
    page.goto(f"{shared.url}/runs")
    sign_in(page, shared.person)
    other = page.context.new_page()
    other.goto(f"{shared.url}/agents")
    choose(other, "Owner", "Sign out")
    other.wait_for_url("**/sign-in*")
    shared.agent.start_run()
    expect(page).to_have_url(f"{shared.url}/sign-in?next=%2Fruns")


def test_without_scripts_a_password_stays_out_of_the_address(browser, shared):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{shared.url}/sign-in")
        page.get_by_label("Email address").fill(shared.person.email)
        page.get_by_label("Password").fill(shared.person.password)
        with page.expect_request(lambda request: request.is_navigation_request()) as sent:
            page.keyboard.press("Enter")
        assert (sent.value.method, sent.value.url) == ("POST", f"{shared.url}/api/v1/session")


def test_a_page_that_fails_is_a_page_and_the_api_still_fails_as_json(page, shared):
    for path in ("/nowhere", "/computers/none", "/runs/none", "/drafts/none", "/computers/add?by=post"):
        assert visit(page, shared, path).status == 404
        expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    assert shared.person.http.get("/nowhere").json()["error"]["code"] == "not_found"

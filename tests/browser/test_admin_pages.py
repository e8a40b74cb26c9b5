"""An open admin page says when it is no longer live, and a session's pages are accessible."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import press
from tests.helpers import PASSWORD
from tests.server.sitting import SESSION, TYPED, sit

TASK = '[tasks.rate]\nkind = "rating"\n'


@pytest.fixture
def dashboard(make_study, host, new_page):
    page = new_page()
    page.clock.install()
    page.goto(f"{host(make_study(TASK, count=2))}/admin/tasks/rate")
    log_in(page)
    return page


def log_in(page):
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")
    expect(page.get_by_text("Where people drop out")).to_be_visible(timeout=30_000)
    page.wait_for_load_state()


def test_a_page_says_that_its_login_has_ended_and_leads_back_to_itself(dashboard):
    other_tab = dashboard.context.new_page()
    other_tab.goto(dashboard.url)
    press(other_tab, "Log out")
    expect(other_tab.get_by_label("Password")).to_be_visible(timeout=30_000)
    dashboard.clock.fast_forward(15_000)
    expect(dashboard.get_by_role("alert")).to_contain_text("Your login has ended", timeout=30_000)
    dashboard.get_by_role("link", name="Log in again").click()
    log_in(dashboard)
    expect(dashboard.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("trouble", ["no network", "a proxy's error", "a network's login page"])
def test_a_page_says_that_it_has_lost_the_server_until_it_is_back(dashboard, trouble):
    replies = {
        "no network": lambda route: route.abort(),
        "a proxy's error": lambda route: route.fulfill(status=502, body="Bad gateway"),
        "a network's login page": lambda route: route.fulfill(status=200, body="<h1>Welcome</h1>"),
    }
    dashboard.route(dashboard.url, replies[trouble])
    dashboard.clock.fast_forward(15_000)
    expect(dashboard.get_by_role("alert")).to_contain_text("The server does not answer", timeout=30_000)
    dashboard.unroute(dashboard.url)
    dashboard.clock.fast_forward(15_000)
    expect(dashboard.get_by_role("alert")).to_have_count(0, timeout=30_000)


def test_a_sessions_pages_are_accessible_and_show_free_text_as_typed(make_study, start, host, new_page, axe):
    study = make_study(SESSION, count=4)
    worker = sit(start(study), participant="a", trials=3)
    page = new_page()
    page.goto(f"{host(study)}/admin/tasks/main")
    log_in(page)
    assert axe(page) == []
    page.get_by_role("link", name=worker.pseudonym).click()
    assert page.locator(".typed").inner_text() == TYPED and axe(page) == []
    page.get_by_role("link", name=worker.order[1], exact=True).click()
    expect(page.get_by_role("heading", name=f"Trials in {worker.order[1]}")).to_be_visible()
    assert axe(page) == []

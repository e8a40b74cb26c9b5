"""The report as a reader meets it: on a laptop, on a phone, by keyboard, without scripts and on paper."""

import pytest
from playwright.sync_api import expect

from analysis import analyze
from tests.analysis.planted_report import MARKUP, write_study

ADDRESS = "http://127.0.0.1:1/report.html"  # answered by the browser's own route


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return analyze(write_study(tmp_path_factory.mktemp("page"))).folder / "report.html"


@pytest.fixture
def read(new_page, report):
    def read(fragment="", **options):
        page = new_page(**options)
        page.route(ADDRESS, lambda route: route.fulfill(path=report))
        page.goto(ADDRESS + fragment)
        return page

    return read


def test_the_first_screen_has_the_answer_and_the_rest_unfolds_by_keyboard(read, axe):
    page = read(viewport={"width": 1366, "height": 768})
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("header")).to_contain_text("holds pictures of the stimuli")
    expect(page.locator("#glance li").first).to_contain_text(MARKUP)
    assert page.locator("#glance li").count() <= 5
    expect(page.locator("#glance img")).to_be_in_viewport(ratio=1)
    assert page.locator(".still img").evaluate_all("images => images.every(image => image.naturalWidth)")
    for section in page.locator("section[id^=section]").all():
        assert section.locator("figure:visible").count() <= 1 and not section.locator("table:visible").count()

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # skips the contents
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("representational dissimilarity matrix")).to_be_visible()
    page.get_by_role("navigation").get_by_role("link", name="Methods").press("Enter")
    expect(page.locator("#methods h2")).to_be_in_viewport()
    expect(page.get_by_role("navigation").get_by_role("link", name="At a glance")).to_be_in_viewport()

    page.locator(".fold").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    assert axe(page) == []


def test_a_phone_folds_the_contents_and_the_terminals_link_opens_its_fold(read):
    page = read("#more", viewport={"width": 360, "height": 700})
    expect(page.get_by_text("analysis.controls")).to_be_visible()
    expect(page.locator("nav a").first).to_be_hidden()
    page.locator(".fold").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_without_scripts_the_figures_show_and_all_of_them_print(read):
    page = read(java_script_enabled=False)
    expect(page.locator("#glance img")).to_be_visible()
    expect(page.locator("#explore")).to_be_hidden()
    is_shown = "elements => elements.map(element => element.checkVisibility())"
    assert not all(page.locator(".still, .table").evaluate_all(is_shown))
    page.emulate_media(media="print")
    assert all(page.locator(".still, .table").evaluate_all(is_shown))
    expect(page.locator("nav")).to_be_hidden()

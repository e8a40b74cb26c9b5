"""Keys, clicks and hints agree, on every scale and in both directions of writing."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import begin, exported, finished, press, rate_by_key, unlocked

RATE = '[tasks.rate]\nkind = "rating"\npractice = false\n'


def questions(*settings):
    tables = ", ".join(f'{{ name = "q{n}", prompt = "Q{n}", {setting} }}' for n, setting in enumerate(settings))
    return f"questions = [{tables}]\n"


def answers(study):
    return exported(study, "rate.csv")["answer"].astype(str).tolist()


def test_a_key_after_a_click_answers_the_next_open_question(make_study, host, new_page):
    study, page = make_study(RATE, count=3), new_page()
    begin(page, host(study) + "/t/rate")

    def click(answer):
        page.get_by_role("radio", name=answer, exact=True).click()

    unlocked(page, 1)
    page.keyboard.type("2")
    click("31 to 40")
    rate_by_key(page, 1, "123")

    unlocked(page, 2)  # out of turn, with the instructions in between
    click("Asian")
    click("Male")
    press(page, "Instructions")
    press(page, "Close")
    rate_by_key(page, 2, "871")

    unlocked(page, 3)  # by arrows, which stay in their question, and with a change of mind
    for key in ["ArrowRight", "ArrowRight", "ArrowRight", "Tab", "1", "1", "1", "1"]:
        page.keyboard.press(key)
    click("70+")
    page.keyboard.press("Enter")
    finished(page)
    assert answers(study) == [
        *["Female", "31 to 40", "White", "Happiness", "Mostly Right"],
        *["Male", "70+", "Asian", "Fear", "Mostly Left"],
        *["Female", "70+", "White", "Neutral", "Mostly Left"],
    ]


@pytest.mark.parametrize(
    ("scale", "typed"),
    [
        ([0, 10], {"0": 0, "10": 10, "1": 1, "73": 3}),
        ([0, 100], {"75": 75, "100": 100, "0": 0, "7": 7}),
        ([-3, 7], {"-3": -3, "3": 3, "0": 0, "2-7": 2}),
        ([1, 10], {"0": 10, "10": 10, "1": 1, "9": 9}),
    ],
)
def test_the_slider_stores_the_number_that_was_typed(make_study, host, new_page, scale, typed):
    study = make_study(
        f'[tasks.pairs]\nkind = "pairwise"\npractice = false\npairs_per_participant = 2\nscale = {scale}', count=3
    )
    page = new_page()
    begin(page, host(study) + "/t/pairs")
    press(page, "Instructions")
    assert ("0 is 10" in page.get_by_role("dialog").inner_text()) == (typed["0"] == 10)
    press(page, "Close")
    for number, keys in enumerate(typed, 1):
        rate_by_key(page, number, keys)
    finished(page)
    assert exported(study, "pairs.csv")["rating"].tolist() == list(typed.values())


def test_rating_scales_store_the_numbers_that_were_typed(make_study, host, new_page):
    letters = [chr(ord("A") + index) for index in range(12)]
    kinds = [
        "scale = [0, 10]",
        "scale = [-3, 3]",
        'options = ["0", "1", "2"]',
        f"options = {letters}",
        "scale = [1, 10]",
    ]
    study, page = make_study(RATE + questions(*kinds), count=4), new_page()
    page.clock.install()
    begin(page, host(study) + "/t/rate")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    rate_by_key(page, 1, "10-31120")
    rate_by_key(page, 2, "1 0 0 1 1")  # Space ends a number, and does no harm after one that has ended
    rate_by_key(page, 3, "1-2215")
    unlocked(page, 4)
    page.keyboard.type("1")
    page.clock.run_for(2000)  # and so does a pause
    rate_by_key(page, 4, "0239")
    finished(page)
    assert answers(study) == [
        *["10", "-3", "1", "L", "10"],
        *["1", "0", "0", "A", "1"],
        *["1", "-2", "2", "A", "5"],
        *["1", "0", "2", "C", "9"],
    ]


def test_in_arabic_a_key_badge_stays_apart_from_its_option_and_a_minus_stays_in_front(make_study, host, new_page):
    toml = RATE + questions('options = ["0-10", "11-20"]', "scale = [-3, 3]")
    page = new_page()
    begin(page, host(make_study(toml, count=1, top='language = "ar"')) + "/t/rate")
    unlocked(page, 1)
    from_left_to_right = """label => {
        const walker = document.createTreeWalker(label, NodeFilter.SHOW_TEXT), letters = [];
        while (walker.nextNode()) for (const [index, letter] of [...walker.currentNode.data].entries()) {
            const range = new Range();
            range.setStart(walker.currentNode, index);
            range.setEnd(walker.currentNode, index + 1);
            letters.push([range.getBoundingClientRect().x, letter]);
        }
        return letters.sort((a, b) => a[0] - b[0]).map(([, letter]) => letter).join("");
    }"""
    seen = [label.evaluate(from_left_to_right) for label in page.locator(".options label").all()[:3]]
    assert seen == ["0-101", "11-202", "-3"]  # each badge on the right, where reading begins


def test_tablets_get_advice_for_fingers_and_adaptive_rounds_are_explained(make_study, host, new_page):
    toml = '[tasks.arrange]\nkind = "arrangement"\nadaptive = true\ninstructions = "Our own words."'
    link = host(make_study(toml)) + "/t/arrange"
    for page, advice, absent in [(new_page(), "Right-click", "tap"), (new_page(has_touch=True), "tap it", "click")]:
        page.goto(link)
        press(page, "I agree to take part")
        expect(page.locator(".card")).to_contain_text(advice)
        expect(page.locator(".card")).to_contain_text("several rounds")
        assert absent not in page.locator(".card").inner_text()
    expect(page.locator(".card")).to_contain_text("“Send to back”")

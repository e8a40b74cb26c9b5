"""Rating sliders, by mouse, keys and touch."""

from playwright.sync_api import expect

from tests.browser.steps import begin, exported, finished, press, unlocked

SLIDERS = """
[tasks.rate]
kind = "rating"
practice = false
questions = [
    { name = "trust", prompt = "How trustworthy?", scale = [0, 100], low = "Not at all", high = "Extremely" },
    { name = "mood", prompt = "Mood", scale = [-1, 1], step = 0.1, slider = true, low = "Sad", high = "Happy" },
    { name = "glasses", prompt = "Glasses?", options = ["Yes", "No"] },
]
"""


def point_on(slider, share):
    """Return where the centre of the thumb, which is 28 pixels wide, lies at this share of the slider."""
    box = slider.bounding_box()
    return box["x"] + 14 + share * (box["width"] - 28), box["y"] + box["height"] / 2


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def test_a_slider_has_no_answer_until_it_is_given_one(make_study, host, new_page, axe):
    study = make_study(SLIDERS, count=3)
    page = new_page(has_touch=True)
    begin(page, f"{host(study)}/t/rate?participant=one")
    trust, mood = page.get_by_role("slider").nth(0), page.get_by_role("slider").nth(1)
    following = page.get_by_role("button", name="Next")

    unlocked(page, 1)
    keys(page, "Space", "Tab", "Space", "Tab", "1", "Enter")  # passing through the sliders answers only the choice
    page.mouse.click(*point_on(trust, 0.9), button="right")
    for slider in (trust, mood):
        expect(slider).to_have_attribute("aria-valuetext", "No answer yet")
    expect(following).to_be_disabled()
    assert axe(page) == []
    page.mouse.click(*point_on(trust, 0.5))  # where the hidden thumb lies
    page.mouse.move(*point_on(mood, 0.9))
    page.mouse.down()
    page.mouse.move(*point_on(mood, 0.15), steps=3)
    page.mouse.up()
    assert axe(page) == []
    press(page, "Next")

    unlocked(page, 2)
    keys(page, "7", "Space")  # the Space that ends a number must not answer the next slider
    expect(mood).to_be_focused()
    expect(mood).to_have_attribute("aria-valuetext", "No answer yet")
    keys(page, "End", "ArrowLeft", "Tab", "2", "Enter")

    unlocked(page, 3)
    page.touchscreen.tap(*point_on(trust, 0))
    page.touchscreen.tap(*point_on(mood, 0.5))
    page.get_by_role("radio", name="Yes").tap()
    press(page, "Next")
    finished(page)
    answers = exported(study, "rate.csv")["answer"].tolist()
    assert answers == ["50", "-0.7", "Yes", "7", "0.9", "No", "0", "0", "Yes"]


def test_a_worker_with_one_question_sees_only_that(make_study, host, new_page):
    settings = SLIDERS.replace("practice", "one_question = true\nattention_checks = 1\nrepeated_stimuli = 1\npractice")
    study = make_study(settings.replace('options = ["Yes", "No"]', "scale = [1, 50]"), count=2)
    page = new_page()
    begin(page, f"{host(study)}/t/rate?participant=one")
    prompts = set()
    for number in range(1, 5):  # two faces, a repeat and a check
        unlocked(page, number)
        prompts.add(page.locator(".question h2").inner_text())
        keys(page, "End", "Enter")
    finished(page)
    table = exported(study, "rate.csv")
    (question,) = set(table["question"])
    assert prompts == {{"trust": "How trustworthy?", "mood": "Mood", "glasses": "Glasses?"}[question]}
    assert table["answer"].tolist() == [{"trust": 100, "mood": 1, "glasses": 50}[question]] * 3

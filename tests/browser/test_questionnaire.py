"""Questionnaires, as a participant fills them in."""

from playwright.sync_api import expect

from tests.browser.steps import exported, finished, press

ABOUT = """
[tasks.about]
kind = "questionnaire"
prompt = "About you"
[[tasks.about.questions]]
name = "age"
prompt = "Your age"
number = [18, 99]
prefer_not_to_say = true
[[tasks.about.questions]]
name = "hand"
prompt = "Your writing hand"
options = ["Left", "Right", "<b>Both</b>"]
prefer_not_to_say = true
[[tasks.about.questions]]
name = "why"
prompt = "Since when?"
text = true
max_length = 12
show_if = { hand = "Left" }
[[tasks.about.questions]]
name = "pets"
prompt = "Your pets"
options = ["Cat", "Dog", "Fish"]
multiple = true
prefer_not_to_say = true
[[tasks.about.questions]]
name = "walks"
prompt = "Hours of walking"
number = [0, 24]
decimals = 1
show_if = { pets = "Dog" }
[[tasks.about.questions]]
name = "mood"
prompt = "Right now"
scale = [1, 7]
low = "not at all"
high = "very"
rows = { calm = "I am calm", sad = "I am sad" }
[[tasks.about.questions]]
name = "faces"
prompt = "Do you agree?"
options = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
rows = { good = "I know a face again after seeing it once" }
optional = true
[[tasks.about.questions]]
name = "town"
prompt = "Your district"
options = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]
optional = true
"""
QUIZ = """
[tasks.quiz]
kind = "questionnaire"
instructions_of = "rate"
questions = [
    { name = "vision", prompt = "Is your vision normal?", options = ["Yes", "No"], eligible = "Yes" },
    { name = "rule", prompt = "What do you judge?", options = ["Voices", "Faces"], correct = "Faces" },
]
[tasks.rate]
kind = "rating"
instructions = "Judge each face."
[sessions.main]
steps = ["quiz", "rate"]
"""


def enter(page, link):
    page.goto(link)
    press(page, "I agree to take part")


def answers(study):
    table = exported(study, "about.csv", "--free-text")
    return list(zip(table["question"], table["answer"].fillna(""), strict=True))


def test_by_mouse_with_slips_a_changed_mind_and_a_reload(make_study, host, new_page, axe):
    study = make_study(ABOUT, count=2)
    page = new_page()
    enter(page, host(study) + "/t/about")
    age = page.get_by_role("textbox", name="Your age")
    age.fill("1,000")
    expect(page.get_by_role("textbox", name="Since when?")).to_be_hidden()
    press(page, "Next")
    expect(age).to_be_focused()
    expect(page.locator(".problem:not(:empty)")).to_have_text(
        ["Give a whole number from 18 to 99.", *["Please answer this question."] * 2, "Please answer every row."]
    )
    assert axe(page) == []

    age.fill("٣٤")
    page.get_by_label("Prefer not to say").first.check()
    expect(age).to_be_empty()
    page.get_by_label("Prefer not to say").first.uncheck()
    page.get_by_label("Left").check()
    page.get_by_role("textbox", name="Since when?").press_sequentially("=1+1 <i>always")
    page.get_by_label("Dog").check()
    page.get_by_role("textbox", name="Hours of walking").fill("1,5")
    page.get_by_role("group", name="Your pets").get_by_label("Prefer not to say").check()
    expect(page.get_by_label("Dog")).not_to_be_checked()
    page.get_by_role("radiogroup", name="I am calm").get_by_label("7, very").check()
    page.get_by_label("Neither").check()
    page.reload()
    expect(page.get_by_label("Neither")).to_be_checked()
    press(page, "Clear my answer")
    page.get_by_role("radiogroup", name="I am sad").get_by_label("2").check()
    page.get_by_role("combobox", name="Your district").select_option(label="16")
    press(page, "Next")
    finished(page)
    assert answers(study) == [
        *[("age", "34"), ("hand", "Left"), ("why", "(free text)"), ("pets", "Prefer not to say")],
        *[("mood_calm", "7"), ("mood_sad", "2"), ("faces_good", ""), ("town", "16")],
    ]
    assert ",why,'=1+1 <i>alwa," in (study / "export" / "about.text.csv").read_text()


def test_by_keys_and_by_touch_on_a_phone(make_study, host, new_page, axe):
    study = make_study(ABOUT, count=2)
    page = new_page(viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True)
    enter(page, host(study) + "/t/about")
    expect(page.get_by_role("heading", name="About you")).to_be_focused()
    keys = "Tab 2 5 Enter ArrowDown ArrowDown Enter Space Tab Space Enter 1 , 5 Enter Space Enter ArrowRight"
    for key in keys.split():
        page.keyboard.press(key)
    page.get_by_label("Agree", exact=True).tap()
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    assert axe(page) == []
    page.get_by_role("button", name="Next").tap()
    finished(page)
    assert answers(study) == [
        *[("age", "25"), ("hand", "<b>Both</b>"), ("pets", "Cat"), ("pets", "Dog"), ("walks", "1.5")],
        *[("mood_calm", "1"), ("mood_sad", "2"), ("faces_good", "Agree"), ("town", "")],
    ]


def test_a_wrong_answer_brings_the_instructions_back(make_study, host, new_page):
    page = new_page()
    enter(page, host(make_study(QUIZ, count=2)) + "/t/main")
    expect(page.get_by_text("Judge each face.")).to_be_visible()
    press(page, "Start")
    page.get_by_label("Yes").check()
    page.get_by_label("Voices").check()
    press(page, "Next")
    expect(page.get_by_text("Judge each face.")).to_be_visible()
    press(page, "Start")
    expect(page.get_by_text("This is try 2 of 2.")).to_be_visible()
    expect(page.get_by_role("radiogroup")).to_have_count(1)
    expect(page.get_by_label("Voices")).not_to_be_checked()
    page.get_by_label("Faces").check()
    press(page, "Next")
    press(page, "Start")
    expect(page.locator(".trial.rating")).to_be_visible()

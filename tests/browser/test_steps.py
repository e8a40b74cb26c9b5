"""Sessions of several steps, as workers and researchers go through them."""

import re
import shutil

import pandas as pd
from playwright.sync_api import expect

from tests.browser.steps import at_trial, finished, press, rate_by_key, unlocked
from tests.helpers import edit, read_csv, run, wait_until
from webapp.collection.site import Site
from webapp.simulation import Crowd, simulate
from webapp.study.file import load_server_study

SMALL = """
[tasks.screen]
kind = "questionnaire"
questions = [{ name = "sight", prompt = "Do you see well?", options = ["Yes", "No"], eligible = "Yes" }]

[tasks.quiz]
kind = "questionnaire"
instructions_of = "first"
questions = [{ name = "what", prompt = "What do you judge?", options = ["Likeness", "Age"], correct = "Likeness" }]

[tasks.first]
kind = "pairwise"
practice = false
instructions = "Judge how alike they are."

[tasks.second]
kind = "pairwise"
practice = false

[sessions.main]
steps = ["screen", "quiz", "first", "second"]
codes = { complete = "DONE", screened_out = "OUT", failed_comprehension = "UNCLEAR" }
"""
PROLIFIC = "PROLIFIC_PID={0}&STUDY_ID=study&SESSION_ID=of-{0}"


def heading(page, name):
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def choose(page, option):
    page.get_by_text(option, exact=True).first.click()


def answer(page, option):
    choose(page, option)
    press(page, "Next")


def progress(page):
    return page.locator("progress:visible").evaluate("bar => bar.value")


def first_impressions_study(shared, folder):
    """The template on twelve of the London faces, cut down to a few trials and twelve workers."""
    london, faces, study = shared / "london-faces", folder / "faces", folder / "study"
    faces.mkdir()
    people = pd.read_csv(london / "london_info.csv", dtype=str).groupby("face_gender").head(6)
    for face in people["face_id"]:
        shutil.copy(next((london / "neutral_front").glob(f"{face}_*")), faces / f"{face}.jpg")
    run("init", study, "--stimuli", faces, "--template", "first-impressions")
    people[["face_id", "face_gender"]].set_axis(["stimulus", "gender"], axis=1).to_csv(study / "faces.csv", index=False)
    edit(study, "[stimuli]", '[stimuli]\ntable = "faces.csv"\nattributes = ["gender"]')
    text = (study / "study.toml").read_text()
    for key, value in {"repeated_stimuli": 0, "attention_checks": 0, "trials_per_participant": 20}.items():
        text = re.sub(rf"(?m)^{key} = \d+", f"{key} = {value}", text)
    quotas = iter([12, 6])
    (study / "study.toml").write_text(
        re.sub(r"(?m)^(participants_per_set =) \d+", lambda key: f"{key[1]} {next(quotas)}", text)
    )
    return study


def rate_traits(page, number):
    unlocked(page, number)
    for slider in page.locator("input[type=range]").all():
        slider.click(position={"x": 20 + 10 * number, "y": 8})
    press(page, "Next")


def pick_odd_one(page, number):
    at_trial(page, number)
    page.locator("button.option").nth(number % 3).click()


def test_first_impressions_of_the_london_faces_with_the_server_killed_in_the_middle(
    shared, tmp_path, serve, new_page, axe
):
    study = first_impressions_study(shared, tmp_path)
    server, page = serve(study), new_page()
    page.goto(f"{server.url}/t/main?{PROLIFIC.format('human')}")
    press(page, "I agree to take part")
    heading(page, "Before you begin")
    for question in page.locator("section").all():
        question.get_by_text("Yes").click()
    press(page, "Next")
    heading(page, "About you")
    page.get_by_role("textbox").fill("34")
    choose(page, "Woman")
    answer(page, "Mixed")

    bar = []
    for part in (3, 4):
        heading(page, "Instructions")
        assert axe(page) == []
        press(page, "Start")
        at_trial(page, 1)
        do_trial, n_trials = (pick_odd_one, 21) if page.locator(".triplet").count() else (rate_traits, 13)
        for number in range(1, n_trials + 1):
            at_trial(page, number)
            expect(page.locator("#bar")).to_contain_text(f"Part {part} of 4")
            bar.append(progress(page))
            if (part, number) == (3, n_trials - 1):  # so the step's last answers wait in the browser
                server.kill()
            do_trial(page, number)
            if number == 1:
                press(page, "Start")
            if (part, number) == (4, 5):
                page.reload()
        if part == 3:
            expect(page.locator("#banner")).to_contain_text("No connection")
            server.start()
            heading(page, "Time for a break?")
            assert axe(page) == []
            press(page, "Go on")
    assert bar == sorted(bar) and bar[0] > 0 and 0.9 < bar[-1] < 1
    assert re.fullmatch("[A-Z]{8}", finished(page))
    expect(page.locator(".debrief")).to_contain_text("upside down")
    assert axe(page) == []

    endings = simulate(Site(load_server_study(study)), "main", Crowd(14, pool="live", noise=0.3, name="x"), server.url)
    assert endings["finished"] == 11
    run("export", study, "--out", study / "export")
    tables = {name: read_csv(study / "export" / f"{name}.csv") for name in ("about", "traits", "odd")}
    about, traits, odd = (table[table["included"]] for table in tables.values())
    assert set(about["participant"]) == set(traits["participant"]) == set(odd["participant"])
    assert odd.groupby("condition")["participant"].nunique().to_dict() == {"inverted": 6, "upright": 6}
    human = about["participant"].iloc[0]
    assert about[about["participant"] == human]["answer"].tolist() == ["34", "Woman", "Mixed"]
    chosen = odd[odd["participant"] == human]
    assert [
        row[["first", "second", "third"]].iloc[row["trial"] % 3] == row["choice"] for _, row in chosen.iterrows()
    ] == [True] * 20
    assert traits[traits["participant"] == human]["stimulus"].nunique() == 12

    run("analyze", study)
    assert {"odd_upright", "odd_inverted"} <= set(read_csv(study / "results" / "rsa.csv")["target"])
    report = (study / "results" / "report.html").read_text()
    assert all(words in report for words in ("Participants", "upright", "inverted", "trustworthy"))


def test_those_who_are_sent_out_get_their_own_code_and_stay_out(make_study, host, new_page):
    link = f"{host(make_study(SMALL, count=2))}/t/main?"
    page = new_page()
    page.goto(link + PROLIFIC.format("unsuited"))
    press(page, "I agree to take part")
    answer(page, "No")
    for _ in range(2):
        expect(page.get_by_text("this study is not meant for you")).to_be_visible()
        expect(page.get_by_role("link", name="Finish")).to_have_attribute("href", re.compile("cc=OUT$"))
        page.reload()

    page.goto(link + PROLIFIC.format("puzzled"))
    press(page, "I agree to take part")
    answer(page, "Yes")
    for attempt in (1, 2):
        expect(page.get_by_text("Judge how alike they are.")).to_be_visible()
        expect(page.get_by_text("Please read the instructions again")).to_have_count(attempt - 1)
        page.reload()  # which gives no extra try
        press(page, "Start")
        answer(page, "Age")
    expect(page.locator(".code")).to_have_text("UNCLEAR")


def test_a_second_tab_follows_from_step_to_step_and_a_long_task_offers_a_break(make_study, host, new_page):
    link = f"{host(make_study(SMALL, count=2))}/t/main?{PROLIFIC.format('a')}"
    page = new_page()
    page.clock.install()
    page.goto(link)
    press(page, "I agree to take part")
    answer(page, "Yes")
    press(page, "Start")
    answer(page, "Likeness")
    press(page, "Start")
    at_trial(page, 1)
    page.clock.fast_forward("11:00")
    rate_by_key(page, 1, "3")
    heading(page, "Time for a break?")
    press(page, "Go on")
    at_trial(page, 2)

    other_tab = page.context.new_page()
    other_tab.goto(link)
    rate_by_key(other_tab, 2, "4")
    for tab in (other_tab, page):
        heading(tab, "Time for a break?")
    other_tab.close()
    press(page, "Go on")
    press(page, "Start")
    for number in (1, 2):
        rate_by_key(page, number, "5")
    assert finished(page) == "DONE"
    wait_until(lambda: not [key for key in page.evaluate("Object.keys(localStorage)") if ":answer:" in key])

"""A cross, a set exposure and a condition's words, in a real browser."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.browser.steps import at_trial, begin, exported, finished, press, rate_by_key, unlocked

RATE = """
[tasks.rate]
kind = "rating"
practice = false
questions = [{ name = "trust", prompt = "Trustworthy?", scale = [1, 7] }]
"""
# Notes what each frame is about to draw, once all that frame's callbacks have run.
WATCH_FRAMES = """
window.drawn = [];
const channel = new MessageChannel();
let time;
channel.port1.onmessage = () => {
  const face = document.querySelector(".stimuli :is(img, video)");
  const isShown = face && getComputedStyle(face).visibility === "visible";
  const state = (document.querySelector(".fixation") ? "+" : "") + (isShown ? "face" : "");
  if (drawn.at(-1)?.state !== state) drawn.push({ state, time });
};
const look = (now) => { time = now; channel.port2.postMessage(0); requestAnimationFrame(look); };
requestAnimationFrame(look);
"""


def test_the_recorded_exposure_is_what_the_frames_showed(make_study, host, new_page):
    study = make_study(RATE + "fixation_ms = 300\nexposure_ms = 200", count=2)
    page = new_page()
    page.add_init_script(WATCH_FRAMES)
    begin(page, f"{host(study)}/t/rate?participant=a")
    for number in (1, 2):
        unlocked(page, number)
        expect(page.locator(".stimuli img")).to_be_hidden()
        rate_by_key(page, number, "4")
    finished(page)
    drawn = page.evaluate("drawn")
    assert [frame["state"] for frame in drawn] == ["", "+", "face"] * 2 + [""]
    lengths = [after["time"] - before["time"] for before, after in pairwise(drawn)]
    answers = exported(study, "rate.csv")
    assert answers["shown_ms"].tolist() == pytest.approx([lengths[2], lengths[5]], abs=0.2)
    assert min(lengths[1], lengths[4]) > 280
    assert answers["shown_ms"].min() > 190
    assert answers["looks"].tolist() == [1, 1]


def test_a_second_look_is_asked_for_and_recorded(make_study, host, new_page):
    study = make_study(RATE + "exposure_ms = 1500", count=2, seconds=0.4)
    page = new_page()
    begin(page, f"{host(study)}/t/rate?participant=a")
    unlocked(page, 1)
    page.reload()
    at_trial(page, 1)
    expect(page.locator(".stimuli video")).to_be_hidden()
    expect(page.locator("fieldset input").first).to_be_disabled()
    press(page, "Show it again")
    rate_by_key(page, 1, "4")

    at_trial(page, 2)
    page.wait_for_function("() => document.querySelector('.stimuli video').style.visibility === ''")
    press(page, "Instructions")  # which covers the clip
    press(page, "Close")
    press(page, "Show it again")
    rate_by_key(page, 2, "4")
    finished(page)
    answers = exported(study, "rate.csv")
    assert answers["looks"].tolist() == [2, 2]
    assert answers["shown_ms"][0] > 2980 > answers["shown_ms"][1] > 1500


def test_a_block_with_other_words_begins_with_its_instructions(make_study, host, new_page):
    conditions = """assign = "within"
fixation_ms = 50
conditions.a = { instructions = "Think of a friend." }
conditions.b = { instructions = "Think of a loan.", questions = { trust = "Would they repay?" }, grey = true }
"""
    study = make_study(RATE + conditions, count=1)
    page = new_page()
    begin(page, f"{host(study)}/t/rate?participant=a")
    expect(page.get_by_role("heading", name="Trustworthy?")).to_be_visible()
    expect(page.locator(".stimuli img")).to_be_visible()
    first_file = page.evaluate("origins[document.querySelector('.stimuli img').src]")
    rate_by_key(page, 1, "2")
    expect(page.get_by_text("Think of a loan.")).to_be_visible()
    press(page, "Start")
    unlocked(page, 2)
    expect(page.get_by_role("heading", name="Would they repay?")).to_be_visible()
    assert page.evaluate("origins[document.querySelector('.stimuli img').src]") != first_file
    rate_by_key(page, 2, "6")
    finished(page)
    assert exported(study, "rate.csv")[["condition", "answer"]].to_numpy().tolist() == [["a", 2], ["b", 6]]

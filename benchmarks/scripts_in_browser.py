"""How often `automated` is raised in Chromium: for simulated hands, and for three kinds of script."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from analysis.compute.seeds import generator
from benchmarks.common import make_study
from benchmarks.flags import flag_shares
from tests.browser.steps import centre, finished, press, unlocked
from tests.helpers import Server
from webapp.collection.site import Site
from webapp.study.file import load_server_study

TASK = """
[tasks.rate]
kind = "rating"
practice = false
participants_per_set = 500
questions = [{ name = "trust", prompt = "How trustworthy?", scale = [1, 7] }]
"""
N_TRIALS = 8
OPTIONS, NEXT = ".options label", ".answers .primary"
# Playwright drives all these workers. Those who stand for an ordinary browser must not say so.
UNDRIVEN = "Object.defineProperty(navigator, 'webdriver', { value: false })"

Hand = Callable[[Page, int, np.random.Generator], None]  # chooses an option, and goes on


def _targets(page: Page, option: int) -> list[tuple[float, float]]:
    return [centre(page.locator(OPTIONS).nth(option)), centre(page.locator(NEXT))]


def mouse(page: Page, option: int, rng: np.random.Generator) -> None:
    """A quick hand on a slow computer: 0.1 to 0.3 s for each way, at 30 reports a second."""
    for x, y in _targets(page, option):
        page.mouse.move(x, y, steps=round(30 * rng.uniform(0.1, 0.3)))
        page.mouse.down()
        page.mouse.up()


def keyboard(page: Page, option: int, rng: np.random.Generator) -> None:
    page.keyboard.type(f"{option + 1}\n")


def touch(page: Page, option: int, rng: np.random.Generator) -> None:
    for x, y in _targets(page, option):
        page.touchscreen.tap(x, y)


def any_of_them(page: Page, option: int, rng: np.random.Generator) -> None:
    [mouse, keyboard, touch][rng.integers(3)](page, option, rng)


def script_in_the_page(page: Page, option: int, rng: np.random.Generator) -> None:
    for target in (page.locator(OPTIONS).nth(option), page.locator(NEXT)):
        target.evaluate("target => target.click()")


def jumping_pointer(page: Page, option: int, rng: np.random.Generator) -> None:
    for x, y in _targets(page, option):
        page.mouse.click(x, y)


def driven_browser(page: Page, option: int, rng: np.random.Generator) -> None:
    keyboard(page, option, rng)


PEOPLE = [mouse, keyboard, touch, any_of_them]
SCRIPTS = [script_in_the_page, jumping_pointer, driven_browser]


def browser_flag_shares(
    new_page: Callable[..., Page], url: str, site: Site, hands: list[Hand], count: int
) -> pd.DataFrame:
    """Send `count` workers with each hand through `TASK`, and return the share of them that gets each flag."""
    groups = {}
    for hand in hands:
        for number in range(count):
            rng = generator(hand.__name__, number)
            page = new_page(has_touch=hand in (touch, any_of_them))
            if hand is not driven_browser:
                page.add_init_script(UNDRIVEN)
            page.goto(f"{url}/t/rate")
            with page.expect_response("**/join") as joined:
                press(page, "I agree to take part")
            groups[joined.value.json()["session"]["participant"]] = hand.__name__
            press(page, "Start")
            for trial in range(1, N_TRIALS + 1):
                unlocked(page, trial)
                page.wait_for_timeout(rng.uniform(120, 200))  # too long for the clock to give anyone away
                hand(page, int(rng.integers(7)), rng)
            finished(page)
            page.close()
    return flag_shares(site, "rate", "live", groups)


def measure(scratch: Path) -> None:
    study = make_study(scratch, TASK, N_TRIALS)
    with Server(study) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        site = Site(load_server_study(study))
        print(browser_flag_shares(browser.new_page, server.url, site, [*PEOPLE, *SCRIPTS], 10)["automated"])

"""Dragging and the change of trial, in Chromium with its CPU throttled fourfold."""

import math
import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import make_study
from tests.browser.steps import at_trial, begin, centre, pixel, unlocked
from tests.helpers import Server

TASKS = "".join(
    f'[tasks.{kind}]\nkind = "{kind}"\npractice = false\nstimuli_per_participant = 59\n'
    for kind in ("arrangement", "rating", "pairwise")
)
COUNT_FRAMES = "window.stamps = []; (function tick(at) { if (at) stamps.push(at); requestAnimationFrame(tick); })()"
# From the key press to the frame in which the next trial's clips all have a picture.
TIME_CHANGE = """() => {
    window.change = new Promise((resolve) => addEventListener("keydown", (event) => {
        const before = main.dataset.trial;
        const ready = () => [...main.querySelectorAll("video")].every((video) => video.readyState >= 2);
        const stop = () => resolve(performance.now() - event.timeStamp);
        const look = () => main.dataset.trial !== before && ready() ? setTimeout(stop) : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, { once: true, capture: true }));
}"""


def _drag(page: Page, title: str) -> None:
    page.mouse.down()
    page.evaluate("stamps.length = 0")
    x, y = pixel(page, (0, 0))
    for step in range(180):
        page.mouse.move(x + 120 * math.cos(step / 10), y + 120 * math.sin(step / 10))
    gaps = np.diff(page.evaluate("stamps"))
    page.mouse.up()
    print(f"{title}: {1000 / gaps.mean():.1f} frames a second, {(gaps > 25).mean():.1%} late")


def measure(scratch: Path) -> None:
    with Server(make_study(scratch, TASKS, 59, 3, 480)) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1366, "height": 650}
        )
        page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
        begin(page, f"{server.url}/t/arrangement")
        at_trial(page, 1)
        page.wait_for_timeout(4000)  # the clips download meanwhile
        page.evaluate(COUNT_FRAMES)
        page.mouse.move(*centre(page.locator(".face").first))
        _drag(page, "dragging one of 59 while its clip plays")
        page.mouse.move(2, 55)
        page.mouse.down()
        page.mouse.move(1360, 648, steps=2)
        page.mouse.up()
        page.mouse.move(*centre(page.locator(".face").first))
        _drag(page, "dragging all 59 at once")

        for kind, keys in [("pairwise", "5"), ("rating", "11111")]:
            begin(page, f"{server.url}/t/{kind}")
            times = []
            for number in range(1, 13):
                unlocked(page, number)
                page.keyboard.type(keys, delay=50)
                page.evaluate(TIME_CHANGE)
                page.keyboard.press("Enter")
                times.append(page.evaluate("change"))
            print(f"next {kind} trial: median {np.median(times):.0f} ms, longest {max(times):.0f} ms")

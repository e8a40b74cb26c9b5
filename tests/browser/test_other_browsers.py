"""The workers' main paths in Firefox and WebKit, through Selenium, since Playwright drives only its own builds."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.steps import exported, spots
from tests.helpers import need

TASKS = "".join(
    f'[tasks.{kind}]\nkind = "{kind}"\npractice = false\n' for kind in ("arrangement", "rating", "pairwise")
)


pytestmark = pytest.mark.filterwarnings("ignore:setting remote_server_addr")  # in Selenium's own WebKit driver


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox on PATH")
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(need(shutil.which("geckodriver"), "geckodriver")))


@contextmanager
def webkit():
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    driver = need(shutil.which("WebKitWebDriver"), "WebKitWebDriver (Debian's webkit2gtk-driver)")
    command = [need(shutil.which("Xvfb"), "Xvfb"), "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}", "GDK_BACKEND": "x11"}
            with webdriver.WebKitGTK(service=webdriver.WebKitGTKService(driver, env=environment)) as browser:
                yield browser
        finally:
            screen.terminate()


class Visitor:
    def __init__(self, driver):
        self.driver = driver
        self.wait = WebDriverWait(driver, 30, 0.05, [StaleElementReferenceException])

    def find(self, selector, by="css selector"):
        try:
            return self.wait.until(lambda driver: driver.find_element(by, selector))
        except TimeoutException:
            pytest.fail(f"no {selector} in {self.driver.find_element('tag name', 'body').get_attribute('innerHTML')}")

    def press(self, name):
        self.find(f'//button[.="{name}" and not(@disabled)]', "xpath").click()

    def begin(self, link):
        self.driver.get(link)
        self.press("I agree to take part")
        self.press("Start")

    def act(self):
        return ActionChains(self.driver, 50)

    def unlocked(self, number):
        return self.find(f'main[data-trial="{number}"] fieldset:enabled input')

    def drag(self, index, point):
        arena = self.find(".arena")
        radius = arena.size["width"] / 2
        face = self.driver.find_elements("css selector", ".face")[index]
        self.act().move_to_element(face).perform()
        self.wait.until(lambda _: "unseen" not in face.get_attribute("class"))
        x, y = round(point[0] * radius), round(-point[1] * radius)
        self.act().click_and_hold().move_to_element_with_offset(arena, x, y).release().perform()


@pytest.fixture(scope="module", params=[firefox, webkit])
def visitor(request):
    with request.param() as driver:
        driver.set_window_size(1366, 768)
        yield Visitor(driver)


def test_an_arrangement_with_a_reload_half_way(make_study, host, visitor):
    study = make_study(TASKS, count=3, seconds=0.4)
    visitor.begin(f"{host(study)}/t/arrangement")
    visitor.drag(0, spots(3)[0])
    visitor.driver.refresh()
    visitor.drag(1, spots(3)[1])
    visitor.drag(2, spots(3)[2])
    visitor.press("Next")
    visitor.find(".code")
    assert exported(study, "arrangement.csv")[["x", "y"]].to_numpy() == pytest.approx(np.array(spots(3)), abs=0.02)


def test_ratings_by_keyboard_with_a_look_at_the_instructions(make_study, host, visitor):
    study = make_study(TASKS, count=3, seconds=0.4)
    visitor.begin(f"{host(study)}/t/rating")
    for number in (1, 2, 3):
        visitor.unlocked(number)
        visitor.act().send_keys(f"2{number}111").perform()
        visitor.press("Instructions")
        visitor.press("Close")
        visitor.act().send_keys(Keys.ENTER).perform()
    visitor.find(".code")
    ages = exported(study, "rating.csv").query("question == 'age'")
    assert ages["answer"].tolist() == ["0 to 10", "11 to 20", "21 to 30"] and ages["playback_errors"].isna().all()


def test_pairs_by_mouse_through_a_lost_connection(make_study, host, visitor):
    # WebKitGTK's own process can deadlock while two clips loop, so it compares pictures.
    is_webkit = isinstance(visitor.driver, webdriver.WebKitGTK)
    study = make_study(TASKS, count=3, seconds=0 if is_webkit else 0.4)
    visitor.begin(f"{host(study)}/t/pairwise")
    for number in range(1, 7):
        slider = visitor.unlocked(number)
        if number == 5:
            visitor.driver.execute_script("window.fetch = () => Promise.reject(new TypeError('Load failed'))")
        offset = round((slider.size["width"] - 28) * ((number - 1) / 9 - 0.5))
        visitor.act().move_to_element_with_offset(slider, offset, 0).click().perform()
        visitor.press("Next")
    assert "No connection" in visitor.find("#banner:not(:empty)").text
    visitor.driver.refresh()
    visitor.find(".code")
    pairs = exported(study, "pairwise.csv")
    assert pairs["rating"].tolist() == [1, 2, 3, 4, 5, 6] and pairs["playback_errors"].isna().all()

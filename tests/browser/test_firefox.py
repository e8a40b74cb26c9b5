"""The three tasks in Firefox, through Selenium, since Playwright drives only its own build."""

import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.steps import exported, spots
from tests.helpers import need

TASKS = "".join(
    f'[tasks.{kind}]\nkind = "{kind}"\npractice = false\n' for kind in ("arrangement", "rating", "pairwise")
)


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox on PATH")
    for argument in ("--headless", "--width=1366", "--height=768"):
        options.add_argument(argument)
    with webdriver.Firefox(
        options, webdriver.FirefoxService(need(shutil.which("geckodriver"), "geckodriver"))
    ) as driver:
        yield driver


def test_the_three_tasks(make_study, serve, firefox):
    study = make_study(TASKS, count=3, seconds=0.4)
    url, wait = serve(study).url, WebDriverWait(firefox, 30, 0.05, [StaleElementReferenceException])

    def find(selector):
        return wait.until(lambda driver: driver.find_element("css selector", selector))

    def press(name):
        wait.until(lambda driver: driver.find_element("xpath", f'//button[.="{name}" and not(@disabled)]')).click()

    def begin(task):
        firefox.get(f"{url}/t/{task}")
        press("I agree to take part")
        press("Start")

    begin("arrangement")
    arena = find(".arena")
    radius = arena.size["width"] / 2
    for face, (x, y) in zip(firefox.find_elements("css selector", ".face"), spots(3), strict=True):
        ActionChains(firefox, 50).move_to_element(face).perform()
        wait.until(lambda _, face=face: "unseen" not in face.get_attribute("class"))
        ActionChains(firefox, 50).click_and_hold().move_to_element_with_offset(
            arena, x * radius, -y * radius
        ).release().perform()
    press("Next")
    find(".code")
    assert exported(study, "arrangement.csv")[["x", "y"]].to_numpy() == pytest.approx(np.array(spots(3)), abs=0.02)

    begin("rating")
    for number in (1, 2, 3):
        find(f'main[data-trial="{number}"] fieldset:enabled input[value="1"]').click()
        ActionChains(firefox).send_keys(f"2{number}111", Keys.ENTER).perform()
    find(".code")
    ages = exported(study, "rating.csv").query("question == 'age'")
    assert ages["answer"].tolist() == ["0 to 10", "11 to 20", "21 to 30"] and ages["playback_errors"].isna().all()

    begin("pairwise")
    for number in range(1, 7):
        slider = find(f'main[data-trial="{number}"] fieldset:enabled input')
        offset = (slider.size["width"] - 28) * ((number - 1) / 9 - 0.5)
        ActionChains(firefox, 50).move_to_element_with_offset(slider, offset, 0).click().perform()
        press("Next")
    find(".code")
    pairs = exported(study, "pairwise.csv")
    assert pairs["rating"].tolist() == [1, 2, 3, 4, 5, 6] and pairs["playback_errors"].isna().all()

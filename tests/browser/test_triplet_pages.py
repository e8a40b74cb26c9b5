"""Triplets in Chromium, by mouse, keys and touch. The export must hold what was on the screen."""

from playwright.sync_api import expect

from tests.browser.steps import at_trial, begin, exported, finished, on_screen

TASK = '[tasks.three]\nkind = "triplet"\npractice = false\n'
COLUMNS = ["first", "second", "third", "choice"]


def options_of(page, number):
    at_trial(page, number)
    options = page.locator("button.option")
    expect(options.first).to_be_enabled()
    return options


def test_odd_one_out_by_mouse_and_keys(make_study, host, new_page, axe):
    study = make_study(TASK + "trials_per_participant = 4")
    page = new_page()
    begin(page, host(study) + "/t/three")
    rows = []

    def note(number, position):
        options = options_of(page, number)
        shown = on_screen(page, study, ".option img")
        rows.append([*shown, shown[position]])
        return options

    options = note(1, 2)
    assert axe(page) == []
    options.nth(2).dblclick(delay=20)  # answers one trial only
    note(2, 0)
    page.keyboard.press("4")
    page.keyboard.down("1")
    note(3, 1)
    page.keyboard.down("1")  # still held down
    page.keyboard.up("1")
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    note(4, 2)
    page.reload()
    options_of(page, 4)
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Space")
    finished(page)
    table = exported(study, "three.csv")
    assert table[COLUMNS].to_numpy().tolist() == rows
    assert table["input"].tolist() == ["mouse", "keyboard", "keyboard", "keyboard"]


def test_match_to_sample_with_clips_by_touch(make_study, host, new_page, axe):
    study = make_study(TASK + 'rule = "match"\ntrials_per_participant = 1\nattention_checks = 1', seconds=0.8)
    page = new_page(has_touch=True, is_mobile=True, viewport={"width": 800, "height": 1100})
    begin(page, host(study) + "/t/three")
    options = options_of(page, 1)
    shown = on_screen(page, study, ".option video")
    sample, left, right = (page.locator(".option video").nth(index).bounding_box() for index in range(3))
    assert sample["y"] < left["y"] == right["y"] and left["x"] < sample["x"] < right["x"]
    assert abs(sample["width"] - left["width"]) < 1 and abs(sample["height"] - left["height"]) < 1
    assert axe(page) == []
    options.nth(0).tap()
    options = options_of(page, 2)
    options.nth(int("right" in page.locator("h1.asks").inner_text())).tap()
    finished(page)

    (row,) = exported(study, "three.csv").to_dict("records")
    assert [row[column] for column in COLUMNS] == [*shown, shown[1]] and row["input"] == "touch"
    assert min(row[f"{column}_watched_ms"] for column in COLUMNS[:3]) > 600  # all three played before the choice
    assert exported(study, "three.checks.csv")["passed"].item()


def test_faces_that_were_flashed_can_still_be_chosen(make_study, host, new_page, axe):
    study = make_study(TASK + "trials_per_participant = 1\nfixation_ms = 100\nexposure_ms = 200")
    page = new_page()
    begin(page, host(study) + "/t/three")
    options = options_of(page, 1)
    shown = on_screen(page, study, ".option img")
    expect(page.locator(".option img:visible")).to_have_count(0)
    assert axe(page) == []
    options.nth(1).click()
    finished(page)
    assert exported(study, "three.csv")["choice"].item() == shown[1]

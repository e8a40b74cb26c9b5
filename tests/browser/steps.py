"""What a worker does on the screen."""

import json
import math

from playwright.sync_api import expect

from tests.helpers import read_csv, run
from webapp.study.file import load_server_study
from webapp.study.media import prepare_media

expect.set_options(timeout=20_000)

# The page shows media through local addresses. This notes which download each one came from.
TRACE_MEDIA = """
window.origins = {};
const readBlob = Response.prototype.blob, makeUrl = URL.createObjectURL;
Response.prototype.blob = async function () { return Object.assign(await readBlob.call(this), { from: this.url }); };
URL.createObjectURL = (blob) => { const url = makeUrl(blob); origins[url] = blob.from.split("/").pop(); return url; };
"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def begin(page, link):
    page.add_init_script(TRACE_MEDIA)
    page.goto(link)
    press(page, "I agree to take part")
    press(page, "Start")


def at_trial(page, number):
    expect(page.locator(f'main[data-trial="{number}"] :is(.stage, .trial)')).to_be_visible()


def unlocked(page, number):
    at_trial(page, number)
    expect(page.locator("fieldset input").first).to_be_enabled()


def on_screen(page, study, selector):
    """Return the ids of the stimuli that these elements show, from left to right in the document."""
    media = prepare_media(load_server_study(study))
    ids = {medium[key]: stimulus for stimulus, medium in media.items() for key in ("file", "thumbnail")}
    return [ids[name] for name in page.locator(selector).evaluate_all("all => all.map(one => origins[one.src])")]


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def pixel(page, point):
    (x, y), radius = centre(page.locator(".arena")), page.locator(".arena").bounding_box()["width"] / 2
    return x + point[0] * radius, y - point[1] * radius


def positions(page):
    """Measure each face's centre on the screen, in arena units."""
    (x, y), radius = centre(page.locator(".arena")), page.locator(".arena").bounding_box()["width"] / 2
    boxes = page.locator(".face").evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")
    return [[(b["x"] + b["width"] / 2 - x) / radius, (y - b["y"] - b["height"] / 2) / radius] for b in boxes]


def spots(count):
    """Points in the arena that lie well apart."""
    return [
        (0.9 * math.sqrt((n + 0.5) / count) * math.cos(2.4 * n), 0.9 * math.sqrt((n + 0.5) / count) * math.sin(2.4 * n))
        for n in range(count)
    ]


def drag(page, index, point):
    face = page.locator(".face").nth(index)
    page.mouse.move(*centre(face))
    page.mouse.down()
    expect(face).not_to_contain_class("unseen")
    page.mouse.move(*pixel(page, point), steps=2)
    page.mouse.up()


def arrange_all(page):
    for index, point in enumerate(spots(page.locator(".face").count())):
        drag(page, index, point)


def rate_by_key(page, number, keys):
    unlocked(page, number)
    page.keyboard.type(keys)
    page.keyboard.press("Enter")


def finished(page):
    expect(page.get_by_role("heading", name="Thank you!")).to_be_visible()
    return page.locator(".code").inner_text()


def exported(study, name, *options):
    run("export", study, "--out", study / "export", *options)
    file = study / "export" / name
    return json.loads(file.read_text()) if file.suffix == ".json" else read_csv(file)

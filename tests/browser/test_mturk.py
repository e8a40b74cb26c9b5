from urllib.parse import parse_qs, urlencode

import httpx
from playwright.sync_api import expect

from tests.browser.steps import exported

SITE, SANDBOX = "https://faces.test", "https://workersandbox.mturk.com"


def test_preview_entry_and_submit_inside_mturks_frame(make_study, serve, chromium):
    """The browser's requests for both sites are answered here, and none leaves it."""
    study = make_study('[tasks.pairs]\nkind = "pairwise"\npractice = false', count=2)
    server, submitted = serve(study), []

    def answer(route):
        request = route.request
        if request.url.startswith(SITE):
            reply = httpx.request(
                request.method,
                request.url.replace(SITE, server.url),
                headers=request.headers,
                content=request.post_data,
            )
            route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)
        elif request.url == f"{SANDBOX}/mturk/externalSubmit":
            submitted.append(parse_qs(request.post_data))
            route.fulfill(body="Submitted", content_type="text/html")
        else:
            query = request.url.partition("?")[2]
            route.fulfill(
                body=f'<iframe src="{SITE}/t/pairs?{query}" width="1200" height="700"></iframe>',
                content_type="text/html",
            )

    with chromium.new_context() as context:
        context.route("**/*", answer)
        page = context.new_page()
        frame = page.frame_locator("iframe")
        page.goto(f"{SANDBOX}/task?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE&hitId=H")
        expect(frame.get_by_text("Accept the task to begin")).to_be_visible()
        assert exported(study, "participants.csv").empty

        page.goto(
            f"{SANDBOX}/task?"
            + urlencode({"assignmentId": "A", "hitId": "H", "workerId": "W", "turkSubmitTo": SANDBOX})
        )
        frame.get_by_role("button", name="I agree").click()
        frame.get_by_role("button", name="Start").click()
        for number in (1, 2):
            frame.locator(f'main[data-trial="{number}"] input').click()
            frame.get_by_role("button", name="Next").click()
        code = frame.locator(".code").inner_text()
        frame.get_by_role("button", name="Submit").click()
        expect(frame.get_by_text("Submitted")).to_be_visible()
    assert submitted == [{"assignmentId": ["A"], "hitId": ["H"], "workerId": ["W"], "code": [code]}]

"""A researcher with a study on the fake Prolific."""

import html
import re

from tests.helpers import Admin, Worker, read_csv, run

PAGE = "/admin/tasks/rate/prolific"
TASK = (
    '[tasks.rate]\nkind = "rating"\nrecruiter = "prolific"\nparticipants_per_set = 3\nreward = 1.15\npractice = false\n'
)


class Lab:
    """A study with a draft on Prolific."""

    def __init__(self, study, client, prolific):
        self.study, self.client, self.prolific = study, client, prolific
        self.command("create")
        (self.draft,) = prolific.studies.values()

    def command(self, *arguments, **options):
        return run("prolific", arguments[0], self.study, "--task", "rate", *arguments[1:], **options)

    def worker(self, trials=None, status="AWAITING REVIEW"):
        worker = Worker(self.client, "rate", **self.prolific.recruit()).join().work(trials)
        self.prolific.set_status(worker.query, status)
        return worker

    def bonus(self, *arguments, **options):
        return self.command("bonus", "--amount", "1.50", "--yes", *arguments, **options)

    def logged_in(self):
        admin = Admin(self.client)
        admin.log_in()
        return admin

    def exported(self):
        """Return the export's participants, by pseudonym."""
        run("export", self.study, "--out", self.study / "export")
        return read_csv(self.study / "export" / "participants.csv").set_index("participant")


def press(admin, action, **form):
    """Press a button on the Prolific page, confirm if it asks, and return the last page's text."""
    page = admin.post(PAGE, action=action, **form).text
    asked = re.search(r'name="confirmed" value="([^"]*)"', page)
    if asked:
        page = admin.post(PAGE, action=action, confirmed=html.unescape(asked[1]), **form).text
    return html.unescape(page)

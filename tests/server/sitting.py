"""A session of screening, timed ratings and triplets in two conditions, and a worker who sits it."""

from tests.helpers import Worker

SESSION = """
[tasks.about]
kind = "questionnaire"
questions = [
    { name = "age", prompt = "Your age", number = [10, 99], eligible = [18, 99] },
    { name = "comments", prompt = "Any comments?", text = true, optional = true },
]

[tasks.rate]
kind = "rating"
questions = [{ name = "trust", prompt = "How trustworthy?", scale = [1, 7] }]
participants_per_set = 4
exposure_ms = 500
practice = false

[tasks.odd]
kind = "triplet"
trials_per_participant = 4
participants_per_set = 2
conditions = { upright = {}, inverted = { rotate = 180 } }

[sessions.main]
steps = ["about", "rate", "odd"]
counterbalance = true
reward = 3.00
codes = { complete = "SECRETCODE" }
"""
ORDERS = [["about", "rate", "odd"], ["about", "odd", "rate"]]
TYPED = '=HYPERLINK("x"), <b>Mallory</b>\nof Elm Street'


class Sitter(Worker):
    """Notes the steps that it is given, and reports an exposure for each rating."""

    def join(self):
        super().join()
        self.order = []
        self.note_step()
        return self

    def note_step(self):
        if self.session and self.session["step"]["name"] not in self.order:
            self.order.append(self.session["step"]["name"])

    def submission(self, number):
        self.note_step()
        sent = super().submission(number)
        if self.order[-1] == "rate":
            sent["record"]["exposure"] = {"shown_ms": 516.7, "shown_frames": 31, "looks": 1}
        return sent


def sit(client, *, trials=None, age=30, comments=TYPED, **query):
    """Join the session, if it lets them, and answer that many trials or all of them."""
    worker = Sitter(client, "main", **query).join()
    worker.answers = {"age": age, "comments": comments}
    if worker.session:
        worker.work(trials).note_step()
    return worker

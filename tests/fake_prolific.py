"""A stand-in for Prolific on loopback. It follows the documented contract, money traps included.

`studies` and `submissions` hold the truth. Its replies show an approval or a bonus only `lag` seconds after the call
that ordered it. Its clock is `time.time`, which `Clock` moves on.
"""

import secrets
import socket
import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from threading import Thread

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, abort, jsonify, request
from werkzeug.serving import WSGIRequestHandler, make_server

TOKEN, WORKSPACE = "fake-token", "w" * 24
REQUIRED = {
    "name",
    "description",
    "external_study_url",
    "prolific_id_option",
    "total_available_places",
    "estimated_completion_time",
    "reward",
    "completion_codes",
}
# Each project's workspace. The account's first project is in another workspace than the lab's.
PROJECTS = {"personal": "p" * 24, "faces": WORKSPACE}
TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("PAUSED", "START"): "ACTIVE",
    ("AWAITING REVIEW", "START"): "ACTIVE",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "STOP"): "COMPLETED",
}
DAY = 24 * 3600


class Clock:
    """Moves `time.time` on, for Facespace and the fake alike."""

    def __init__(self, monkeypatch):
        self.ahead, real = 0, time.time
        monkeypatch.setattr(time, "time", lambda: real() + self.ahead)

    def advance(self, seconds):
        self.ahead += seconds


@cache
def signing_key():
    return rsa.generate_private_key(65537, 2048)


def refuse(status, detail):
    response = jsonify(error={"status": status, "error_code": 1, "title": "Error", "detail": detail})
    response.status_code = status
    abort(response)


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class FakeProlific:
    def __init__(self):
        self.studies, self.submissions, self.batches = {}, {}, {}
        self.faults, self.calls = [], []
        self.sends_links, self.lag, self.bonus_factor = True, 300, 100
        self.overrides = {}  # fields that a new draft gets, whatever was asked for
        self.has_screen_outs = True  # only some workspaces do
        self.key = signing_key()
        app = Flask(__name__)
        app.before_request(self.before)
        app.after_request(self.after)
        app.get("/.well-known/study/jwks.json")(self.keys)
        for method, path, view in [
            ("POST", "study-cost-calculator", self.cost),
            ("POST", "studies", self.create),
            ("GET", "studies", self.study_list),
            ("GET", "studies/<id>", self.study),
            ("DELETE", "studies/<id>", self.delete),
            ("GET", "workspaces/<id>/projects", self.project_list),
            ("GET", "projects/<id>", self.project),
            ("PATCH", "studies/<id>", self.enlarge),
            ("POST", "studies/<id>/transition", self.transition),
            ("GET", "submissions", self.listing),
            ("GET", "submissions/<id>", self.detail),
            ("POST", "submissions/bulk-approve", self.approve),
            ("POST", "submissions/bonus-payments", self.prepare),
            ("POST", "bulk-bonus-payments/<id>/pay", self.pay),
        ]:
            app.add_url_rule(f"/api/v1/{path}/", view_func=view, methods=[method])
        self.server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{self.server.port}"
        Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def fail(self, path, *ways):
        """Spoil the next calls to a path: with a status or "hang", or after the work, "lost", "late 500" or "html"."""
        self.faults += [(path, way) for way in ways]

    def before(self):
        self.calls.append(request.path)
        if request.headers.get("Authorization") != f"Token {TOKEN}" and "jwks" not in request.path:
            refuse(401, "Invalid token.")
        request.fault = next((fault for fault in self.faults if request.path.endswith(fault[0])), (None, None))
        if request.fault[0]:
            self.faults.remove(request.fault)
        if isinstance(request.fault[1], int):
            refuse(request.fault[1], "Not now.")
        if request.fault[1] == "hang":
            request.get_data()
            request.environ["werkzeug.socket"].recv(1, socket.MSG_PEEK)  # until the client hangs up
            refuse(504, "Too late.")
        self.move_on()

    def move_on(self):
        """Do what Prolific does by itself: approve after 21 days, and close a study whose places are filled."""
        for submission in list(self.submissions.values()):
            if submission["status"] == "AWAITING REVIEW" and time.time() > submission["completed"] + 21 * DAY:
                submission["status"] = "APPROVED"
        for study in list(self.studies.values()):
            places = study["total_available_places"]
            payment = self.screen_out_action(study)
            if study["status"] == "ACTIVE" and payment and self.count(study, "SCREENED OUT") >= payment["slots"]:
                study["status"] = "PAUSED"
            if study["status"] == "ACTIVE" and self.count(study, "AWAITING REVIEW", "APPROVED") >= places:
                study["status"] = "AWAITING REVIEW"
            if study["status"] == "AWAITING REVIEW" and self.count(study, "APPROVED") >= places:
                study["status"] = "COMPLETED"

    def screen_out_action(self, study):
        actions = [action for code in study["completion_codes"] for action in code["actions"]]
        return next((action for action in actions if action["action"] == "FIXED_SCREEN_OUT_PAYMENT"), None)

    def count(self, study, *states):
        return sum(s["study_id"] == study["id"] and s["status"] in states for s in list(self.submissions.values()))

    def is_recruiting(self, study):
        """Whether Prolific would offer the study to another worker."""
        self.move_on()
        taken = self.count(study, "RESERVED", "ACTIVE", "AWAITING REVIEW", "APPROVED")
        return study["status"] == "ACTIVE" and taken < study["total_available_places"]

    def after(self, response):
        way = getattr(request, "fault", (None, None))[1]
        if way == "lost":
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        if way == "late 500":
            response.status_code, response.data = 500, "<html>Oops</html>"
        if way == "html":
            response.status_code, response.data = 200, "<html>Back soon</html>"
        return response

    def keys(self):
        return {
            "keys": [
                jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": "one", "use": "sig"}
            ]
        }

    def cost(self):
        return {"total_cost": round(request.json["reward"] * request.json["total_available_places"] * 1.4)}

    def create(self):
        codes = [code["code"] for code in request.json.get("completion_codes", [])]
        if REQUIRED - set(request.json) or len(set(codes)) < len(codes) or not isinstance(request.json["reward"], int):
            refuse(400, {"body": ["A field is missing or wrong."]})
        payment = self.screen_out_action(request.json)
        if payment and not self.has_screen_outs:
            refuse(400, "This workspace cannot pay a fixed screen-out reward.")
        if payment and not (payment["slots"] > 0 and payment["fixed_screen_out_reward"] < request.json["reward"]):
            refuse(400, {"completion_codes": ["The screen-out reward must be less than the study's."]})
        study = {"project": next(iter(PROJECTS))} | request.json | self.overrides
        study |= {"id": secrets.token_hex(12), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return study, 201

    def study(self, id):
        return self.studies.get(id) or refuse(404, "No such study.")

    def study_list(self):
        studies = [s for s in self.studies.values() if request.args.get("state", s["status"]) == s["status"]]
        return {"results": [{key: s.get(key) for key in ("id", "name", "internal_name", "status")} for s in studies]}

    def delete(self, id):
        if self.study(id)["status"] != "UNPUBLISHED":
            refuse(400, "Only drafts can be deleted.")
        del self.studies[id]
        return {}

    def project_list(self, id):
        return {"results": [{"id": project} for project, workspace in PROJECTS.items() if workspace == id]}

    def project(self, id):
        return {"id": id, "workspace": PROJECTS.get(id) or refuse(404, "No such project.")}

    def enlarge(self, id):
        if request.json["total_available_places"] < self.study(id)["total_available_places"]:
            refuse(400, "Places can only be raised.")
        study = self.study(id)
        study.update(request.json)
        if study["status"] in {"AWAITING REVIEW", "COMPLETED"}:
            study["status"] = "ACTIVE"
        return study

    def transition(self, id):
        study = self.study(id)
        study["status"] = TRANSITIONS.get((study["status"], request.json["action"])) or refuse(
            400, "Not from this state."
        )
        return study

    def shown(self, submission):
        """A submission as replies have it, without what is still being processed."""
        known_until, completed = time.time() - self.lag, submission["completed"]
        return {
            "id": submission["id"],
            "status": "AWAITING REVIEW" if submission["approved"] > known_until else submission["status"],
            "completed_at": completed and f"{datetime.fromtimestamp(completed, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        }

    def listing(self):
        found = [s for s in self.submissions.values() if s["study_id"] == request.args["study"]]
        page, size = int(request.args["page"]), int(request.args.get("page_size", 20))
        if page > 1 and (page - 1) * size >= len(found):
            refuse(404, "Invalid page.")
        results = [
            self.shown(s) | {"participant_id": s["participant"], "ip": "192.0.2.9"}
            for s in found[(page - 1) * size : page * size]
        ]
        links = {"_links": {"next": {"href": "more" if page * size < len(found) else None}}}
        return {"results": results, **(links if self.sends_links else {})}

    def detail(self, id):
        submission = self.submissions.get(id) or refuse(404, "No such submission.")
        listed = [amount for at, amount in submission["payments"] if at <= time.time() - self.lag]
        return self.shown(submission) | {"participant": submission["participant"], "bonus_payments": listed}

    def approve(self):
        chosen = [self.submissions[id] for id in request.json["submission_ids"]]
        if any(submission["status"] not in {"AWAITING REVIEW", "APPROVED"} for submission in chosen):
            refuse(400, "Not awaiting review.")
        for submission in chosen:
            if submission["status"] == "AWAITING REVIEW":
                submission.update(status="APPROVED", approved=time.time())
        return jsonify("The request is being processed.")

    def prepare(self):
        lines = [line.split(",") for line in request.json["csv_bonuses"].splitlines()]
        if any(self.submissions.get(id, {}).get("study_id") != request.json["study_id"] for id, _ in lines):
            refuse(400, "Someone did not take part.")
        batch = self.batches[id := secrets.token_hex(12)] = {
            who: int(Decimal(amount) * self.bonus_factor) for who, amount in lines
        }
        return {"id": id, "amount": sum(batch.values()), "total_amount": sum(batch.values()) * 1.4}, 201

    def pay(self, id):
        for submission, amount in self.batches[id].items():  # again each time, as the real one does
            self.submissions[submission]["payments"].append((time.time(), amount))
        return jsonify("Bonuses are being paid."), 202

    def recruit(self, worker=None):
        """Start a submission in the newest study, whatever its state, and return the parameters of its link."""
        study, id, worker = list(self.studies.values())[-1], secrets.token_hex(12), worker or secrets.token_hex(12)
        self.submissions[id] = {
            "id": id,
            "participant": worker,
            "study_id": study["id"],
            "status": "ACTIVE",
            "completed": None,  # when the code was handed in
            "approved": 0,  # when a call approved it
            "payments": [],
        }
        query = {"PROLIFIC_PID": worker, "STUDY_ID": study["id"], "SESSION_ID": id}
        return query | ({"prolific_token": self.sign(query)} if study.get("is_external_study_url_secure") else {})

    def sign(self, query, key=None, **changes):
        claims = {
            "iss": "https://www.prolific.com",
            "exp": time.time() + 120,
            "aud": list(self.studies.values())[-1]["external_study_url"],
            "sub": query["SESSION_ID"],
            "prolific": {name: query[name] for name in ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")}
            | {"workspace_id": PROJECTS[list(self.studies.values())[-1]["project"]]},
        }
        signer = jwt.PyJWK(jwt.algorithms.RSAAlgorithm.to_jwk(key or self.key, as_dict=True))
        return jwt.encode(claims | changes, signer, "RS256", {"kid": "one"})

    def set_status(self, query, status):
        """Do what a worker, or a researcher on Prolific's own site, can do to a submission."""
        submission = self.submissions[query["SESSION_ID"]]
        submission["status"] = status
        if status in {"AWAITING REVIEW", "APPROVED", "REJECTED"}:
            submission["completed"] = submission["completed"] or time.time()
        self.move_on()

    def hand_in(self, query, code):
        """Submit a completion code as the worker does. One that asks for a return awaits review until they agree."""
        study = self.studies[query["STUDY_ID"]]
        (action,) = next(entry["actions"] for entry in study["completion_codes"] if entry["code"] == code)
        self.set_status(query, "SCREENED OUT" if action["action"] == "FIXED_SCREEN_OUT_PAYMENT" else "AWAITING REVIEW")

    def earnings(self, query):
        """All that a submission has been paid, in minor units."""
        submission, study = self.submissions[query["SESSION_ID"]], self.studies[query["STUDY_ID"]]
        pay = sum(amount for _, amount in submission["payments"])
        if submission["status"] == "SCREENED OUT":
            return pay + self.screen_out_action(study)["fixed_screen_out_reward"]
        return pay + (study["reward"] if submission["status"] == "APPROVED" else 0)

    def code_type(self, code):
        return next(
            c["code_type"] for study in self.studies.values() for c in study["completion_codes"] if c["code"] == code
        )

    def bonuses(self):
        return [[amount for _, amount in submission["payments"]] for submission in self.submissions.values()]

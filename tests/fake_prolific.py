"""A stand-in for Prolific on loopback. It follows the documented contract, money traps included."""

import secrets
import socket
import time
from decimal import Decimal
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
TRANSITIONS = {("UNPUBLISHED", "PUBLISH"): "ACTIVE", ("ACTIVE", "PAUSE"): "PAUSED", ("PAUSED", "START"): "ACTIVE"}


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
        self.sends_links, self.lists_bonuses, self.bonus_factor = True, True, 100
        self.key = rsa.generate_private_key(65537, 2048)
        app = Flask(__name__)
        app.before_request(self.before)
        app.after_request(self.after)
        app.get("/.well-known/study/jwks.json")(self.keys)
        for method, path, view in [
            ("POST", "study-cost-calculator", self.cost),
            ("POST", "studies", self.create),
            ("GET", "studies/<id>", self.study),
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
        """Spoil the next calls to a path: with a status, or after doing the work, with "lost" or "late 500"."""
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

    def after(self, response):
        way = getattr(request, "fault", (None, None))[1]
        if way == "lost":
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        if way == "late 500":
            response.status_code, response.data = 500, "<html>Oops</html>"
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
        study = request.json | {"id": secrets.token_hex(12), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return study, 201

    def study(self, id):
        return self.studies.get(id) or refuse(404, "No such study.")

    def enlarge(self, id):
        if request.json["total_available_places"] < self.study(id)["total_available_places"]:
            refuse(400, "Places can only be raised.")
        self.study(id).update(request.json)
        return self.study(id)

    def transition(self, id):
        study = self.study(id)
        study["status"] = TRANSITIONS.get((study["status"], request.json["action"])) or refuse(
            400, "Not from this state."
        )
        return study

    def listing(self):
        own = [s for s in self.submissions.values() if s["study_id"] == request.args["study"]]
        page, size = int(request.args["page"]), int(request.args.get("page_size", 20))
        if page > 1 and (page - 1) * size >= len(own):
            refuse(404, "Invalid page.")
        results = [
            {"id": s["id"], "participant_id": s["participant"], "status": s["status"], "ip": "192.0.2.9"}
            for s in own[(page - 1) * size : page * size]
        ]
        links = {"_links": {"next": {"href": "more" if page * size < len(own) else None}}}
        return {"results": results, **(links if self.sends_links else {})}

    def detail(self, id):
        return self.submissions[id] | ({} if self.lists_bonuses else {"bonus_payments": []})

    def approve(self):
        for id in request.json["submission_ids"]:
            if self.submissions[id]["status"] not in {"AWAITING REVIEW", "APPROVED"}:
                refuse(400, "Not awaiting review.")
            self.submissions[id]["status"] = "APPROVED"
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
            self.submissions[submission]["bonus_payments"].append(amount)
        return jsonify("Bonuses are being paid."), 202

    def recruit(self, worker=None):
        """Start a submission in the newest study, and return the parameters of its link."""
        study, id, worker = list(self.studies.values())[-1], secrets.token_hex(12), worker or secrets.token_hex(12)
        self.submissions[id] = {
            "id": id,
            "participant": worker,
            "study_id": study["id"],
            "status": "ACTIVE",
            "bonus_payments": [],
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
            | {"workspace_id": WORKSPACE},
        }
        signer = jwt.PyJWK(jwt.algorithms.RSAAlgorithm.to_jwk(key or self.key, as_dict=True))
        return jwt.encode(claims | changes, signer, "RS256", {"kid": "one"})

    def set_status(self, query, status):
        self.submissions[query["SESSION_ID"]]["status"] = status

    def code_type(self, code):
        return next(
            c["code_type"] for study in self.studies.values() for c in study["completion_codes"] if c["code"] == code
        )

    def bonuses(self):
        return [submission["bonus_payments"] for submission in self.submissions.values()]

"""The Flask application."""

from pathlib import Path

from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter

from webapp import admin
from webapp.participant import routes
from webapp.recruiters.mturk import SITES as MTURK
from webapp.site import Site, current_site

PACKAGE = Path(__file__).parent
# The wheel has static/ and templates/ inside the package, and a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "static").is_dir() else PACKAGE.parent

OWN_CONTENT_ONLY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; media-src 'self' blob:; base-uri 'none'"
)
WORKER_POLICY = f"{OWN_CONTENT_ONLY}; form-action {MTURK}; frame-ancestors {MTURK}"
ADMIN_POLICY = f"{OWN_CONTENT_ONLY}; form-action 'self'; frame-ancestors 'none'"


class NameConverter(BaseConverter):
    regex = "[A-Za-z0-9_-]{1,48}"


def create_app(site: Site) -> Flask:
    app = Flask("webapp", static_folder=ASSETS / "static", template_folder=ASSETS / "templates")
    app.config.update(SECRET_KEY=site.key, MAX_CONTENT_LENGTH=64 * 1024)
    app.extensions["facespace"] = site
    app.url_map.converters["name"] = NameConverter
    # A proxy says whether the connection was secure. The client's address is never asked for.
    app.wsgi_app = ProxyFix(app.wsgi_app, x_for=0, x_proto=1)  # type: ignore[method-assign]
    app.register_blueprint(routes.blueprint)
    admin.install(app)
    app.add_url_rule("/", view_func=front_page)
    app.add_url_rule("/healthz", view_func=health)
    app.register_error_handler(HTTPException, error_page)
    app.after_request(add_safety_headers)
    return app


def front_page() -> str:
    return render_template(
        "message.html", title="A research study", message="To take part, use the link that you were given."
    )


def health() -> dict[str, str]:
    with current_site().database.engine.connect() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


def error_page(error: HTTPException) -> ResponseReturnValue:
    if request.path.startswith(("/api/", "/healthz")):
        return {"error": error.name.lower().replace(" ", "_"), "reason": error.description}, error.code or 500
    return render_template("message.html", title=error.name, message=error.description), error.code or 500


def add_safety_headers(response: Response) -> Response:
    headers = response.headers
    headers.add("X-Content-Type-Options", "nosniff")
    headers.setdefault("Cache-Control", "no-store")
    if response.mimetype == "text/html":
        headers.add("Content-Security-Policy", WORKER_POLICY if request.blueprint == "participant" else ADMIN_POLICY)
        headers.add("Referrer-Policy", "same-origin")  # a worker's link holds their ids
    return response

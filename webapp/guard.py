"""Acknowledged means stored: no reply leaves the server unless its database and media are still in place."""

import sqlite3

from flask import Flask, Response, current_app, make_response, render_template, request
from sqlalchemy import exc, select

from webapp.database import StorageChanged
from webapp.participant.pages import message_page
from webapp.site import Site
from webapp.watch import Watch

FILE_ENDPOINTS = {"static", "participant.media"}  # they store nothing and promise nothing
STORAGE_ERRORS = (StorageChanged, exc.OperationalError, exc.TimeoutError, sqlite3.OperationalError)
REMEDY = "Put things back, or start the server again where the study is now."


def install(app: Flask, site: Site) -> None:
    """Guard every route of an application, and add `/healthz`.

    Parameters
    ----------
    app : Flask
        The application. Its `before_request` functions that are added later run only if the storage is in place.
    site : Site
        The study that it serves, whose database must exist.
    """
    watch = Watch(site)

    def refusal() -> Response | None:
        if request.endpoint in FILE_ENDPOINTS:
            return None
        try:
            watch.check_database()
            if not request.path.startswith("/admin"):  # a researcher can still export and pay without media
                watch.check_media()
        except STORAGE_ERRORS as error:
            return unavailable(error)
        return None

    def unavailable(error: Exception) -> Response:
        fault = f"{error} {REMEDY}" if isinstance(error, StorageChanged) else _describe(error)
        if fault != watch.fault:  # browsers try again and again, and the log should say it once
            current_app.logger.error(fault)
        watch.fault = fault
        return _reply_503()

    @app.before_request
    def check_before() -> Response | None:
        # A save is safe to repeat and is checked afterwards, so the busiest route pays for one check only.
        return None if request.method == "PUT" and not watch.fault else refusal()

    @app.after_request
    def check_after(response: Response) -> Response:
        if response.status_code == 503:
            return response
        if refused := refusal():
            response.close()
            return refused
        if request.method == "PUT" and response.status_code == 200:
            watch.fault = None
            _note_save(watch)
        return response

    @app.get("/healthz")
    def health() -> dict[str, str]:
        watch.check_space()
        with site.database.engine.connect() as connection:
            connection.execute(select(1))
        return {"status": "ok"}

    for error in STORAGE_ERRORS:
        app.register_error_handler(error, unavailable)


def _note_save(watch: Watch) -> None:
    route = request.view_args or {}
    if watch.sqlite and "number" in route:
        watch.sqlite.last_save = route["pseudonym"], route["number"]


def _describe(error: Exception) -> str:
    return f"The database cannot be used: {getattr(error, 'orig', error)}"


def _reply_503() -> Response:
    """Anyone can get this reply, so the cause, which names paths, is only in the log."""
    body: str | dict[str, str]
    if request.path.startswith(("/api/", "/healthz")):
        body = {"error": "storage", "reason": "the server cannot store anything right now"}
    elif request.path.startswith("/admin"):
        message = (
            "The database was moved, replaced or removed, or it is full or out of reach. Workers' browsers keep "
            "their answers and try again. The server's log names the cause."
        )
        body = render_template("message.html", title="Nothing can be stored", message=message)
    else:
        body = message_page("error_title", "error")
    return make_response(body, 503, {"Retry-After": "5"})

"""Logging in and out, with CSRF protection and a limit on guesses."""

import secrets
import time
from datetime import timedelta

from flask import Blueprint, Flask, Request, current_app, flash, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user
from flask_wtf import CSRFProtect
from sqlalchemy import delete, func, select

from webapp.admin.password import is_password, password_version
from webapp.keys import is_signed, sign
from webapp.migrations import take_turns
from webapp.models import LoginAttempt
from webapp.site import current_site

MOST_ATTEMPTS, WINDOW_SECONDS = 5, 60
LOGIN_SECONDS = 12 * 3600
BROWSER_COOKIE = "facespace_browser"

blueprint = Blueprint("login", __name__)


class Researcher(UserMixin):
    def __init__(self, version: str) -> None:
        self.id = version


class AdminSessions(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Only the admin pages have a session. Workers' requests should not pay for one."""
        return super().open_session(app, request) if request.path.startswith("/admin") else None

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def install(app: Flask) -> None:
    app.config.update(
        SESSION_COOKIE_NAME="facespace_admin",
        SESSION_COOKIE_PATH="/admin",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_PROTECTION=None,  # it would tie the login to an IP address
        WTF_CSRF_CHECK_DEFAULT=False,  # `guard` checks; the workers' interface has no cookie to protect
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.session_interface = AdminSessions()
    CSRFProtect(app)
    LoginManager(app, add_context_processor=False).user_loader(
        lambda version: Researcher(version) if version == password_version(current_site()) else None
    )


def guard() -> ResponseReturnValue | None:
    # The cookie's own age will not do, since every message on a page renews it.
    is_fresh = time.time() - session.get("since", 0) < LOGIN_SECONDS
    if request.endpoint != "admin.login.log_in" and not (is_fresh and current_user.is_authenticated):
        return redirect(url_for("admin.login.log_in"), 303)
    current_app.extensions["csrf"].protect()
    return None


def _known_browser() -> str:
    name, _, signature = request.cookies.get(BROWSER_COOKIE, "").partition(".")
    return name if is_signed(signature, current_site().key, "browser", name) else ""


def _may_try(browser: str) -> bool:
    """Count an attempt. No addresses are kept, so all strangers share one limit.

    A browser that has logged in before has its own, and a stranger's guesses cannot lock it out.
    """
    with current_site().database.write() as database:
        take_turns(database.connection())
        database.execute(delete(LoginAttempt).where(LoginAttempt.at < time.time() - WINDOW_SECONDS))
        if database.execute(select(func.count()).where(LoginAttempt.browser == browser)).scalar_one() >= MOST_ATTEMPTS:
            return False
        database.add(LoginAttempt(browser=browser, at=time.time()))
        return True


@blueprint.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    site, browser = current_site(), _known_browser()
    if request.method != "POST":
        return render_template("admin/login.html")
    if not _may_try(browser):
        flash("Too many attempts. Wait a minute, and try again.", "error")
        return render_template("admin/login.html"), 429, {"Retry-After": str(WINDOW_SECONDS)}
    if not is_password(site, request.form.get("password", "")):
        flash("That is not the password.", "error")
        return render_template("admin/login.html"), 401
    with site.database.write() as database:
        database.execute(delete(LoginAttempt).where(LoginAttempt.browser == browser))
    session.clear()
    login_user(Researcher(password_version(site)))
    session["since"] = time.time()
    session.pop("_id", None)  # Flask-Login's hash of the address
    response, name = redirect(url_for("admin.index"), 303), browser or secrets.token_hex(8)
    signed = f"{name}.{sign(site.key, 'browser', name)}"
    response.set_cookie(
        BROWSER_COOKIE,
        signed,
        timedelta(days=365),
        path="/admin",
        secure=request.is_secure,
        httponly=True,
        samesite="Strict",
    )
    return response


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for("admin.login.log_in"), 303)

"""How the admin pages write numbers and times."""

import math

from flask import Flask, request, url_for

from webapp.current import current_site
from webapp.prolific.sync import REVIEW_DAYS
from webapp.wording import counted, moment, money


def number(value: float | None, digits: int = 2) -> str:
    """Write a number with `digits` decimals, or a dash for a missing one."""
    return "–" if value is None or math.isnan(value) else f"{value:,.{digits}f}"


def this_page(**changes: object) -> str:
    """The present address, with some parameters changed."""
    kept = {name: value for name, value in request.args.items() if not name.startswith("_") and name != "endpoint"}
    return url_for(str(request.endpoint), **(kept | (request.view_args or {}) | changes))  # type: ignore[arg-type]


def install(app: Flask) -> None:
    """Give the templates of `app` their filters and functions."""
    app.jinja_env.filters.update(number=number, moment=moment, money=money, counted=counted)
    app.jinja_env.globals.update(this_page=this_page, review_days=REVIEW_DAYS, study=lambda: current_site().study)

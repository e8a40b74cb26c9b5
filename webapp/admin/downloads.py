"""The export archive, and, apart from it, the recruiters' ids."""

import io
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from flask import Blueprint, Response, request, send_file

from analysis.io.tables import write_table
from webapp.admin.view import chosen_pool, whole_number
from webapp.export.archive import write_archive
from webapp.export.rows import Selection
from webapp.export.tables import recruiter_ids
from webapp.keys import private_folder
from webapp.processes import run_aside
from webapp.site import current_site

blueprint = Blueprint("downloads", __name__)


@blueprint.get("/export.zip")
def archive() -> Response:
    study = current_site().study
    selection = Selection(chosen_pool(), whole_number("wave"), "surplus" in request.args)
    # On the study's disk, since /tmp may be memory. It is whole before its first byte is sent.
    folder = private_folder(study.data_folder)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export") as scratch:
        run_aside(write_archive, study, selection, Path(scratch) / "export.zip")
        copy = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - closed, and so removed, with the response
        with (Path(scratch) / "export.zip").open("rb") as written:
            shutil.copyfileobj(written, copy)
    size = copy.tell()
    copy.seek(0)
    wave = f"-wave{selection.wave}" if selection.wave else ""
    response = send_file(
        copy,
        as_attachment=True,
        download_name=f"facespace-{selection.pool}{wave}-{datetime.now(UTC):%Y-%m-%d}.zip",
    )
    response.content_length = size
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.post("/recruiter-ids.csv")
def ids() -> Response:
    site, pool, text = current_site(), chosen_pool(), io.StringIO()
    write_table(recruiter_ids(site, pool), text)
    return Response(
        text.getvalue(),
        mimetype="text/csv",
        headers={"Content-Disposition": f"attachment; filename=recruiter-ids-{pool}.csv"},
    )

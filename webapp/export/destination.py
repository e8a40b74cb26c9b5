"""Where an export may go: over an earlier export of the same study, and never over anything else."""

import csv
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from sqlalchemy import select

from analysis.errors import UserError
from analysis.io.publishing import Digests, Output, digests_by_time, names_in
from webapp.collection.site import Site
from webapp.storage.models import Participant, SessionRow

MANIFEST = ".exported.json"
ID_COLUMNS = ["participant", "task", "wave", "status", "recruiter", "worker", "submission", "study"]
UNREADABLE = (OSError, ValueError, KeyError, TypeError, csv.Error, zipfile.BadZipFile, zlib.error)

Folder = Path | zipfile.Path
Rows = list[dict[str, str]]


def _rows(file: Folder) -> Rows:
    """Read one of an export's tables. One that is missing, or is no table, has no rows."""
    with suppress(*UNREADABLE):
        return list(csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline=""), restval=""))
    return []


def _exported(folder: Folder, names: Iterable[str]) -> list[str]:
    """Return those of a folder's files that belong to an export, going by its codebook."""
    with suppress(*UNREADABLE):
        tasks = json.loads((folder / "design.json").read_bytes())["tasks"]
        tables = {row["file"] for row in _rows(folder / "codebook.csv")}
        if "participants.csv" in tables:
            rdms = [f"rdms/{task}{rest}.npz" for task in tasks for rest in ("", "[_/]*")]
            patterns = ["codebook.csv", "design.json", *rdms]
            return [name for name in names if name in tables or any(fnmatch(name, pattern) for pattern in patterns)]
    return []


def _export_without_digests(out: Path) -> Digests:
    """An archive that was unpacked has no manifest, and that of version 0.1.0 is a list of names."""
    with suppress(*UNREADABLE):
        return digests_by_time(out, json.loads((out / MANIFEST).read_bytes()), MANIFEST)
    names = [*(path.name for path in out.glob("*")), *(f"rdms/{name}" for name in names_in(out / "rdms"))]
    return digests_by_time(out, _exported(out, names), "design.json")


EXPORT = Output(MANIFEST, "design.json", _export_without_digests)


def people_in_folder(out: Path) -> Rows:
    """Return the participants of the export in the folder `out`, if it holds one."""
    if out.is_file():
        raise UserError(f"{out}: this is a file. Give --out a folder, or a name that ends in .zip.")
    return _rows(out / "participants.csv") if "participants.csv" in EXPORT.files_in(out) else []


def people_in_archive(file: Path) -> Rows:
    """Return the participants of the export at `file`, if that exists. Any other file there is refused."""
    if not os.path.lexists(file):
        return []
    with suppress(*UNREADABLE), zipfile.ZipFile(file) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        if names and _exported(zipfile.Path(archive), names) == names:
            return _rows(zipfile.Path(archive, "participants.csv"))
    raise _not_ours(file)


def people_in_id_table(file: Path) -> Rows:
    """Return the rows of the recruiters' ids at `file`, if that exists. Any other file there is refused."""
    if not os.path.lexists(file):
        return []
    if not file.is_file() or not file.read_bytes().startswith(f"{','.join(ID_COLUMNS)}\r\n".encode()):
        raise _not_ours(file)
    return _rows(file)


def _not_ours(file: Path) -> UserError:
    return UserError(f"{file}: this would be replaced, and `export` did not write it. Choose another --out.")


def require_nothing_lost(site: Site, out: Path, earlier: Rows, *, is_empty: bool) -> None:
    """Refuse to replace an export that the database could not give again, or one with data by one without.

    Parameters
    ----------
    site : Site
        The study that is exported.
    out : Path
        Where the earlier export lies.
    earlier : list of dict
        Its participants.
    is_empty : bool
        Whether the new export has no data.
    """
    with site.database.read() as session:
        leads = select(SessionRow.pseudonym, Participant.status).join(Participant).where(Participant.position == 0)
        statuses = dict(session.execute(leads).all())
    unknown = [row for row in earlier if row.get("pool", "live") == "live" and row.get("participant") not in statuses]
    if unknown:
        raise UserError(
            f"{out}: it holds participants who are not in this database ({site.database}), and may be their only "
            "copy. Check STUDY and FACESPACE_DATABASE_URL, or choose another --out."
        )
    # Erasing someone is meant to take them out of the next export.
    with_data = [row for row in earlier if row.get("trials_done") != "0"]
    if is_empty and any(statuses.get(row.get("participant", "")) != "erased" for row in with_data):
        raise UserError(
            f"{out}: it holds data, and the new export would hold none. Check --pool and --wave, "
            "or choose another --out."
        )

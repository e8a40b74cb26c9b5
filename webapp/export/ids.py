"""The key from pseudonyms to recruiters' ids, which is never part of an export."""

from pathlib import Path

import pandas as pd
from sqlalchemy import select

from analysis.io.scratch import scratch_folder
from analysis.io.tables import write_table
from webapp.collection.actions import log
from webapp.collection.site import Site
from webapp.collection.standing import people_of
from webapp.export.destination import ID_COLUMNS, people_in_id_table, require_nothing_lost
from webapp.storage.models import DesignRow


def recruiter_ids(site: Site, pool: str) -> pd.DataFrame:
    """Return a row for each visit in a `pool` of the study `site`, over all waves. Asking for it is logged."""
    rows = []
    with site.database.read() as session:
        for row in session.scalars(select(DesignRow).order_by(DesignRow.id)).all():
            for person in people_of(session, site.offer(row), pool):
                # A session is paid once, so its steps have no rows of their own.
                if person.position == 0 and person.status != "erased":
                    ids = [person.ids.get(kind) for kind in ("worker", "submission", "study")]
                    rows.append([person.pseudonym, person.task, row.wave, person.status, person.recruiter, *ids])
    with site.database.write() as session:
        log(session, "", "took the recruiters' ids", f"{pool} pool")
    return pd.DataFrame(rows, columns=ID_COLUMNS)


def write_recruiter_ids(site: Site, pool: str, target: Path) -> int:
    """Write the ids to a file that only its owner can read, and return how many rows it has.

    Parameters
    ----------
    site : Site
    pool : str
    target : Path
        A new file, or one that this function wrote for the same study.
    """
    earlier = people_in_id_table(target)
    table = recruiter_ids(site, pool)
    require_nothing_lost(site, target, earlier, is_empty=table.empty)
    with scratch_folder(target.parent, "export") as scratch:
        draft = scratch / target.name
        draft.touch(mode=0o600)
        write_table(table, draft)
        draft.replace(target)
    return len(table)

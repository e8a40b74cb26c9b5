"""Write the export: tidy tables, a codebook, the RDMs and the design. Recruiters' ids are not in it."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from analysis.errors import UserError
from analysis.io.rdm_files import write_sets
from analysis.io.tables import write_table
from analysis.progress import progress
from webapp.actions import log
from webapp.designs import Design, newest_design
from webapp.export.codebook import PARTICIPANT_COLUMNS, codebook, table_file
from webapp.export.review import Review
from webapp.export.rows import Selection, answer_tables, columns_of, iso_times, people_of
from webapp.models import DesignRow, Participant, TaskRow
from webapp.participant.places import lease_cutoff
from webapp.site import Site
from webapp.tasks import Task

FORMAT = 1


def write_export(site: Site, selection: Selection, folder: Path, with_review: bool = True) -> dict[str, Any]:
    """Write one consistent state of the database, and return the contents of `design.json`.

    Without the review there are no flags and no RDMs, which an analysis does not need.
    """
    participants, tasks = [], {}
    with site.database.read() as session:
        designs = selected_designs(site, session, selection.wave)
        for design in designs:
            people = people_of(session, design, selection.pool)
            review = _write_task(session, design, people, selection, folder, with_review)
            flags = review.flags()
            participants += [_participant_row(design, person, selection, flags) for person in people]
            tasks[design.name] = _describe(session, design, people, selection) | {
                "too_large_for_rdms": review.too_large
            }
    write_table(pd.DataFrame(participants, columns=list(PARTICIPANT_COLUMNS)), folder / "participants.csv")
    write_table(codebook(designs), folder / "codebook.csv")
    description = {"format": FORMAT, "study": site.study.name, "pool": selection.pool, "tasks": tasks}
    (folder / "design.json").write_text(json.dumps(description, indent=1, ensure_ascii=False), encoding="utf-8")
    return description


def selected_designs(site: Site, session: Session, wave: int | None) -> list[Design]:
    # From the database, so that a task that has left the study file is still exported.
    names = session.scalars(select(TaskRow.name).order_by(TaskRow.name)).all()
    order = {name: index for index, name in enumerate(site.study.tasks)}
    rows = [newest_design(session, name, wave) for name in sorted(names, key=lambda name: order.get(name, len(order)))]
    if wave and not any(rows):
        raise UserError(f"No task has a wave {wave}. Leave out --wave for the present one.")
    return [site.design(row) for row in rows if row]


def _write_task(
    session: Session,
    design: Design,
    people: Sequence[Participant],
    selection: Selection,
    folder: Path,
    with_review: bool,
) -> Review:
    review = Review(design, people, selection)
    with ExitStack() as stack:
        files = {
            suffix: stack.enter_context(
                (folder / table_file(design.name, suffix)).open("w", encoding="utf-8", newline="")
            )
            for suffix in columns_of(design)
        }
        chunks = progress(answer_tables(session, design, people, selection), f"Exporting {design.name}", delay=2)
        for index, tables in enumerate(chunks):
            if with_review:
                review.add(tables)
            for suffix, table in tables.items():
                dated = table.assign(saved_at=iso_times(table["saved_at"])) if "saved_at" in table else table
                write_table(dated, files[suffix], header=index == 0)
    for source, sets in review.rdms().items():
        write_sets(sets, folder / "rdms", source)
    return review


def shown_status(person: Participant, task: Task) -> str:
    """An idle lease is marked only when its place is wanted, but it has expired all the same."""
    return "expired" if person.status == "active" and person.last_seen < lease_cutoff(task) else person.status


def _participant_row(
    design: Design, person: Participant, selection: Selection, flags: dict[str, list[str]]
) -> dict[str, Any]:
    started, finished = iso_times([person.started_at, person.finished_at]).tolist()
    return {
        "participant": person.pseudonym,
        "task": design.name,
        "status": shown_status(person, design.task),
        "included": selection.includes(person),
        "exclusion": person.exclusion,
        "flags": " ".join(flags.get(person.pseudonym, [])),
        "pool": person.pool,
        "wave": design.wave,
        "recruiter": person.recruiter,
        "trials_done": person.trials_done,
        "trials_total": person.trials_total,
        "started": started,
        "finished": finished,
        "minutes": person.finished_at and round((person.finished_at - person.started_at) / 60, 2),
    }


def _describe(session: Session, design: Design, people: Sequence[Participant], selection: Selection) -> dict[str, Any]:
    elsewhere = (
        select(DesignRow.wave, Participant.pool, func.count())
        .join(Participant)
        .where(DesignRow.task == design.name, Participant.status == "complete")
        .where((DesignRow.id != design.id) | (Participant.pool != selection.pool), Participant.pool != "preview")
        .group_by(DesignRow.wave, Participant.pool)
    )
    left_out = [
        {
            "participant": person.pseudonym,
            "reason": f"excluded ({person.exclusion})" if person.exclusion else shown_status(person, design.task),
        }
        for person in people
        if not selection.includes(person)
    ]
    return {
        "wave": design.wave,
        "included": len(people) - len(left_out),
        "left_out": left_out,
        "not_in_this_export": [
            {"wave": wave, "pool": pool, "complete": count} for wave, pool, count in session.execute(elsewhere)
        ],
        "behavior": design.task.behavior(table_file(design.name, "")).model_dump(mode="json", exclude_unset=True),
        "grouping": design.grouping,
        # Completion codes are secrets.
        "settings": design.task.model_dump(mode="json", exclude={"codes"}),
        "duration": design.duration,
        "sets": design.sets,
        "sha256": {stimulus: medium["sha256"] for stimulus, medium in design.media.items()},
    }


def elsewhere_notes(description: dict[str, Any]) -> list[str]:
    """Say which finished participants an export leaves out, so that no wave or pool is overlooked."""
    return [
        f"{name} also has {other['complete']} finished in wave {other['wave']} of the {other['pool']} pool, "
        f"who are not here. For them, use --wave {other['wave']} --pool {other['pool']}."
        for name, task in description["tasks"].items()
        for other in task["not_in_this_export"]
    ]


def recruiter_ids(site: Site, pool: str) -> pd.DataFrame:
    """The key from pseudonyms to recruiters' ids, over all waves. Asking for it is logged."""
    query = (
        select(Participant, DesignRow.wave)
        .join(DesignRow)
        .where(Participant.pool == pool, Participant.person.is_not(None))
    )
    with site.database.read() as session:
        rows = [
            (
                person.pseudonym,
                person.task,
                wave,
                person.status,
                person.recruiter,
                *map(person.ids.get, ("worker", "submission", "study")),
            )
            for person, wave in session.execute(query.order_by(Participant.id))
        ]
    with site.database.write() as session:
        log(session, "", "took the recruiters' ids", f"{pool} pool")
    return pd.DataFrame(
        rows, columns=["participant", "task", "wave", "status", "recruiter", "worker", "submission", "study"]
    )

"""Write the export: tidy tables, a codebook, the RDMs and the design. Recruiters' ids are not in it."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from sqlalchemy.orm import Session

from analysis.compute.progress import progress
from analysis.io.rdm_files import write_sets
from analysis.io.tables import write_table
from analysis.pipeline.collection import CollectedSession, LeftOut
from webapp.collection.anonymity import all_ids, ids_of, without_ids
from webapp.collection.parts import arms_by_pseudonym
from webapp.collection.site import Site
from webapp.collection.standing import people_of
from webapp.export.codebook import PARTICIPANT_COLUMNS, SESSION, codebook, table_file
from webapp.export.description import FORMAT, PLAIN_FORMAT, ExportDescription, OtherWave, TaskDescription
from webapp.export.people import participant_rows, session_table
from webapp.export.review import Review
from webapp.export.rows import Selection, answer_tables, asks_free_text, columns_of, iso_times
from webapp.export.waves import finished_counts, selected_waves
from webapp.storage.models import Participant
from webapp.study.designs import Design
from webapp.study.offers import Offer

Reasons = dict[str, str]  # for exclusions, by pseudonym, with no recruiter's id in them


def write_export(site: Site, selection: Selection, folder: Path, *, with_review: bool = True) -> ExportDescription:
    """Write one consistent state of the database, and return the contents of `design.json`.

    Parameters
    ----------
    site : Site
    selection : Selection
        The pool, the waves, and whether to write free text.
    folder : Path
        An empty folder.
    with_review : bool
        Without the review there are no flags and no RDMs, which an analysis does not need.
    """
    participants = []
    tasks = {}
    with site.database.read() as session:
        waves = selected_waves(site, session, selection.wave, task_waves=selection.task_waves)
        ids = all_ids(session)
        for design in waves.designs:
            people = people_of(session, design, selection.pool)
            reasons = {
                person.pseudonym: without_ids(person.exclusion, [*ids, *ids_of(person)])
                for person in people
                if person.exclusion
            }
            review = _write_task(session, design, people, selection, folder, with_review)
            flags = review.flags(arms_by_pseudonym(session, design))
            participants += participant_rows(session, design, people, selection, flags=flags, reasons=reasons)
            tasks[design.name] = _describe(session, design, people, selection, reasons)
        for offer in waves.sessions:
            write_table(session_table(session, offer, selection), folder / table_file(offer.name, SESSION))
    write_table(pd.DataFrame(participants, columns=list(PARTICIPANT_COLUMNS)), folder / "participants.csv")
    write_table(codebook(waves.designs, waves.sessions, free_text=selection.free_text), folder / "codebook.csv")
    version = FORMAT if any(design.task.conditions for design in waves.designs) else PLAIN_FORMAT
    description = ExportDescription(format=version, study=site.study.name, pool=selection.pool, tasks=tasks)
    if waves.sessions:
        description["sessions"] = {offer.name: _describe_session(offer) for offer in waves.sessions}
    (folder / "design.json").write_text(json.dumps(description, indent=1, ensure_ascii=False), encoding="utf-8")
    return description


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
            for suffix in columns_of(design, free_text=selection.free_text)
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


def _why_left_out(person: Participant, reasons: Reasons) -> str:
    if person.session.sent_out_for:
        return person.session.sent_out_for
    return f"excluded ({reasons[person.pseudonym]})" if person.exclusion else person.status


def _describe_session(offer: Offer) -> CollectedSession:
    settings = offer.terms.model_dump(mode="json", exclude={"codes"})
    return CollectedSession(wave=offer.wave, orders=offer.orders, settings=settings)


def _describe(
    session: Session,
    design: Design,
    people: Sequence[Participant],
    selection: Selection,
    reasons: Reasons,
) -> TaskDescription:
    left_out = [
        LeftOut(participant=person.pseudonym, reason=_why_left_out(person, reasons))
        for person in people
        if not selection.includes(person)
    ]
    elsewhere = [
        OtherWave(wave=wave, pool=pool, complete=count)
        for (wave, pool), count in finished_counts(session, design.name).items()
        if pool != "preview" and (wave, pool) != (design.wave, selection.pool)
    ]
    return {
        "wave": design.wave,
        "included": len(people) - len(left_out),
        "left_out": left_out,
        "answers": sum(person.trials_done for person in people),
        "not_in_this_export": elsewhere,
        "behavior": design.task.behavior(table_file(design.name, "")).model_dump(mode="json", exclude_unset=True),
        "grouping": design.grouping,
        # Completion codes are secrets.
        "settings": design.task.model_dump(mode="json", exclude={"codes"}),
        "duration": design.duration,
        "sets": design.sets,
        "sha256": {stimulus: medium["sha256"] for stimulus, medium in design.media.items()},
        "has_free_text": asks_free_text(design.task),
    }

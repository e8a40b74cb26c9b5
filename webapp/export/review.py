"""Flags, RDMs and reliability of one design, gathered from its tables as they stream past."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.behavior.answers import answer_rdms
from analysis.behavior.quality import flag, group_agreement
from analysis.behavior.rating import pair_agreement
from analysis.io.stimuli import natural_order
from analysis.rdm import RDMs, stack
from analysis.stats.ceilings import forecast_participants, noise_ceiling
from webapp.collection.site import Site
from webapp.collection.standing import people_of
from webapp.export.measures import participant_measures
from webapp.export.rows import CHECKS, Selection, answer_tables
from webapp.storage.models import FINISHED, DesignRow, Participant
from webapp.study.designs import Design
from webapp.study.file import ServerStudy

MOST_SERVER_RDM_VALUES = 50_000_000  # a small server must be able to export a design of any size


@dataclass
class Reliability:
    source: str
    set: str
    participants: int
    alpha: float
    method: str
    agreement: float | None  # of a rating task's answers
    more_needed: int | None


@dataclass
class Findings:
    flags: dict[str, list[str]]
    reliability: list[Reliability]
    too_large: bool = False  # for RDMs, and so for reliability and the flag `disagrees`


class Review:
    def __init__(self, design: Design, people: Sequence[Participant], selection: Selection) -> None:
        self.design, self.behavior = design, design.task.behavior("")
        self.people = people
        self.finished = {person.pseudonym for person in people if person.status in FINISHED}
        self.included = {person.pseudonym for person in people if selection.includes(person)}
        per_set = math.ceil(len(self.finished) * design.task.sets_per_participant / len(design.sets))
        self.too_large = design.rdm_values(per_set) > MOST_SERVER_RDM_VALUES
        self.parts: dict[tuple[str, str], list[RDMs]] = defaultdict(list)
        self.measures: list[pd.DataFrame] = []
        self.ratings: list[pd.DataFrame] = []

    def add(self, tables: dict[str, pd.DataFrame]) -> None:
        table, checks = tables[""][tables[""]["participant"].isin(self.finished)], tables[CHECKS]
        if table.empty:
            return
        self.measures.append(participant_measures(self.design, self.people, table, checks))
        if self.too_large:
            return
        for source, sets in answer_rdms(self.design.name, table, self.behavior).items():
            for set_name, rdms in sets.items():
                self.parts[source, set_name].append(rdms)
        if self.behavior.kind == "rating":
            self.ratings.append(table.loc[table["included"], ["set", "stimulus", "question", "answer"]])

    def flags(self) -> dict[str, list[str]]:
        if not self.measures:
            return {}
        return flag(pd.concat(self.measures).assign(agreement=group_agreement(map(stack, self.parts.values()))))

    def rdms(self) -> dict[str, dict[str, RDMs]]:
        """Return the included participants' RDMs of each source and set."""
        sources: dict[str, dict[str, RDMs]] = {source: {} for source, _ in self.parts}
        for source, set_name in sorted(self.parts, key=lambda key: natural_order(key[1])):
            rdms = stack(self.parts[source, set_name])
            if included := sorted(self.included.intersection(rdms.labels)):
                sources[source][set_name] = rdms.pick(*included)
        return sources

    def reliability(self) -> list[Reliability]:
        questions = pd.concat(self.ratings).groupby(["question", "set"]) if self.ratings else ()
        agreement = {
            (f"{self.design.name}_{question}", name): pair_agreement(rows) for (question, name), rows in questions
        }
        found = []
        for source, sets in self.rdms().items():
            for name, rdms in sets.items():
                ceiling = noise_ceiling(rdms, self.design.seed)
                target = self.design.task.target_reliability
                needed = len(rdms) if ceiling.alpha >= target else forecast_participants(rdms, ceiling.alpha, target)
                more = None if needed is None else max(0, needed - len(rdms))
                found.append(
                    Reliability(
                        source,
                        name,
                        len(rdms),
                        ceiling.alpha,
                        ceiling.reliability,
                        agreement.get((source, name)),
                        more,
                    )
                )
        return found


def review_design(study: ServerStudy, design_id: int, pool: str) -> Findings:
    site, selection = Site(study), Selection(pool)
    with site.database.read() as session:
        design = site.design(session.get_one(DesignRow, design_id))
        people = [person for person in people_of(session, design, pool) if person.status in FINISHED]
        review = Review(design, people, selection)
        for tables in answer_tables(session, design, people, selection):
            review.add(tables)
    return Findings(review.flags(), review.reliability(), review.too_large)

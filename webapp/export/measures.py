"""What the flags need to know of each participant, from their answers and the server's own records."""

from collections.abc import Sequence

import pandas as pd

from analysis.behavior.automation import clocked_trials, script_signs
from analysis.behavior.conditions import by_condition
from analysis.behavior.quality import answer_measures
from webapp.storage.models import Participant
from webapp.study.designs import Design


def participant_measures(
    design: Design, people: Sequence[Participant], table: pd.DataFrame, checks: pd.DataFrame
) -> pd.DataFrame:
    """Return the measures that `analysis.behavior.quality.flag` takes, apart from agreement.

    Parameters
    ----------
    design : Design
    people : sequence of Participant
        Everyone who is in the tables, and maybe others, all from one pool.
    table, checks : DataFrame
        The main trials of whole participants, and their practice and checks. `saved_at` is in seconds since 1970.

    Returns
    -------
    DataFrame
        A row for each participant in `table`.
    """
    kind = str(design.task.behavior("").kind)
    failed = checks.loc[checks["passed"].eq(False), "participant"].value_counts()
    # Simulated workers stand in for people, and claim a person's times without waiting them out.
    if people[0].pool == "simulated":
        return _within_conditions(table, kind).assign(checks_failed=failed)

    started_at = pd.Series({person.pseudonym: person.started_at for person in people})
    trials = clocked_trials(pd.concat([table, checks]) if len(checks) else table, started_at)
    clocked = table.join(trials["clocked_ms"], on=["participant", "trial"])
    measures = _within_conditions(clocked.assign(rt_ms=clocked["clocked_ms"]), kind)
    main_trials = trials[trials.index.isin(pd.MultiIndex.from_frame(table[["participant", "trial"]]))]
    signs = script_signs(main_trials, clip_ms=_shortest_wait_ms(design))
    return measures.assign(checks_failed=failed, script_signs=signs.sum(axis=1))


def _within_conditions(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Average each condition's measures, since another answer in another condition is no inconsistency."""
    measures = [answer_measures(rows, kind) for rows in by_condition(table).values()]
    return pd.concat(measures).groupby(level=0).mean()


def _shortest_wait_ms(design: Design) -> float:
    """Return the least time for which any trial keeps a worker from answering, as a clip plays."""
    if not design.task.PLAYS_EVERY_TRIAL:
        return 0
    waits = []
    for shown in map(design.under, design.task.condition_names):
        clip_ms = 1000 * min(medium["seconds"] for medium in shown.media.values())
        waits.append(min(clip_ms, shown.task.exposure_ms or clip_ms))
    return min(waits)

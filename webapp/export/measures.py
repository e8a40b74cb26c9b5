"""What the flags need to know of each participant, from their answers and the server's own records."""

from collections.abc import Sequence

import pandas as pd

from analysis.behavior.automation import clocked_trials, script_signs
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
        return answer_measures(table, kind).assign(checks_failed=failed)

    started_at = pd.Series({person.pseudonym: person.started_at for person in people})
    trials = clocked_trials(pd.concat([table, checks]) if len(checks) else table, started_at)
    clocked = table.join(trials["clocked_ms"], on=["participant", "trial"])
    measures = answer_measures(clocked.assign(rt_ms=clocked["clocked_ms"]), kind)
    clip_seconds = 0.0
    if design.task.PLAYS_EVERY_TRIAL:
        clip_seconds = min(medium["seconds"] for medium in design.media.values())
    main_trials = trials[trials.index.isin(pd.MultiIndex.from_frame(table[["participant", "trial"]]))]
    signs = script_signs(main_trials, clip_ms=1000 * clip_seconds)
    return measures.assign(checks_failed=failed, script_signs=signs.sum(axis=1))

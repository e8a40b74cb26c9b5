"""Signs of careless or scripted work. A flag asks a researcher to look; it never excludes or rejects anyone."""

from collections.abc import Iterable

import pandas as pd

from analysis.behavior.allies import agreement_with_allies
from analysis.behavior.kinds import ANSWER_KINDS, answer_kind
from analysis.rdm import RDMs
from analysis.stats.ceilings import agreement_with_others

_FLAGS_OF_KINDS = {flag.name: flag for kind in ANSWER_KINDS.values() for flag in kind.flags}
FLAGS = {
    "speeder": "Under 0.35 s per answer once the clips had played, or under a third of the group's median. "
    "The server's clock bounds the times.",
    **{name: flag.meaning for name, flag in _FLAGS_OF_KINDS.items()},
    "disagrees": "Their RDM agrees with the others' under a third as well as the median worker's does, "
    "and no minority shares their view.",
    "failed_checks": "Failed an attention check or a catch pair.",
    "automated": "Times that the server's clock rules out, clicks made by a script, a pointer that always jumps, "
    "or a browser that a program drives.",
}
MIN_GROUP_SIZE = 5  # a smaller group is no yardstick
MIN_SECONDS_PER_ANSWER = 0.35
MIN_USUAL_AGREEMENT = 0.15  # where the group itself hardly agrees, low agreement says nothing about one person


def answer_measures(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return what each participant's answers say about them, without comparing them with anyone's.

    Parameters
    ----------
    table : DataFrame of shape (n_answers, n_columns)
        A task's exported rows, with `participant`, `trial`, `rt_ms` and `locked_ms`.
    kind : str
        The kind of answer.

    Returns
    -------
    DataFrame of shape (n_participants, n_measures)
        Indexed by participant, with `seconds_per_answer` and the measures of that kind.
    """
    trials = table.groupby(["participant", "trial"])
    thinking = (trials["rt_ms"].first() - trials["locked_ms"].first()) / 1000 / trials.size()
    measures = pd.DataFrame({"seconds_per_answer": thinking.groupby("participant").median()})
    return measures.assign(**answer_kind(kind).measures(table))


def group_agreement(sets: Iterable[RDMs]) -> pd.Series:
    """Return how well each participant agrees with the others, or with a minority that shares their view.

    Parameters
    ----------
    sets : iterable of RDMs
        Each has an RDM for every participant of one set and question. Sets with too few people are left out.

    Returns
    -------
    Series
        Each participant's correlation, as the mean over their sets.
    """
    parts = [
        pd.Series(agreement_with_allies(rdms, agreement_with_others(rdms)), rdms.labels)
        for rdms in sets
        if len(rdms) >= MIN_GROUP_SIZE
    ]
    return pd.concat(parts).groupby(level=0).mean() if parts else pd.Series(dtype=float)


def flag(measures: pd.DataFrame) -> dict[str, list[str]]:
    """Return the flags of everyone who has any.

    Parameters
    ----------
    measures : DataFrame
        Indexed by participant, with the columns of `answer_measures`, `agreement` from `group_agreement`, and the
        counts `checks_failed` and `script_signs`. A column that is missing raises no flag.

    Returns
    -------
    dict of str to list of str
        Keys of `FLAGS`, for each participant.
    """
    common = ["seconds_per_answer", "agreement", "checks_failed", "script_signs"]
    of_kinds = {flag.measure for flag in _FLAGS_OF_KINDS.values()}
    measures = measures.reindex(columns=[*common, *of_kinds])
    seconds = measures["seconds_per_answer"]
    agreement = measures["agreement"]
    usual_seconds = seconds.median() if len(measures) >= MIN_GROUP_SIZE else 0
    usual_agreement = agreement.median() if agreement.notna().any() else 0
    raised = pd.DataFrame(
        {
            "speeder": seconds < max(MIN_SECONDS_PER_ANSWER, usual_seconds / 3),
            **{name: flag.is_raised(measures[flag.measure]) for name, flag in _FLAGS_OF_KINDS.items()},
            "disagrees": (agreement < usual_agreement / 3) & (usual_agreement > MIN_USUAL_AGREEMENT),
            "failed_checks": measures["checks_failed"] > 0,
            "automated": measures["script_signs"] > 0,
        }
    )
    rows = zip(raised.index, raised.to_numpy(), strict=True)
    return {participant: raised.columns[row].tolist() for participant, row in rows if row.any()}

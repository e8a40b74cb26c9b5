"""Signs of careless or scripted work. A flag asks a researcher to look; it never excludes or rejects anyone."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.behavior.allies import agreement_with_allies
from analysis.rdm import RDMs
from analysis.stats.ceilings import agreement_with_others
from analysis.stats.correlation import correlate_rows

FLAGS = {
    "speeder": "Under 0.35 s per answer once the clips had played, or under a third of the group's median. "
    "The server's clock bounds the times.",
    "piled": "Half of the distances in their arrangements are under a tenth of the circle's diameter.",
    "constant": "The same answer in over 90% of ten or more trials.",
    "inconsistent": "The two showings of ten or more pairs correlate under 0.3.",
    "disagrees": "Their RDM agrees with the others' under a third as well as the median worker's does, "
    "and no minority shares their view.",
    "failed_checks": "Failed an attention check or a catch pair.",
    "automated": "Times that the server's clock rules out, clicks made by a script, a pointer that always jumps, "
    "or a browser that a program drives.",
}
FEWEST_TRIALS = 10
FEWEST_FOR_GROUP = 5


def own_measures(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return what each participant's exported rows say about them alone, indexed by participant."""
    trials = table.groupby(["participant", "trial"])
    thinking = (trials["rt_ms"].first() - trials["locked_ms"].first()) / 1000 / trials.size()
    measures = pd.DataFrame({"seconds_per_answer": thinking.groupby("participant").median()})
    if kind == "arrangement":
        measures["spread"] = pd.Series({name: _median_distance(rows) for name, rows in table.groupby("participant")})
    elif kind == "pairwise":
        measures["sameness"] = _sameness(trials["rating"].first())
        measures["consistency"] = _consistency(table)
    else:
        measures["sameness"] = _sameness(trials["answer"].agg("\n".join))
    return measures


def _median_distance(rows: pd.DataFrame) -> float:
    """In diameters, over all of one person's trials, so that a round of 3 faces counts for less than one of 60."""
    distances = [pdist(trial.to_numpy(float)) for _, trial in rows.groupby("trial")[["x", "y"]]]
    return float(np.median(np.concatenate(distances)) / 2)


def _sameness(answers: pd.Series) -> pd.Series:
    counts = answers.groupby("participant").value_counts().groupby("participant")
    return (counts.max() / counts.sum()).where(counts.sum() >= FEWEST_TRIALS)


def _consistency(table: pd.DataFrame) -> pd.Series:
    left, right = pd.factorize(pd.concat([table["left"], table["right"]]))[0].reshape(2, -1)
    showings = table["rating"].groupby([table["participant"], np.minimum(left, right), np.maximum(left, right)])
    both = showings.agg(["first", "last", "size"]).query("size > 1")
    return pd.Series(
        {
            participant: float(correlate_rows(pairs["first"].to_numpy(float), pairs["last"].to_numpy(float)))
            for participant, pairs in both.groupby(level=0)
            if len(pairs) >= FEWEST_TRIALS
        },
        dtype=float,
    )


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
        pd.Series(agreement_with_allies(rdms, agreement_with_others(rdms.values)), rdms.labels)
        for rdms in sets
        if len(rdms) >= FEWEST_FOR_GROUP
    ]
    return pd.concat(parts).groupby(level=0).mean() if parts else pd.Series(dtype=float)


def flag(measures: pd.DataFrame) -> dict[str, list[str]]:
    """Return the flags of everyone who has any.

    Parameters
    ----------
    measures : DataFrame
        Indexed by participant, with the columns of `own_measures`, `agreement` from `group_agreement`, and the counts
        `checks_failed` and `script_signs`. A column that is missing raises no flag.

    Returns
    -------
    dict of str to list of str
        Keys of `FLAGS`, for each participant.
    """
    names = ["seconds_per_answer", "spread", "sameness", "consistency", "agreement", "checks_failed", "script_signs"]
    measures = measures.reindex(columns=names)
    seconds = measures["seconds_per_answer"]
    agreement = measures["agreement"]
    usual_seconds = seconds.median() if len(measures) >= FEWEST_FOR_GROUP else 0
    usual_agreement = agreement.median() if agreement.notna().any() else 0
    raised = pd.DataFrame(
        {
            "speeder": seconds < max(0.35, usual_seconds / 3),
            "piled": measures["spread"] < 0.1,
            "constant": measures["sameness"] > 0.9,
            "inconsistent": measures["consistency"] < 0.3,
            # Where the group itself hardly agrees, low agreement says nothing about one person.
            "disagrees": (agreement < usual_agreement / 3) & (usual_agreement > 0.15),
            "failed_checks": measures["checks_failed"] > 0,
            "automated": measures["script_signs"] > 0,
        }
    )
    rows = zip(raised.index, raised.to_numpy(), strict=True)
    return {participant: raised.columns[row].tolist() for participant, row in rows if row.any()}

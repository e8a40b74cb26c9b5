"""Signs of careless work. A flag asks a researcher to look; it never excludes or rejects anyone."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from analysis.rdm import RDMs
from analysis.stats.ceilings import agreement_with_others
from analysis.stats.correlation import correlate_rows

FLAGS = {
    "speeder": "Under 0.35 s per answer once the clips had played, or under a third of the group's median.",
    "piled": "Half of the distances in their arrangements are under a tenth of the circle's diameter.",
    "constant": "The same answer in over 90% of ten or more trials.",
    "inconsistent": "The two showings of ten or more pairs correlate under 0.3.",
    "disagrees": "Their RDM agrees with the others' under a third as well as the median worker's does.",
    "failed_checks": "Failed an attention check or a catch pair.",
}
FEWEST_TRIALS = 10
FEWEST_FOR_GROUP = 5


def own_measures(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return what each participant's exported rows say about them alone, indexed by participant."""
    trials = table.groupby(["participant", "trial"])
    thinking = (trials["rt_ms"].first() - trials["locked_ms"].first()) / 1000 / trials.size()
    measures = pd.DataFrame({"seconds_per_answer": thinking.groupby("participant").median()})
    if kind == "arrangement":
        spreads = {key: _median_distance(rows) for key, rows in trials[["x", "y"]]}
        measures["spread"] = pd.Series(spreads).groupby(level=0).median()
    elif kind == "pairwise":
        measures["sameness"] = _sameness(trials["rating"].first())
        measures["consistency"] = _consistency(table)
    else:
        measures["sameness"] = _sameness(trials["answer"].agg("\n".join))
    return measures


def _median_distance(trial: pd.DataFrame) -> float:
    x, y = trial["x"].to_numpy(), trial["y"].to_numpy()
    first, second = np.triu_indices(len(x), 1)
    return float(np.median(np.hypot(x[first] - x[second], y[first] - y[second])) / 2)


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
    """Return each participant's mean correlation with the others, over sets with enough people to tell."""
    parts = [
        pd.Series(agreement_with_others(rdms.values), rdms.labels) for rdms in sets if len(rdms) >= FEWEST_FOR_GROUP
    ]
    return pd.concat(parts).groupby(level=0).mean() if parts else pd.Series(dtype=float)


def flag(measures: pd.DataFrame) -> dict[str, list[str]]:
    """Return the flags of everyone who has any, from `own_measures`, `agreement` and `checks_failed`."""
    names = ["seconds_per_answer", "spread", "sameness", "consistency", "agreement", "checks_failed"]
    seconds, spread, sameness, consistency, agreement, failed = (
        measures.reindex(columns=names)[name] for name in names
    )
    usual_seconds = seconds.median() if len(measures) >= FEWEST_FOR_GROUP else 0
    usual_agreement = agreement.median() if agreement.notna().any() else 0
    raised = pd.DataFrame(
        {
            "speeder": seconds < max(0.35, usual_seconds / 3),
            "piled": spread < 0.1,
            "constant": sameness > 0.9,
            "inconsistent": consistency < 0.3,
            # Where the group itself hardly agrees, low agreement says nothing about one person.
            "disagrees": (agreement < usual_agreement / 3) & (usual_agreement > 0.15),
            "failed_checks": failed > 0,
        }
    )
    rows = zip(raised.index, raised.to_numpy(), strict=True)
    return {participant: raised.columns[row].tolist() for participant, row in rows if row.any()}

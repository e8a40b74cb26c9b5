"""RDMs and agreement from the answers to one question about each stimulus."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from analysis.behavior.one_part import require_one
from analysis.io.tables import MISSING, to_numbers
from analysis.rdm import RDMs, ScaleRDMs, mean_of_present


def questions_of(table: pd.DataFrame, choices: Collection[str] = ()) -> Iterator[tuple[str, pd.DataFrame, bool]]:
    """Yield each question, its answers, and whether it is a scale: one with only numbers that is not in `choices`."""
    for question, rows in table.dropna(subset="answer").groupby("question", sort=False):
        cells = rows["answer"].astype(str)
        numbers = to_numbers(cells)
        is_scale = question not in choices and bool((numbers.notna() | cells.str.lower().isin(MISSING)).all())
        rows = rows.assign(answer=numbers)[numbers.notna()] if is_scale else rows.assign(answer=cells)[cells != ""]
        if len(rows):
            yield str(question), rows, is_scale


def rating_rdms(table: pd.DataFrame, is_scale: bool) -> RDMs:
    """Return an RDM for each participant, from `participant, stimulus, answer` of one set and question.

    A pair is 0 or 1 for the same or another choice, and the absolute difference on a scale. Someone who
    answered twice counts with their mean on a scale, and with the share of differing choices otherwise.
    """
    require_one(table, "question")
    shown, stimuli = pd.factorize(table["stimulus"], sort=True)
    person, participants = pd.factorize(table["participant"], sort=True)
    if is_scale:
        answers = table["answer"].to_numpy(float)[:, None]
    else:
        choice, options = pd.factorize(table["answer"])
        answers = np.eye(len(options))[choice]
    sums = np.zeros((len(participants), len(stimuli), answers.shape[1]))
    counts = np.zeros((len(participants), len(stimuli), 1))
    np.add.at(sums, (person, shown), answers)
    np.add.at(counts, (person, shown), 1)
    means = sums / np.where(counts, counts, np.nan)

    if is_scale:
        return ScaleRDMs(means[:, :, 0], stimuli, participants)
    first, second = np.triu_indices(len(stimuli), 1)
    return RDMs([1 - (shares @ shares.T)[first, second] for shares in means], stimuli, participants)


def pair_agreement(table: pd.DataFrame) -> float:
    """Return the share of pairs of raters who gave a stimulus the same answer, averaged over stimuli."""
    votes = pd.crosstab(table["stimulus"], table["answer"]).to_numpy()
    raters = votes.sum(axis=1)
    return float(
        mean_of_present((votes * (votes - 1)).sum(axis=1) / np.where(raters > 1, raters * (raters - 1), np.nan))
    )

"""Signs that a script gave the answers, from the server's clock and from what the worker's page noticed."""

import numpy as np
import pandas as pd

SIGNS = ["driven", "real_events", "synthetic_events", "mouse_presses", "mouse_jumps"]
MIN_TRIAL_MS = 100  # no hand answers and goes on in less
MIN_PRESSES = 10
MIN_JUMPING_SHARE = 0.9


def clocked_trials(rows: pd.DataFrame, started_at: pd.Series) -> pd.DataFrame:
    """Cut the browser's time for each trial to what the server's clock leaves room for.

    A worker cannot have spent longer on their first k trials than passed between taking a place and the k-th save.
    An answer that waited out an outage only arrives later, so its time is never cut.

    Parameters
    ----------
    rows : DataFrame
        All trials of whole participants, with practice and checks, in any number of rows each. It has the columns
        `participant`, `trial`, `rt_ms`, `saved_at` (seconds since 1970) and `SIGNS`.
    started_at : Series
        When each participant took their place, in seconds since 1970.

    Returns
    -------
    DataFrame
        One row for each trial, indexed by participant and trial, with `rt_ms`, `clocked_ms` and `SIGNS`.
    """
    trials = rows.drop_duplicates(["participant", "trial"]).set_index(["participant", "trial"]).sort_index()
    trials = trials[["rt_ms", "saved_at", *SIGNS]].astype(float)
    people = trials.index.get_level_values("participant")
    passed_ms = 1000 * (trials["saved_at"] - started_at.loc[people].to_numpy())
    claimed_ms = trials["rt_ms"].groupby(people).cumsum()
    # Time that was claimed too early stays cut, so waiting before the last trial makes up for nothing.
    excess_ms = (claimed_ms - passed_ms).clip(lower=0).groupby(people).cummax()
    cut_ms = excess_ms - excess_ms.groupby(people).shift(fill_value=0)
    return trials.drop(columns="saved_at").assign(clocked_ms=trials["rt_ms"] - cut_ms)


def script_signs(trials: pd.DataFrame, *, clip_ms: float = 0) -> pd.DataFrame:
    """Say which signs of a script each participant shows. Any one of them raises the flag `automated`.

    Parameters
    ----------
    trials : DataFrame
        From `clocked_trials`. Signs that were not recorded are NaN, and count for nothing.
    clip_ms : float, default 0
        For how long every trial stays locked at least, while its clips play.

    Returns
    -------
    DataFrame of bool
        Indexed by participant, with `impossible_times`, `synthetic_input`, `jumping_pointer` and `driven_browser`.
    """
    # Halves leave room for clocks that disagree, and for someone who worked on two devices at once.
    least_ms = np.maximum(trials["rt_ms"] / 2, max(MIN_TRIAL_MS, clip_ms / 2))
    each_trial = pd.DataFrame(
        {
            "impossible_times": trials["clocked_ms"] < least_ms,
            # The page itself clicks an option when its key is pressed, so one real press clears a trial.
            "synthetic_input": (trials["synthetic_events"] > 0) & (trials["real_events"] == 0),
        }
    )
    totals = trials[["driven", "mouse_presses", "mouse_jumps"]].groupby("participant").sum()
    signs = each_trial.groupby("participant").mean() > 0.5
    always_jumps = totals["mouse_jumps"] >= MIN_JUMPING_SHARE * totals["mouse_presses"]
    signs["jumping_pointer"] = always_jumps & (totals["mouse_presses"] >= MIN_PRESSES)
    signs["driven_browser"] = totals["driven"] > 0
    return signs

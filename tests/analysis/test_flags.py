import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from analysis.behavior.quality import answer_measures, flag, group_agreement
from analysis.rdm import RDMs
from benchmarks.minorities import Case, disagreeing_shares


@pytest.mark.parametrize(
    "case",
    [
        Case("arrangement", 40, 30, 4, 6),
        Case("arrangement", 20, 10, 2, 3),
        Case("pairwise", 40, 30, 4, 6, share_seen=0.3),
        Case("rating", 40, 30, 4, 6),
    ],
    ids=str,
)
def test_a_careful_minority_does_not_disagree_and_the_careless_still_do(case):
    shares = disagreeing_shares(case, 30)
    assert shares["majority"] < 0.01 and shares["minority"] < 0.05 and shares["careless"] > 0.9


def test_workers_who_read_the_scale_backwards_are_no_minority():
    rng = np.random.default_rng(0)
    values = pdist(rng.normal(size=(15, 2))) + rng.normal(0, 0.3, (12, 105))
    values[:2] = 10 - values[:2]
    flags = flag(group_agreement([RDMs(values, range(15), range(12))]).to_frame("agreement"))
    assert flags == {"0": ["disagrees"], "1": ["disagrees"]}


def test_a_few_small_tight_rounds_do_not_make_a_wide_arrangement_piled():
    rng = np.random.default_rng(0)
    rounds = [rng.uniform(-0.7, 0.7, (40, 2)), *rng.uniform(-0.02, 0.02, (5, 3, 2))]
    table = pd.concat(pd.DataFrame(points, columns=["x", "y"]).assign(trial=n) for n, points in enumerate(rounds))
    assert flag(answer_measures(table.assign(participant="p", rt_ms=60_000, locked_ms=0), "arrangement")) == {}

"""A quick part of the calibration benchmark: `analyze`, with its defaults, on null studies and on planted effects."""

import pytest
from scipy.stats import binom

from benchmarks.calibration import SCENARIOS
from benchmarks.claims.trial import rates

# Enough null studies to show each of the faults that the scenario was written for.
STUDIES = {
    **{"layers": 12, "paired": 12, "one": 20, "regions": 8, "sampled": 10, "scales": 6, "real": 12, "partial": 25},
    **{"ceiling": 20, "own-order": 6, "repeats": 5, "one-subject": 6, "maps": 10, "large-maps": 12},
    **{"differences": 20, "reweighting": 5},
}


def most_by_chance(n_studies):
    return binom.ppf(0.99, n_studies, 0.05) / n_studies


@pytest.mark.parametrize(("name", "n_studies"), STUDIES.items())
def test_false_claims_are_as_rare_as_their_level_and_a_planted_effect_is_claimed(name, n_studies, request):
    if name == "real":
        request.getfixturevalue("shared")
    for claim, rate in rates(SCENARIOS[name], False, n_studies).items():
        assert abs(rate) <= (0.07 if "mean" in claim else most_by_chance(n_studies)), claim
    first_claim, *_ = rates(SCENARIOS[name], True, 2).values()
    assert first_claim == 1


def test_the_rule_keeps_the_power_of_a_t_test_over_subjects():
    claimed, by_t_test = rates(SCENARIOS["weak"], True, 50).values()
    assert 0.8 <= by_t_test < 1 and claimed >= 0.8


@pytest.mark.parametrize("name", ["interval-15-5", "interval-40-12", "interval-92-2"])
def test_intervals_cover_the_planted_truth(name):
    for claim, coverage in rates(SCENARIOS[name], False, 30).items():
        assert 1 - coverage <= most_by_chance(30), claim

"""A study's network takes a distance, which costs no second run."""

import numpy as np
import pytest

from analysis import UserError, load_study
from analysis.pipeline.networks import check_networks
from tests.helpers import edit
from tests.networks.test_runs import sources_of


def test_another_distance_uses_the_activations_that_are_kept(study, arcface_folder, decoded):
    [first] = sources_of(study)
    twin = f'[networks.twin]\nmodel = "{arcface_folder}"\nalign = false\nkeep_activations = false\n'
    edit(study, "[networks.net]", f'{twin}distance = "euclidean"\n[networks.net]')
    euclidean, correlation = sources_of(study)
    assert set(decoded.values()) == {1} and list(study.glob("cache/networks/*/*.f32"))
    assert (euclidean.details["distance"], correlation.details["distance"]) == ("euclidean", "correlation")
    gram = first.grams["fc1"]
    squares = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    assert euclidean.sets["all"].pick("fc1").square() ** 2 == pytest.approx(squares)
    np.testing.assert_array_equal(correlation.sets["all"].values, first.sets["all"].values)

    edit(study, "euclidean", "procrustes")
    with pytest.raises(UserError, match=r"networks\.twin: the distance 'procrustes' is for tables"):
        check_networks(load_study(study))

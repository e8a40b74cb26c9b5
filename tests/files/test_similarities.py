"""Similarities are refused wherever they can be told, and true dissimilarities are not."""

import json

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from hypothesis import given
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata, zscore

from analysis import RDMs, UserError, from_rsatoolbox, read_rdms, rsa, write_rdms
from tests.analysis.helpers import seeds

IDS = [f"s{number}" for number in range(20)]
FEATURES = np.random.default_rng(0).normal(size=(20, 5))
CORRELATIONS = np.corrcoef(FEATURES)
DISTANCES = squareform(pdist(FEATURES))


def condensed(square):
    return squareform(square, checks=False)


def with_diagonal(square, value):
    return np.where(np.eye(len(square), dtype=bool), value, square)


def save(square, path, form):
    """Return the file, in the form that is named by its extension and maybe a variant."""
    ids = [f"s{number}" for number in range(len(square))]
    file = path / f"rdm.{form.split()[0]}"
    values = condensed(square) if "condensed" in form else square
    if file.suffix == ".npz":
        np.savez(file, rdms=values[None], stimuli=ids, labels=["a"])
    elif file.suffix == ".mat":
        savemat(file, {"r": {"RDM": values, "name": "a"} if "struct" in form else values, "stimuli": ids})
    elif file.suffix == ".json":
        file.write_text(json.dumps({"rdm": condensed(square).tolist(), "stimuli": [{"name": name} for name in ids]}))
    elif file.suffix == ".h5":
        rsatoolbox.rdm.RDMs(condensed(square)[None], pattern_descriptors={"stimulus": ids}).save(str(file))
    else:
        kept = np.tri(len(square), k=-1, dtype=bool) | ("triangle" not in form)
        pd.DataFrame(square, ids, ids).where(kept).to_csv(file)
    return file


def is_refused(square):
    try:
        RDMs(square, range(len(square)), ["a"])
    except UserError as error:
        assert "these are similarities" in str(error)
        return True
    return False


def crossnobis(rng, n_stimuli, n_runs, signal):
    patterns = signal * rng.normal(size=(n_stimuli, 50)) + rng.normal(size=(n_runs, n_stimuli, 50))
    total = patterns.sum(axis=0)
    gram = (total @ total.T - np.einsum("rav,rbv->ab", patterns, patterns)) / (50 * n_runs * (n_runs - 1))
    return with_diagonal(gram.diagonal()[:, None] + gram.diagonal() - gram - gram.T, 0)


FORMS = ["npz", "npz condensed", "mat", "mat struct", "mat condensed", "json", "h5", "csv", "csv triangle"]


@pytest.mark.parametrize("form", FORMS)
def test_correlations_are_refused_in_every_format_until_they_are_declared(tmp_path, form):
    file = save(CORRELATIONS, tmp_path, form)
    with pytest.raises(UserError, match=r"rdm\.\w+: .*these are similarities.*`similarities`"):
        read_rdms(file)
    assert read_rdms(file, similarities=True).over(IDS).values[0] == pytest.approx(pdist(FEATURES, "correlation"))
    assert read_rdms(file, similarities=False).over(IDS).values[0] == pytest.approx(condensed(CORRELATIONS))


@pytest.mark.parametrize("form", ["npz", "csv"])
@pytest.mark.parametrize(
    "square",
    [
        with_diagonal(CORRELATIONS, np.nan),
        with_diagonal(CORRELATIONS, 0),
        with_diagonal(np.corrcoef(np.random.default_rng(1).normal(size=(8, 100))), np.nan),
        with_diagonal(np.corrcoef(FEATURES[:8]).round(2), 0),
        with_diagonal(0.9 + CORRELATIONS / 10, 0),
        with_diagonal(np.arctanh(with_diagonal(CORRELATIONS, 0)), np.inf),
        FEATURES @ FEATURES.T,
        -DISTANCES,
        with_diagonal((1 + 6 * np.exp(-DISTANCES / 2)).round(), np.nan),
        np.equal.outer(*[np.arange(20) % 3] * 2) * 1.0,
    ],
    ids=["empty", "zero", "weak", "rounded", "high", "fisher", "covariance", "negated", "ratings", "same category"],
)
def test_similarities_of_other_kinds_are_refused(tmp_path, square, form):
    with pytest.raises(UserError, match="these are similarities"):
        read_rdms(save(square, tmp_path, form))


def test_similarities_in_python_are_refused_until_they_are_declared():
    with pytest.raises(UserError, match="diagonal of matrix 2 holds the largest"):
        RDMs([DISTANCES, CORRELATIONS], IDS, ["a", "b"])
    theirs = rsatoolbox.rdm.RDMs(condensed(CORRELATIONS)[None])
    with pytest.raises(UserError, match="these are similarities"):
        from_rsatoolbox(theirs, IDS)
    truth = RDMs(pdist(FEATURES, "correlation"), IDS, ["truth"])
    for rdms in (RDMs(CORRELATIONS, IDS, ["a"], similarities=True), from_rsatoolbox(theirs, IDS, similarities=True)):
        assert rsa(rdms, truth, permutations=0, bootstraps=0)["r"].item() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["behavior", "networks", "brain"])
def test_a_key_of_the_study_file_says_that_a_file_holds_similarities(tmp_path, inputs_of, kind):
    save(CORRELATIONS, tmp_path, "mat")
    with pytest.raises(UserError, match="these are similarities"):
        inputs_of(f'[{kind}.a]\nrdms = "rdm.mat"')
    inputs = inputs_of(f'[{kind}.a]\nrdms = "rdm.mat"\nsimilarities = true')
    assert inputs.sources[0].sets["all"].values[0] == pytest.approx(pdist(FEATURES, "correlation"))
    assert "were reversed" in inputs.notes[0]


def test_a_folder_of_similarities_is_reversed_on_one_scale(tmp_path):
    for name, highest in [("a", 7), ("b", 5)]:
        pd.DataFrame(squareform([1, 2, highest]), IDS[:3], IDS[:3]).to_csv(tmp_path / f"{name}.csv")
    assert read_rdms(tmp_path, similarities=True).values.tolist() == [[6, 5, 0], [6, 5, 2]]


@given(seeds)
def test_true_dissimilarities_are_never_refused(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rng.integers(2, 40), rng.choice([3, 5, 20, 500])))
    distances = pdist(features, rng.choice(["euclidean", "sqeuclidean", "correlation", "cityblock"]))
    labels = rng.integers(0, 3, len(features))
    forms = [distances, distances * 1e-26, distances / distances.max(), rankdata(distances)]
    for values in [*forms, pdist(labels[:, None], "hamming")]:
        assert not is_refused(squareform(values))
        assert not is_refused(with_diagonal(squareform(values), np.nan))
    if len(features) > 2:
        assert not is_refused(squareform(zscore(distances)))
        assert not is_refused(zscore(squareform(distances), axis=None))


def test_patterns_that_lost_their_runs_mean_are_not_refused():
    patterns = np.random.default_rng(0).normal(size=(4, 5, 5000))
    patterns -= patterns.mean(axis=1, keepdims=True)  # so the stimuli of one run are the least alike
    assert not is_refused(squareform(pdist(patterns.reshape(20, -1), "correlation")))


@pytest.mark.parametrize("n_stimuli", [5, 8, 12, 30])
def test_how_often_crossnobis_is_refused_and_correlations_are_caught(n_stimuli):
    rng = np.random.default_rng(n_stimuli)
    for n_runs, signal in [(2, 0), (8, 0), (8, 0.2)]:
        assert np.mean([is_refused(crossnobis(rng, n_stimuli, n_runs, signal)) for _ in range(200)]) <= 0.02
    if n_stimuli > 5:
        squares = [with_diagonal(np.corrcoef(rng.normal(size=(n_stimuli, 5))), 0) for _ in range(100)]
        assert np.mean([is_refused(square) for square in squares]) >= 0.85


def test_real_rdms_open_and_their_reversals_do_not(shared, tmp_path):
    files = sorted(shared.glob("*/*.npz"))
    assert len(files) >= 6
    for file in files:
        rdms = read_rdms(file)
        if len(rdms.stimuli) > 10:
            write_rdms(RDMs(rdms.values.max() - rdms.values, rdms.stimuli, rdms.labels), tmp_path / "reversed.npz")
            with pytest.raises(UserError, match="these are similarities"):
                read_rdms(tmp_path / "reversed.npz")

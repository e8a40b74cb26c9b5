"""What the models leave, and the stimuli on which two of them disagree."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

from analysis import RDMs, UserError, analyze, write_rdms
from analysis.report.plots.misfits import pair_sheet
from analysis.stats.disagreement import disagreeing_groups
from analysis.stats.misfit import misfit_pairs
from benchmarks.claims.motion_studies import SCENARIOS
from benchmarks.claims.trial import rates
from benchmarks.disagreement import like_models, workers_needed
from tests.helpers import read_csv, run


def listed(table):
    return {(int(first), int(second)) for first, second in zip(table["first"], table["second"], strict=True)}


@pytest.mark.parametrize("noisy", ["few raters", "divided raters"])
def test_planted_pairs_come_before_noisier_ones_with_larger_gaps(noisy):
    rng = np.random.default_rng(0)
    model = zscore(pdist(rng.normal(size=(30, 3))))
    pairs = np.array(list(combinations(range(30), 2)))
    planted, unsure = np.split(rng.permutation(len(model))[:105], [5])
    truth = np.tanh(model / 2) * 2 + rng.normal(0, 0.1, len(model))  # a bend in the scale is no disagreement
    truth[planted] += np.array([1, -1, 1, -1, 1]) * 1.3
    ratings = truth + rng.normal(0, 1, (40, len(model)))
    if noisy == "few raters":
        for pair in unsure:
            ratings[rng.permutation(40)[rng.integers(1, 3) :], pair] = np.nan
    else:
        ratings[:, unsure] += rng.normal(0, 5, (40, len(unsure)))
    people, layer = RDMs(ratings, range(30), range(40)), RDMs(model, range(30), ["model"])
    everything = misfit_pairs(people, layer, len(model))
    expected = set(map(tuple, pairs[planted].tolist()))
    assert listed(everything.iloc[:5]) == expected
    assert len(listed(everything.sort_values("gap", key=abs).iloc[-5:]) & expected) <= 2


def test_the_error_of_a_pair_is_that_of_its_mean_and_one_participant_has_none():
    rng = np.random.default_rng(0)
    model = pdist(rng.normal(size=(25, 3)))
    people = RDMs(model + rng.normal(size=300) + rng.normal(0, 2, (16, 300)), range(25), range(16))
    layer = RDMs(model, range(25), ["model"])
    table = misfit_pairs(people, layer, 300)
    assert table["se"].mean() == pytest.approx(2 / 4 / people.group_rdm().std(), rel=0.1)
    alone = misfit_pairs(people.pick("0"), layer, 5)
    assert alone["se"].isna().all() and alone["gap"].equals(alone["reliable_gap"])
    assert misfit_pairs(layer, layer, 5).empty


def test_the_unexplained_share_is_the_planted_one():
    nothing, half = (next(iter(rates(SCENARIOS["unexplained"], planted, 4).values())) for planted in (False, True))
    assert nothing < 0.06 and half == pytest.approx(0.5, abs=0.08)


def test_the_report_shows_the_faces_of_the_worst_pair(make_study):
    study = make_study('[behavior.task]\nrdms = "task.npz"\n[networks.net]\nrdms = "net.npz"', 16)
    rng = np.random.default_rng(0)
    ids = [f"secret{number:03}" for number in range(1, 17)]
    model = 5 + pdist(rng.normal(size=(16, 3)))
    truth = squareform(model)
    truth[2, 7] = truth[7, 2] = truth[2, 7] - 4
    write_rdms(RDMs(squareform(truth) + rng.normal(0, 0.3, (8, 120)), ids, range(8)), study / "task.npz")
    write_rdms(RDMs([rng.permutation(model), model], ids, ["wrong", "right"]), study / "net.npz")
    results = analyze(study, device="cpu", report=False)
    worst = results.tables["misfits"].iloc[:1]
    assert worst[["layer", "first", "second"]].to_numpy().tolist() == [["right", "secret003", "secret008"]]
    assert any("reliable variance in task is explained by no model" in sentence for sentence in results.sentences)
    files = results.study.stimulus_set.files
    files["secret008"].unlink()
    (axes,) = pair_sheet(worst, files).axes
    shown = axes.images[0].get_array()
    assert axes.get_title().endswith("more alike") and shown[:, :128].std() > 20 and shown[:, -128:].std() == 0


def lead(models, stimuli):
    first, second = (model.over(list(stimuli)).values[0] for model in models)
    return min(first.var(), second.var()) * (1 - np.corrcoef(first, second)[0, 1])


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_no_swap_improves_a_group_and_groups_share_no_stimulus(seed):
    models = like_models(np.random.default_rng(seed), 14, 0.8)
    groups = disagreeing_groups(*models, count=4, smallest=4, largest=5)
    assert groups["stimulus"].is_unique and groups["group"].value_counts().tolist() == [5, 5, 4]
    best = set(groups.loc[groups["group"] == 1, "stimulus"])
    swaps = [best - {out} | {new} for out in best for new in set(models[0].stimuli) - best]
    assert lead(models, best) >= max(lead(models, swap) for swap in swaps)


def test_a_stimulus_without_dissimilarities_is_passed_over_and_equal_models_are_refused():
    first, second = like_models(np.random.default_rng(0), 8, 0.5)
    first.values[0, :7] = np.nan
    assert set(disagreeing_groups(first, second, smallest=4)["stimulus"]) == set("1234567")
    with pytest.raises(UserError, match="same RDM"):
        disagreeing_groups(second, second, smallest=4)


def test_chosen_stimuli_need_at_most_half_the_workers():
    needed = workers_needed(100, 0.99, n_models=5)
    assert needed["chosen"] <= needed["random"] / 2 < np.inf


def test_the_command_runs_only_the_two_models_and_writes_groups_that_a_task_can_use(make_study):
    networks = {"pixels": "pixels", "gabor": "gabor", "unused": "missing.onnx"}
    study = make_study("".join(f'[networks.{name}]\nmodel = "{model}"\n' for name, model in networks.items()), 16)
    options = ["--count", 2, "--size", 5, 6]
    for wrong, message in {"gabr": "'gabor'", "gabor/best": "Name a layer", "gabor/fin": "'fine'"}.items():
        assert message in run("groups", study, "--disagree", "pixels", wrong, *options, succeeds=False)
    output = run("groups", study, "--disagree", "pixels", "gabor", *options)
    assert "pixels/pixels and gabor/fine have r" in output and "Group 2: 6 stimuli, 15 pairs" in output
    table = read_csv(study / "groups.csv")
    assert len(table) == 16 and table["group"].value_counts().tolist() == [6, 6]
    printed = output[output.index("[stimuli]") : output.index("Add ")]
    (study / "study.toml").write_text(printed.replace("[stimuli]", '[stimuli]\nfolder = "stimuli"'))
    run("check", study)

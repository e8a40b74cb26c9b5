"""The noise that neighbouring single-trial betas share must not pass for an effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from analysis import analyze
from analysis.report.sections.contents import all_sections
from benchmarks.claims.beta_studies import single_trials
from tests.brain.betas import correlation_rdms, run_brain

IDS = [f"face{number:02}" for number in range(12)]
BRAIN = 'patterns = "sub-{subject}.npy"\nstimuli = "rows.csv"\nsearchlights = false\n'


def fit(folder, design, *, planted=False, settings=""):
    text = single_trials(folder, np.random.default_rng(0), planted, design, settings)
    (folder / "study.toml").write_text(f"{text}\n[analysis]\npermutations = 199\nbootstraps = 0")
    return analyze(folder, report=False)


@pytest.mark.parametrize(
    ("design", "words"),
    [("onsets", "are of single trials"), ("repeats", "taken for single trials"), ("once", "taken for single trials")],
)
def test_shared_noise_is_no_finding_and_an_effect_still_is(tmp_path, design, words):
    assert fit(tmp_path, design, settings="order_correction = false").tables["rsa"]["significant"].all()
    results = fit(tmp_path, design)
    assert not results.tables["rsa"]["significant"].any()
    assert any(words in note for note in results.notes)
    assert results.tables["order"]["explained"].between(0.05, 0.9).all()
    assert fit(tmp_path, design, planted=True).tables["rsa"]["significant"].all()


def test_a_source_that_is_one_region_can_be_named_and_is_described(tmp_path):
    text = single_trials(tmp_path, np.random.default_rng(0), True, "onsets", 'distance = "crossnobis"')
    variance = '[variance.parts]\ntarget = "region"\npredictors = { net = ["net"] }'
    (tmp_path / "study.toml").write_text(f"{text}\n{variance}\n[analysis]\npermutations = 19\nbootstraps = 0")
    results = analyze(tmp_path, report=False)
    assert "order" not in results.tables
    methods = " ".join(sentence for section in all_sections(results) for sentence in section.methods)
    assert "came from the patterns of 10 subjects" in methods
    assert "finished RDMs" not in methods


def write_rows(folder, runs, **columns):
    for subject, rows in enumerate(runs):
        np.save(folder / f"sub-{subject}.npy", rows.reshape(-1, rows.shape[-1]))
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)


def test_conditions_listed_by_category_are_left_alone(tmp_path):
    rng = np.random.default_rng(0)
    runs = rng.normal(size=(8, 4, 12, 200)) + np.repeat(rng.normal(size=(3, 200)), 4, axis=0)
    write_rows(tmp_path, runs, stimulus=IDS * 4, run=np.repeat(range(4), 12))
    regions, outputs = run_brain(tmp_path, BRAIN, IDS)
    assert_allclose(regions["scan"].values, correlation_rdms(runs), atol=1e-5)
    assert not outputs.notes


def test_onsets_count_in_any_unit_and_any_order_of_rows(tmp_path):
    rng = np.random.default_rng(0)
    runs = rng.normal(size=(2, 24, 30))
    columns = {"stimulus": np.array(IDS * 2), "run": np.repeat([1, 2], 12), "onset": np.cumsum(rng.integers(2, 6, 24))}
    write_rows(tmp_path, runs, **columns)
    in_seconds = run_brain(tmp_path, BRAIN, IDS)[0]["scan"].values
    order = rng.permutation(24)
    columns["onset"] *= 1000
    write_rows(tmp_path, runs[:, order], **{name: values[order] for name, values in columns.items()})
    assert_allclose(run_brain(tmp_path, BRAIN, IDS)[0]["scan"].values, in_seconds, atol=1e-5)
    assert abs(in_seconds - correlation_rdms(runs.reshape(2, 2, 12, 30))).max() > 0.01


def test_runs_of_different_stimuli_lose_what_each_run_adds(tmp_path):
    rng = np.random.default_rng(0)
    run = np.arange(12) % 2  # interleaved, so the rows are not in the order of time
    runs = rng.normal(size=(2, 12, 300)) + rng.normal(size=(2, 2, 300))[:, run]
    write_rows(tmp_path, runs, stimulus=IDS, run=run)
    regions, outputs = run_brain(tmp_path, BRAIN, IDS)
    first, second = np.triu_indices(12, 1)
    same = run[first] == run[second]
    expected = np.array(correlation_rdms(runs[:, None]))
    overall = expected.mean(1, keepdims=True)
    for pairs in (same, ~same):
        expected[:, pairs] += overall - expected[:, pairs].mean(1, keepdims=True)
    assert_allclose(regions["scan"].values, expected, atol=1e-5)
    assert "the runs hold different stimuli" in outputs.notes[0]

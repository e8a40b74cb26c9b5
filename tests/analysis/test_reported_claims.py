"""What `analyze` says of studies that invite a false claim, and of the same studies with a true effect."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from analysis import RDMs, UserError, analyze, attribute_contrasts, plot_layers, read_rdms, rsa, write_rdms
from analysis.compute.seeds import generator
from analysis.pipeline.labels import in_ranges
from benchmarks.claims import brain_studies, rdm_studies
from benchmarks.claims.rdm_studies import ONE_TASK, ids_of, observers, save


def analysed(folder, settings, report=False):
    (folder / "study.toml").write_text(settings)
    return analyze(folder, report=report)


def simulated(folder, write, *arguments, planted=False, more="", report=False):
    return analysed(folder, write(folder, generator("claims"), planted, *arguments) + more, report)


def told(results):
    return " ".join(results.sentences)


def test_scans_of_noise_in_blocks_match_nothing_unless_the_correction_is_off(tmp_path):
    results = simulated(tmp_path, brain_studies.scans, 8, "fixed")
    assert "is matched" not in told(results) and "A perfect model" not in told(results)
    assert set(results.rsa["scope"]) == {"all", "run"} and not results.rsa["significant"].any()
    assert results.ceilings.query("target == 'scan_all'")["alpha"].abs().max() < 0.06
    assert results.tables["maps"]["passing_fwe"].sum() == 0
    explained = results.tables["order"].set_index("scope")["explained"]
    assert 0.3 < explained["run"] < 0.9 and f"order of trials explains up to {explained['run']:.0%}" in told(results)

    as_in_the_paper = analysed(tmp_path, (tmp_path / "study.toml").read_text() + "order_correction = false")
    assert as_in_the_paper.rsa.query("target == 'scan_all'")["significant"].all()
    assert as_in_the_paper.ceilings.query("target == 'scan_all'")["alpha"].max() > 0.15
    assert "noise alone can make such a model match" in told(as_in_the_paper)


def test_a_run_wise_scope_is_refused_where_every_run_shows_every_stimulus(tmp_path):
    settings = brain_studies.scans(tmp_path, generator("claims"), False, 2, "repeated").replace("[]", '["run"]')
    with pytest.raises(UserError, match="the runs do not divide the stimuli"):
        analysed(tmp_path, settings)


def test_one_participants_effect_is_not_claimed_of_other_people(tmp_path):
    results = simulated(tmp_path, rdm_studies.one_of_twelve)
    assert "is matched by" not in told(results)
    assert "This holds for these 12 participants, and has not been shown beyond them" in told(results)
    people, model = read_rdms(tmp_path / "task.npz"), read_rdms(tmp_path / "net.npz")
    individual = results.tables["individual"].set_index("participant")["r"]
    assert individual[people.labels].tolist() == pytest.approx(np.corrcoef(model.values, people.values)[0, 1:])
    assert list(results.tables["individual"]) == ["target", "model", "layer", "scope", "participant", "r"]


def test_figures_draw_the_interval_and_fill_only_what_is_significant():
    rng = np.random.default_rng(0)
    space = rng.normal(size=(30, 3))
    layers = RDMs([pdist(rng.permutation(space)), pdist(space)], range(30), ["other", "true"])
    everyone = RDMs(observers(rng, space, 12, 0.5), range(30), range(12))
    one = RDMs([pdist(space), *(pdist(rng.permutation(space)) for _ in range(11))], range(30), range(12))
    for people, filled in [(everyone, [False, True]), (one, [False, False])]:
        table = rsa(people, layers)
        axes = plot_layers(table, Figure().add_subplot())
        band, points = axes.collections
        assert table["p_fwe"][1] < 0.05
        assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(table["ci_high"].max())
        assert [tuple(colour) != (1, 1, 1, 1) for colour in points.get_facecolors()] == filled
        assert [label.get_fontweight() for label in axes.get_xticklabels()] == ["normal", "bold"]


def test_a_masks_ceiling_bounds_its_r_and_its_mean_rdm_has_its_own(tmp_path):
    partition = '[variance.v]\ntarget = "scan_all"\npredictors = { net = "net" }\n'
    results = simulated(tmp_path, brain_studies.mask_patterns, more=partition)
    fit, ceiling = results.rsa.iloc[0], results.ceilings.iloc[0]
    assert fit["ci_low"] < fit["r"] < fit["ci_high"]
    assert fit["r"] < ceiling["r_ceiling"] < 0.85 * np.sqrt(ceiling["alpha"])  # the model is the true one
    assert f"A perfect model would reach about {ceiling['r_ceiling']:.2f}" in told(results)
    explained = results.variance.query("component == 'total'")["adjusted_r2"].item()
    assert ceiling["alpha"] < explained < ceiling["alpha_rdm"] + 0.02
    assert f"A perfect model would explain about {ceiling['alpha_rdm']:.0%}" in told(results)


def test_the_best_of_fifty_layers_of_noise_scores_nothing_on_other_stimuli(shared, tmp_path):
    real, rng = read_rdms(shared / "objects92" / "behavior.npz"), np.random.default_rng(0)
    partition, r_cv, explained = '[variance.v]\ntarget = "task"\npredictors = { net = "net/best" }\n', [], []
    for _ in range(12):
        write_rdms(real.over(rng.choice(real.stimuli, 20, replace=False)).renamed(ids_of(20)), tmp_path / "task.npz")
        save(tmp_path, "net", [pdist(rng.normal(size=(20, 20))) for _ in range(50)], 20)
        results = analysed(tmp_path, f"{ONE_TASK}{partition}[analysis]\nbootstraps = 0")
        explained.append(results.variance.query("component == 'total'")["adjusted_r2"].item())
        r_cv += results.tables["cross_validation"].query("held_out == 'stimuli'")["r_cv"].tolist()
    assert abs(np.mean(explained)) < 0.015
    assert len(r_cv) == 12 and abs(np.mean(r_cv)) < 0.04


def test_a_control_that_raters_measured_gives_no_verdict(tmp_path):
    results = simulated(tmp_path, rdm_studies.shared_control, 40, True)
    row = results.tables["partial"].query("target == 'task'").iloc[0]
    assert np.isnan(row["p"]) and not row["significant"] and row["r"] > 0
    assert "Beyond the RDM of control" in told(results) and "has no test" in told(results)


def test_a_sampled_task_changes_no_partial_correlation_of_a_network(tmp_path):
    rng = np.random.default_rng(0)
    space = rng.normal(size=(20, 4))
    for name, rdms in {
        "region": observers(rng, space, 4, 1),
        "net": [pdist(space[:, :3])],
        "control": [pdist(space[:, :1])],
    }.items():
        save(tmp_path, name, rdms, 20)
    save(tmp_path, "task", np.where(rng.random(190) < 0.3, observers(rng, space, 3, 1), np.nan), 20)
    settings = "".join(
        f'[{kind}.{name}]\nrdms = "{name}.npz"\n'
        for kind, name in [("brain", "region"), ("networks", "net"), ("networks", "control")]
    )
    settings += '[analysis]\ncontrols = ["control"]\n'
    alone, with_task = (
        analysed(tmp_path, settings + more).tables["partial"].query("target == 'region' and model == 'net'")
        for more in ("", '[behavior.task]\nrdms = "task.npz"')
    )
    columns = ["r", "se", "p", "p_fwe", "ci_low"]
    assert with_task[columns].to_numpy() == pytest.approx(alone[columns].to_numpy())


def test_an_interval_says_whom_it_allows_for_and_two_subjects_widen_only_their_part(shared, tmp_path):
    cortex = read_rdms(shared / "objects92" / "human_it.npz")
    write_rdms(read_rdms(shared / "objects92" / "models.npz").pick("animacy"), tmp_path / "net.npz")
    write_rdms(cortex.pick(cortex.labels[0]), tmp_path / "task.npz")
    alone = analysed(tmp_path, ONE_TASK)
    assert "95% interval over stimuli" in told(alone) and "this says nothing of other people" in told(alone)

    # Two subjects who fit equally well leave the interval to the stimuli.
    write_rdms(RDMs(cortex.values[[0, 0]] * [[1], [2]], cortex.stimuli, "ab"), tmp_path / "task.npz")
    ends = ["ci_low", "ci_high"]
    assert analysed(tmp_path, ONE_TASK).rsa[ends].to_numpy() == pytest.approx(alone.rsa[ends].to_numpy(), abs=1e-4)


def test_age_in_years_counts_as_a_number_unless_it_is_listed_as_categories(tmp_path):
    age = np.random.default_rng(0).permutation(np.repeat(np.arange(20, 60, 2), 2))
    pd.DataFrame({"stimulus": ids_of(40), "age": age}).to_csv(tmp_path / "stimuli.csv", index=False)
    save(tmp_path, "net", [pdist(age[:, None]), pdist(age[:, None], "hamming")], 40)
    stimuli, network = '[stimuli]\ntable = "stimuli.csv"\nattributes = ["age"]\n', '[networks.net]\nrdms = "net.npz"'
    graded, all_or_none = analysed(tmp_path, stimuli + network, report=True).attributes["contrast"]
    assert graded == pytest.approx(2) and all_or_none < 1  # a perfect slope, over two SDs
    graded, all_or_none = analysed(tmp_path, f'{stimuli}categories = ["age"]\n{network}').attributes["contrast"]
    assert all_or_none > 3 * graded
    labels = pd.DataFrame({"age": age}, ids_of(40))
    assert sorted(set(in_ranges(labels)["age"])) == ["20 to 28", "30 to 38", "40 to 48", "50 to 58"]
    assert attribute_contrasts(read_rdms(tmp_path / "net.npz"), labels, 0, 0)["contrast"][0] == pytest.approx(2)


def test_results_are_given_before_and_after_exclusions(tmp_path):
    rng = np.random.default_rng(0)
    usual, minority = rng.normal(size=(2, 20, 2))
    tables = []
    for number in range(12):
        x, y = ((usual if number < 9 else minority) + rng.normal(0, 0.5, (20, 2))).T
        tables.append(
            pd.DataFrame({"participant": number, "stimulus": ids_of(20), "x": x, "y": y, "included": number < 9})
        )
    save(tmp_path, "net", [pdist(usual)], 20)
    settings = '[behavior.task]\nkind = "arrangement"\nfile = "task.csv"\n[networks.net]\nrdms = "net.npz"\n'
    pd.concat(tables).drop(columns="included").to_csv(tmp_path / "task.csv", index=False)
    everyone = analysed(tmp_path, settings)
    pd.concat(tables).to_csv(tmp_path / "task.csv", index=False)
    results = analysed(tmp_path, settings, report=True)

    assert "With the 3 excluded participants of task kept, the reliability would be" in told(results)
    row = results.tables["exclusions"].iloc[0]
    for ending, expected in [("_before", everyone), ("", results)]:
        assert row[f"r{ending}"] == pytest.approx(expected.rsa["r"].item())
        assert row[f"alpha{ending}"] == pytest.approx(expected.ceilings["alpha"].item())
    assert row["alpha"] > row["alpha_before"] and "exclusions" not in everyone.tables


def test_the_findings_rank_each_of_a_list_of_models_and_keep_the_ratings(tmp_path):
    rng = np.random.default_rng(0)
    space = rng.normal(size=(30, 3))
    save(tmp_path, "task", observers(rng, space, 12, 0.5), 30)
    write_rdms(RDMs([pdist(space), pdist(space[:, :2])], ids_of(30), ["whole", "most"]), tmp_path / "net.npz")
    save(tmp_path, "weak", [pdist(space[:, :1])], 30)
    ratings = [
        (rater, stimulus, "trait", value + rng.normal(0, 0.3))
        for rater in range(9)
        for stimulus, value in zip(ids_of(30), space[:, 0], strict=True)
    ]
    pd.DataFrame(ratings, columns=["participant", "stimulus", "question", "answer"]).to_csv(tmp_path / "rate.csv")
    more = '[networks.weak]\nrdms = "weak.npz"\n[behavior.rate]\nkind = "rating"\nfile = "rate.csv"'
    first, second, *_ = analysed(tmp_path, ONE_TASK + more).sentences
    assert first.index("net/whole") < first.index("net/most") < first.index("weak/weak0")
    assert second.startswith("Behaviour in rate_trait is matched by weak/weak0")


def test_the_methods_tell_of_no_test_of_maps_without_a_model(tmp_path):
    settings = brain_studies.write_patterns(
        tmp_path, np.random.default_rng(0).normal(size=(2, 8, brain_studies.N_VOXELS))
    )
    results = analysed(tmp_path, settings.replace("[networks.net]", "").replace('rdms = "net.npz"', ""), report=True)
    report = (results.folder / "report.html").read_text()
    assert "searchlights of 4.5 mm" in report and "were tested" not in report


def test_reweighting_gives_its_regions_intervals_tests_and_differences(tmp_path):
    settings = brain_studies.reweighted_patterns(tmp_path, generator("claims"), True)
    regions = 'large = { mask = "large.nii" }'
    settings = (
        settings.replace(regions, f'{regions}, small = {{ mask = "small.nii" }}') + 'differences = [["large", "small"]]'
    )
    results = analysed(tmp_path, settings)
    table = results.tables["reweighting"].set_index(["region", "method"])
    assert (table["ci_low"] < table["r"]).all() and (table["se_stimuli"] > 0).all() and (table["p_fwe"] < 0.05).all()
    differences = results.tables["reweighting_differences"].set_index("method")
    expected = table.loc["scan_large", "r"] - table.loc["scan_small", "r"]
    assert differences["difference"].to_dict() == pytest.approx(expected.to_dict())
    assert differences["p"].between(0.01, 0.99).all()  # the code is the same everywhere

"""A small EEG study, in each form that its files can take."""

import mne
import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs, analyze, write_rdms
from analysis.datasets.synthetic.epochs import bump, simulated_trials

IDS = [f"s{number:02}" for number in range(14)]
TIMES = np.arange(-5, 25) / 100
PEAK, ONSET = 0.15, 0.11
FEATURES, OTHERS = np.random.default_rng(0).normal(size=(2, len(IDS), 3))
MODELS = np.array([pdist(FEATURES, "sqeuclidean"), pdist(OTHERS, "sqeuclidean")])
FIF = 'epochs = "sub-{subject}-epo.fif"\n'


def record(n_subjects=3, repeats=4, height=0.7, seed=0):
    """Return each subject's trials, with the stimulus of each."""
    rng = np.random.default_rng(seed)
    orders = [np.concatenate([rng.permutation(len(IDS)) for _ in range(repeats)]) for _ in range(n_subjects)]
    return [(simulated_trials(rng, FEATURES, shown, height * bump(TIMES, PEAK, ONSET)), shown) for shown in orders]


def means_of(subjects):
    return np.array([[trials[shown == index].mean(0) for index in range(len(IDS))] for trials, shown in subjects])


def save_fif(path, trials, shown, *, names=IDS, types="eeg", bads=(), metadata=None):
    info = mne.create_info([f"c{number}" for number in range(trials.shape[1])], 100, types)
    info["bads"] = list(bads)
    events = np.column_stack([np.arange(len(shown)) * 100, np.zeros_like(shown), shown + 1])
    codes = {name: code + 1 for code, name in enumerate(names) if code in shown}
    epochs = mne.EpochsArray(trials * 1e-6, info, events, TIMES[0], codes, metadata=metadata, verbose="error")
    epochs.save(path, overwrite=True, verbose="error")


def save_all(folder, subjects, **options):
    for number, subject in enumerate(subjects):
        save_fif(folder / f"sub-{number + 1:02}-epo.fif", *subject, **options)


def run(folder, keys=FIF, *, rest="", metric="pearson", models=MODELS, device="cpu", report=False):
    write_rdms(RDMs(models, IDS, ["true", "other"]), folder / "models.npz")
    (folder / "study.toml").write_text(
        f'[analysis]\nmetric = "{metric}"\npermutations = 200\nbootstraps = 200\n'
        f'[networks.net]\nrdms = "models.npz"\n[brain.eeg]\n{keys}\n{rest}'
    )
    return analyze(folder, device=device, report=report)


def course(results, column="r_individual", layer="true"):
    table = results.tables["timecourse"]
    return table.loc[table["layer"] == layer, column].to_numpy()


def plain_fits(means, distance="correlation"):
    """Return the mean of the subjects' r with the true model at each time, by SciPy alone."""
    return np.mean(
        [[np.corrcoef(pdist(at, distance), MODELS[0])[0, 1] for at in subject.transpose(2, 0, 1)] for subject in means],
        0,
    )

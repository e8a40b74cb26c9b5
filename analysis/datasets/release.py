"""Read the paper's release, OpenNeuro ds007329.

Its layout is known from its file names and sizes alone, so every shape, order and key is checked on reading.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.compute.progress import progress
from analysis.errors import UserError, listing
from analysis.io.brain_files import UNREADABLE
from analysis.io.stimuli import bare_id
from analysis.io.tables import read_table
from analysis.rdm import RDMs, mean_of_present, pair_count
from analysis.recordings.events import read_events
from analysis.recordings.plain import find_plain_runs
from analysis.recordings.runs import Faults, Run
from analysis.recordings.settings import RunsWithEvents
from analysis.stats.correlation import standardize

RUNS = "derivatives/jiahui-2023/hyperaligned-budapest/sub-{subject}_ses-{session}_run-{run}_{hemi}.npy"
EVENTS = "sub-{subject}/ses-{session}/func/sub-{subject}_ses-{session}_task-visualmemory_run-{run}_events.tsv"
RATINGS = "derivatives/stimuli/labels/behavioral-ratings.tsv"
ARRANGEMENTS = "derivatives/stimuli/rdms/behavioral-arrangement"
NETWORKS = "derivatives/stimuli/rdms/dnn"
# A run's number does not tell its block, but the clip that it starts with does.
FIRST_CLIPS = (
    *("face370", "4GIS2Gg22ko_000131", "face367", "33IFuF2HAss_000237", "face207", "face313"),
    *("face408", "USIPTs4SKzU_000140", "face272", "face217", "face311", "face353"),
)
BLOCK_SIZES = (59,) * 11 + (58,)
N_VOLUMES = 288
ATTRIBUTES = ("gender", "age", "ethnicity", "emotion", "headdir")
ARCFACE = "insightface/insightface_embeddings_rdms_{}.npy"
ARCFACE_LAYERS = {"input": "data"} | {name: name for name in (*(f"_plus{n}" for n in range(49)), "pre_fc1", "fc1")}
OBJECT_INPUT = "object-nets/torch_input_v3.npy"
TRAINING = "512features_swish_dropout05_num0_4xsoftmax5-s64_16xarcface5-s64"
ARCHIVES = {  # and how many layers each holds
    "face_alexnet": (f"face-nets/alexnet_{TRAINING}_layers.npz", 10),
    "face_vgg16": (f"face-nets/vgg16_{TRAINING}_layers.npz", 20),
    "object_alexnet": ("object-nets/torch_pretrained_alexnet_layers_v3.npz", 11),
    "object_vgg16": ("object-nets/torch_pretrained_vgg16_bn_layers_v3.npz", 21),
}
CLEARLY = 5  # standard errors of r by which another order must fit better


def cortex_masks() -> dict[str, np.ndarray]:
    try:
        import searchlights

        return {side: searchlights.get_mask(side.lower(), "fsaverage", 5) for side in "LR"}
    except (ImportError, AttributeError, TypeError, OSError) as error:
        raise UserError(
            "The release holds only the vertices of its authors' cortex masks, which come with release 0.1.0 of "
            "their package. Run `pip install searchlights==0.1.0`."
        ) from error


def _load(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    if not path.is_file():
        remedy = "Fetch it with `datalad get`." if path.is_symlink() else "Download it."
        raise UserError(f"{path}: this file of the release is missing. {remedy}")
    try:
        if path.suffix == ".npy":
            return np.asarray(np.load(path, mmap_mode="r"))
        with np.load(path) as arrays:
            return dict(arrays)
    except UNREADABLE as error:
        raise UserError(f"{path}: the file cannot be read ({error}). Download it again.") from error


def _checked(values: object, shape: tuple[int | None, ...], place: object, meaning: str) -> np.ndarray:
    """None stands for any length."""
    values = np.asarray(values)
    fits = values.ndim == len(shape) and all(n in (None, own) for n, own in zip(shape, values.shape, strict=True))
    if not (fits and values.size and values.dtype.kind == "f"):
        found, expected = (" × ".join(str(n or "any") for n in own) for own in (values.shape, shape))
        raise UserError(
            f"{place}: it holds {found} of {values.dtype}, where {expected} floats ({meaning}) were expected. "
            "Download it again; if it stays so, this release differs from the one that the command knows."
        )
    return values


def checked_runs(release: Path, masks: dict[str, np.ndarray], faults: Faults) -> list[Run]:
    """Return the runs of the subjects that have any scans, so that a part of the release is enough."""
    if not (release / RUNS).parent.is_dir():
        raise UserError(f"{release}: it has no {Path(RUNS).parent}. Give the top folder of OpenNeuro's ds007329.")
    runs = find_plain_runs(release / RUNS, release / EVENTS, None)
    fetched = {run.subject for run in runs if run.path.is_file()}
    if not fetched:
        raise UserError(
            f"{runs[0].path}: no scan has been downloaded. Fetch at least one subject's with `datalad get`."
        )
    runs = [run for run in runs if run.subject in fetched]
    for run in runs:
        for side, mask in masks.items():
            with faults.of(run.subject):
                path = run.scans.get(side) or run.path.with_name(f"{run.name}_{side.lower()}h.npy")
                _checked(_load(path), (N_VOLUMES, int(mask.sum())), path, "volumes × cortex vertices")
    return runs


def clip_order(runs: list[Run], faults: Faults) -> list[list[str]]:
    """Return each block's clips in the order shown, which must be the same for everyone."""
    shown: list[tuple[Run, tuple[str, ...]]] = []
    for run in progress(runs, "Reading the events"):
        with faults.of(run.subject):
            assert run.events
            settings = RunsWithEvents(runs=run.path, events=run.events, column="trial_type")
            clips = tuple(read_events(run.events, settings, ()).sort_values("onset")["name"])
            if clips[0] not in FIRST_CLIPS:
                raise UserError(f"{run.events}: it starts with '{clips[0]}', as no block does. Download it again.")
            if len(clips) != (size := BLOCK_SIZES[FIRST_CLIPS.index(clips[0])]):
                raise UserError(f"{run.events}: it shows {len(clips)} clips, not {size}. Download it again.")
            shown.append((run, clips))
    faults.raise_any()
    usual = {clips[0]: clips for clips, _ in reversed(Counter(clips for _, clips in shown).most_common())}
    for run, clips in shown:
        if clips != usual[clips[0]]:
            faults.add(run.subject, f"{run.events}: its clips differ from other subjects'. Download it again.")
    for subject in dict.fromkeys(run.subject for run in runs):
        blocks = sorted(FIRST_CLIPS.index(clips[0]) for run, clips in shown if run.subject == subject)
        if blocks != list(range(len(FIRST_CLIPS))):
            faults.add(subject, f"{faults.place}: the runs show the blocks {blocks}, not 0 to 11. Download the rest.")
    faults.raise_any()
    order = [list(usual[first]) for first in FIRST_CLIPS]
    if repeated := [clip for clip, count in Counter(clip for own in order for clip in own).items() if count > 1]:
        raise UserError(f"{faults.place}: the events show {listing(repeated)} more than once. Download them again.")
    return order


def read_labels(release: Path, blocks: list[list[str]]) -> pd.DataFrame:
    """Return the stimulus table, in the order shown. The ratings' column of ids is known only by what it holds."""
    path, clips = release / RATINGS, [clip for block in blocks for clip in block]
    table = read_table(path, ATTRIBUTES)
    ids = max((table[column].map(bare_id) for column in table), key=lambda ids: ids.isin(clips).sum())
    if faulty := [clip for clip, count in ids.value_counts().reindex(clips).items() if count != 1]:
        raise UserError(f"{path}: it must have one row for each clip, and has not for {listing(faulty)}.")
    kept = [column for column in (*ATTRIBUTES, "npeople") if column in table]
    labels = table[kept].set_axis(ids)[ids.isin(clips).to_numpy()].loc[clips].replace("n/a", "")
    labels.insert(0, "block", np.repeat(range(len(blocks)), list(map(len, blocks))))
    return labels.rename_axis("stimulus")


def read_arrangement(release: Path, number: int, clips: list[str]) -> RDMs:
    path = release / ARRANGEMENTS / f"{number:02}.npy"
    values = _checked(_load(path), (None, pair_count(len(clips))), path, "workers × pairs of clips")
    # The release does not say who arranged which blocks, so no worker is taken to be in two.
    return RDMs(values, clips, [f"block{number}_worker{row + 1}" for row in range(len(values))])


def read_network(release: Path, name: str, clips: list[str]) -> RDMs:
    folder = release / NETWORKS
    layers: dict[str, tuple[object, object]] = {}
    if name == "arcface":
        files = {layer: folder / ARCFACE.format(own) for layer, own in ARCFACE_LAYERS.items()}
    else:
        files = {"input": folder / OBJECT_INPUT} if name.startswith("object") else {}
    layers |= {layer: (_load(path), path) for layer, path in files.items()}
    if name in ARCHIVES:
        path, count = folder / ARCHIVES[name][0], ARCHIVES[name][1]
        archive = dict(_load(path))
        if len(archive) != count:
            raise UserError(
                f"{path}: it holds {listing(archive)}, where {count} layers were expected. Download it again."
            )
        layers |= {key: (values, f"{path}, array `{key}`") for key, values in archive.items()}
    shape = (pair_count(len(clips)),)
    return RDMs([_checked(values, shape, place, "pairs of clips") for values, place in layers.values()], clips, layers)


def check_order(sets: list[RDMs], labels: pd.DataFrame, place: Path) -> float:
    """Return the best r of the RDMs with the ratings, and refuse them if an alphabetical order fits clearly better.

    The files carry no ids, so agreeing with the ratings is the only sign that their clips are in the order shown.
    """
    codes = labels[list(ATTRIBUTES)].apply(lambda column: pd.factorize(column)[0])
    orders: dict[str, Callable[[list[str]], list[str]]] = {
        "as shown": list,
        "alphabetical": sorted,
        "alphabetical within blocks": lambda clips: sorted(clips, key=lambda clip: (labels.at[clip, "block"], clip)),
    }
    scores = [np.nan_to_num([standardize(values) for values in rdms.values]) for rdms in sets]
    fits = {}
    for name, order in orders.items():
        rated = [codes.loc[order(rdms.stimuli)].to_numpy() for rdms in sets]
        differences = [np.nan_to_num(standardize(pdist(own, "hamming"))) for own in rated]
        each = [own @ difference / len(difference) for own, difference in zip(scores, differences, strict=True)]
        fits[name] = float(mean_of_present(np.array(each)).max())
    best, noise = max(fits, key=fits.__getitem__), sum(own.shape[1] for own in scores) ** -0.5
    if fits[best] > 2 * max(fits["as shown"], 0) + CLEARLY * noise:
        raise UserError(
            f"{place}: its clips do not seem to be in the order shown. It agrees with the ratings at r = "
            f"{fits['as shown']:.2f} in that order, and at {fits[best]:.2f} if the order is {best}. Ask the authors, "
            "and write its RDM file with write_rdms."
        )
    return fits["as shown"]

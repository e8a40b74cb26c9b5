"""A small fMRIPrep folder with a movie, a localizer and a main task, and the truths planted in it.

All subjects share one cortex of responses, but each holds it displaced and shuffled by some millimetres, as real
subjects do. The first holds it as it is, because hyperalignment's common space takes after the first subject.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation
from scipy.stats import gamma

from analysis.brain.spaces.surface import Mesh, Surface
from analysis.compute.seeds import generator
from analysis.io.rdm_files import write_rdms
from analysis.io.tables import write_table
from analysis.rdm import RDMs
from analysis.recordings.confounds import MOTION

# In seconds:
TR = 1.0
START_TIME = 0.45
SECONDS = 4
BLOCK_SECONDS = 12

VERTEX_AREA = 20  # square millimetres
# In millimetres:
REGION_RADIUS = 12
DISPLACEMENT = 9
SCATTER = 3

LAYERS = ["early", "middle", "late"]
PLANTED_LAYER = "middle"
CONDITIONS = ["faces", "bodies", "scenes", "objects", "scrambled"]
# The hemisphere and the direction from its middle of each category's region.
REGIONS = {
    "faces": (1, [1, 0, -0.3]),
    "bodies": (0, [-1, 0.3, 0]),
    "scenes": (1, [-1, 0, 0]),
    "objects": (0, [1, 0, 0]),
}
STUDY = """name = "Simulated scans"

[stimuli]
table = "stimuli.csv"

[networks.planted]
rdms = "network.npz"

[brain.cortex]
fmriprep = "bids/derivatives/fmriprep"
mesh = "mesh_{hemi}.surf.gii"
hyperalignment = "movie"
localizer = "localizer"
"""


@dataclass
class Truth:
    """What was planted in the scans, and an analysis should find."""

    regions: dict[str, np.ndarray]  # flags over both hemispheres' vertices, by condition
    stimuli: list[str]
    patterns: np.ndarray  # stimuli × vertices, before any displacement


def write_scan_study(
    folder: Path, seed: int = 0, n_subjects: int = 6, n_vertices: int = 260, n_stimuli: int = 48, n_runs: int = 4
) -> Truth:
    """Write a study with its BIDS and fMRIPrep folders. `n_vertices` is for each hemisphere."""
    rng = generator(seed, "scans")
    ids = [f"clip{number:02}" for number in range(1, n_stimuli + 1)]
    features = rng.normal(size=(len(LAYERS), n_stimuli, 6))
    blocks = np.arange(n_stimuli) % n_runs
    write_rdms(RDMs([pdist(layer, "correlation") for layer in features], ids, LAYERS), folder / "network.npz")
    write_table(pd.DataFrame({"stimulus": ids, "block": blocks + 1}), folder / "stimuli.csv")
    (folder / "study.toml").write_text(STUDY)
    return write_scans(folder, rng, ids, features[LAYERS.index(PLANTED_LAYER)], blocks, n_subjects, n_vertices)


def write_scans(
    folder: Path,
    rng: np.random.Generator,
    ids: list[str],
    code: np.ndarray,
    blocks: np.ndarray,
    n_subjects: int,
    n_vertices: int,
) -> Truth:
    """Write the meshes and the scans.

    Parameters
    ----------
    folder : Path
        The study's.
    rng : Generator
    ids : list of str
        The n_stimuli ids.
    code : ndarray, shape (n_stimuli, n_dimensions)
        What the patterns in the face region follow.
    blocks : ndarray of int, shape (n_stimuli,)
        Each stimulus's block, from 0. A block is one run.
    n_subjects : int
    n_vertices : int
        In each hemisphere.

    Returns
    -------
    Truth
    """
    surface, directions = _write_meshes(folder, n_vertices)
    regions = {name: np.zeros(surface.size, bool) for name in REGIONS}
    for name, (side, towards) in REGIONS.items():
        centre = side * n_vertices + np.argmax(directions @ towards)
        regions[name] = np.linalg.norm(surface.coordinates - surface.coordinates[centre], axis=1) <= REGION_RADIUS

    code = (code - code.mean(1, keepdims=True)) / np.linalg.norm(code, axis=1, keepdims=True)
    # Elsewhere the subjects share responses too, but ones that no layer explains.
    patterns = np.where(
        regions["faces"],
        code @ rng.normal(size=(code.shape[1], surface.size)),
        0.5 * rng.normal(size=(len(ids), surface.size)),
    )
    movie = rng.normal(size=(2, 150, surface.size))  # (n_runs, n_volumes, n_vertices)

    for number in range(n_subjects):
        scanner = _Scanner(folder / "bids", f"{number + 1:02}", _displaced(rng, directions, bool(number)), rng)
        for run, part in enumerate(movie, 1):
            scanner.write("movie", run, 1.5 * part)
        for run in (1, 2):
            names = [*rng.permutation(CONDITIONS), "fixation", *rng.permutation(CONDITIONS)]
            events = _back_to_back(names, BLOCK_SECONDS).rename(columns={"trial_type": "stim_type"})
            responses = np.array([regions.get(name, np.zeros(surface.size)) for name in names]) * 2.0
            scanner.write("localizer", run, _convolved(events, responses), events)
        for run, block in enumerate(rng.permutation(blocks.max() + 1), 1):  # a run's number does not tell its block
            shown = rng.permutation(np.flatnonzero(blocks == block))
            names = [*(f"{ids[index]}.mp4" for index in shown), "fixation", f"catch_{ids[shown[0]]}.mp4"]
            responses = np.vstack([patterns[shown], np.zeros(surface.size), rng.normal(size=surface.size)])
            events = _back_to_back(names, SECONDS)
            scanner.write("faces", run, _convolved(events, responses), events)
    return Truth(regions, ids, patterns)


def _write_meshes(folder: Path, n_vertices: int) -> tuple[Surface, np.ndarray]:
    """Each hemisphere is a sphere of evenly spread vertices."""
    steps = np.arange(n_vertices) + 0.5
    height = 1 - 2 * steps / n_vertices
    turn = np.pi * (1 + 5**0.5) * steps
    directions = np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])
    faces = ConvexHull(directions).simplices.astype(np.int32)
    inward = np.linalg.det(directions[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    folder.mkdir(parents=True, exist_ok=True)
    meshes = {}
    for side, shift in (("L", -1.5), ("R", 1.5)):
        points = ((directions + np.array([shift, 0, 0])) * _radius(n_vertices)).astype(np.float32)
        arrays = [nibabel.gifti.GiftiDataArray(points, "pointset"), nibabel.gifti.GiftiDataArray(faces, "triangle")]
        nibabel.GiftiImage(darrays=arrays).to_filename(folder / f"mesh_{side}.surf.gii")
        meshes[side] = Mesh(points, faces, points)
    return Surface(meshes, "spheres"), directions


def _radius(n_vertices: int) -> float:
    return float(np.sqrt(n_vertices * VERTEX_AREA / (4 * np.pi)))


def _displaced(rng: np.random.Generator, directions: np.ndarray, moves: bool) -> np.ndarray:
    """Return which vertex of the shared cortex each of a subject's holds."""
    per_millimetre = 1 / _radius(len(directions)) if moves else 0.0  # in radians
    held = []
    for side in (0, 1):
        axis = rng.normal(size=3)
        turned = Rotation.from_rotvec(DISPLACEMENT * per_millimetre * axis / np.linalg.norm(axis)).apply(directions)
        costs = cdist(directions, turned + rng.normal(0, SCATTER * per_millimetre, turned.shape), "sqeuclidean")
        held.append(side * len(directions) + linear_sum_assignment(costs)[1])
    return np.concatenate(held)


def _back_to_back(names: list[str], seconds: float) -> pd.DataFrame:
    return pd.DataFrame({"onset": 10 + seconds * np.arange(len(names)), "duration": seconds, "trial_type": names})


def _convolved(events: pd.DataFrame, responses: np.ndarray) -> np.ndarray:
    """Return volumes × vertices, through a haemodynamic response that peaks at 5 s."""
    times = START_TIME + np.arange(0, events["onset"].max() + 24, TR)
    since = times[:, None] - events["onset"].to_numpy()
    return np.asarray((gamma.cdf(since, 6) - gamma.cdf(since - events["duration"].to_numpy(), 6)) @ responses)


@dataclass
class _Scanner:
    bids: Path
    subject: str
    held: np.ndarray  # from `_displaced`
    rng: np.random.Generator

    def write(self, task: str, run: int, signal: np.ndarray, events: pd.DataFrame | None = None) -> None:
        """Add noise, drift and the confounds' effects, and write the run as fMRIPrep 21 and later do."""
        rng = self.rng
        stem = f"sub-{self.subject}_task-{task}_run-{run:02}"
        inner = Path(f"sub-{self.subject}", "func")
        output = self.bids / "derivatives" / "fmriprep" / inner
        for folder in (self.bids / inner, output):
            folder.mkdir(parents=True, exist_ok=True)
        components = [f"a_comp_cor_{index:02}" for index in range(6)]
        names = [*MOTION, "global_signal", "framewise_displacement", *components]
        nuisance = rng.normal(size=(len(signal), len(names)))
        drift = np.linspace(-1, 1, len(signal))[:, None] ** (1, 2)
        values = signal[:, self.held] + rng.normal(size=signal.shape) + rng.uniform(500, 1500, signal.shape[1])
        values += np.hstack([0.4 * nuisance, 3 * drift]) @ rng.normal(size=(len(names) + 2, signal.shape[1]))
        values[:, :3] = 0  # a medial wall

        table = pd.DataFrame(0.02 * nuisance, columns=names)
        table["framewise_displacement"] += rng.uniform(0.08, 0.2)
        table.loc[0, "framewise_displacement"] = np.nan
        table.to_csv(output / f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
        masks = {name: {"Mask": "combined", "Method": "aCompCor"} for name in components}
        (output / f"{stem}_desc-confounds_timeseries.json").write_text(json.dumps(masks))
        timing = {"RepetitionTime": TR, "SliceTimingCorrected": True, "StartTime": START_TIME}
        for side, half in zip("LR", np.hsplit(values.astype(np.float32), 2), strict=True):
            volumes = [nibabel.gifti.GiftiDataArray(volume, "time series", encoding="B64BIN") for volume in half]
            nibabel.GiftiImage(darrays=volumes).to_filename(output / f"{stem}_hemi-{side}_space-sphere_bold.func.gii")
            (output / f"{stem}_hemi-{side}_space-sphere_bold.json").write_text(json.dumps(timing))
        if events is not None:
            events.to_csv(self.bids / inner / f"{stem}_events.tsv", sep="\t", index=False)

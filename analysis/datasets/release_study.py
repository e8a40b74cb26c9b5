"""Turn a downloaded copy of the paper's release into a study. The scans stay where they are."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.compute.progress import progress
from analysis.datasets.release import (
    ARCHIVES,
    ARRANGEMENTS,
    ATTRIBUTES,
    EVENTS,
    NETWORKS,
    RUNS,
    check_order,
    checked_runs,
    clip_order,
    cortex_masks,
    read_arrangement,
    read_labels,
    read_network,
)
from analysis.errors import UserError
from analysis.io.rdm_files import write_rdms, write_sets
from analysis.io.tables import write_table
from analysis.recordings.runs import Faults

NETWORK_NAMES = ["arcface", *ARCHIVES]
STUDY = """# Jiahui et al. 2023, from OpenNeuro ds007329.
name = "Hyperface"

[stimuli]
table = "stimuli.csv"
attributes = {attributes}

[behavior.arrangement]
rdms = "arrangement"
{networks}
[brain.cortex]
runs = {runs}
events = {events}
subjects = {subjects}
mask = "cortex_{{hemi}}.npy"
tr = 1.0
duration = 4.0
confounds = []     # the release has no tables of them; each run is still detrended and z-scored
order_correction = false  # as in the paper. Set it to true before you claim an effect of your own
sets = ["block"]
regions = "paper"  # the release has no localizer, so the paper's face mask cannot be made again
decoding = true    # these runs are hyperaligned already

[analysis]
sets = ["block"]
"""


def import_release(release: Path, study: Path) -> list[str]:
    """Write the study whole or not at all, and return what was found, in sentences."""
    if study.exists() and (study.is_file() or any(study.iterdir())):
        raise UserError(f"{study}: this exists already. Name a new or empty folder for the study.")
    release = release.resolve()
    masks = cortex_masks()
    faults = Faults(str(release))
    runs = checked_runs(release, masks, faults)
    blocks = clip_order(runs, faults)
    subjects = list(dict.fromkeys(run.subject for run in runs))
    labels = read_labels(release, blocks)
    found = [f"{len(subjects)} subjects saw {len(labels)} clips in {len(blocks)} blocks."]
    study.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=study.parent, prefix=".") as scratch:
        folder = Path(scratch) / "study"
        folder.mkdir()
        found += _import_arrangements(release, folder, blocks, labels, faults)
        found += _import_networks(release, folder, labels, faults)
        faults.raise_any()
        write_table(labels.reset_index(), folder / "stimuli.csv")
        for side, mask in masks.items():
            np.save(folder / f"cortex_{side}.npy", mask)
        (folder / "study.toml").write_text(_study_text(release, subjects), encoding="utf-8")
        study.mkdir(exist_ok=True)
        for path in sorted(folder.iterdir(), key=lambda path: path.name == "study.toml"):  # the study file last
            path.rename(study / path.name)
    return found


def _import_arrangements(
    release: Path, folder: Path, blocks: list[list[str]], labels: pd.DataFrame, faults: Faults
) -> list[str]:
    arrangements = {}
    for number, clips in enumerate(blocks):
        with faults.of(""):
            arrangements[str(number)] = read_arrangement(release, number, clips)
    found = []
    if len(arrangements) == len(blocks):
        with faults.of(""):
            r = check_order([rdms.mean("") for rdms in arrangements.values()], labels, release / ARRANGEMENTS)
            write_sets(arrangements, folder, "arrangement")
            found.append(f"{sum(map(len, arrangements.values()))} arrangements agree with the ratings at r = {r:.2f}.")
    return found


def _import_networks(release: Path, folder: Path, labels: pd.DataFrame, faults: Faults) -> list[str]:
    found = []
    for name in progress(NETWORK_NAMES, "Reading the networks"):
        with faults.of(""):
            rdms = read_network(release, name, labels.index.tolist())
            where = ARCHIVES[name][0] if name in ARCHIVES else "insightface"
            r = check_order([rdms], labels, release / NETWORKS / where)
            write_rdms(rdms, folder / f"{name}.npz")
            found.append(
                f"{name} has {len(rdms)} layers, from {rdms.labels[0]} to {rdms.labels[-1]}. "
                f"The best agrees with the ratings at r = {r:.2f}."
            )
    return found


def _study_text(release: Path, subjects: list[str]) -> str:
    values = {
        "attributes": ATTRIBUTES,
        "subjects": subjects,
        "runs": (release / RUNS).as_posix(),
        "events": (release / EVENTS).as_posix(),
    }
    # JSON writes text and lists as TOML does.
    quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    sections = "".join(f'\n[networks.{name}]\nrdms = "{name}.npz"\nordered = true\n' for name in NETWORK_NAMES)
    return STUDY.format(networks=sections, **quoted)

"""What cleaning, hyperalignment and the localizer add to the results and the report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from analysis.rdm import mean_of_present
from analysis.recordings.alignment import Files, spacing_of, write_transforms
from analysis.recordings.localizer import PEAKS_APART
from analysis.recordings.plan import MAIN, MOVIE
from analysis.recordings.settings import Hyperalignment, Localizer
from analysis.recordings.workspace import Workspace, is_thinned
from analysis.report.findings import Findings, Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PEAKS_SHOWN = 5  # of each category
CONTRASTS = {"face": "faces > objects", "body": "bodies > the rest", "scene": "scenes > the rest"}
CONTRASTS["object"] = "objects > the rest"


def _later(module: str, name: str, *arguments: object) -> Callable[[], Figure]:
    """Put off a figure, and importing Matplotlib, until the report wants it."""
    return lambda: getattr(import_module(module), name)(*arguments)


_chart = partial(_later, "analysis.report.plots.scan_charts")
_map = partial(_later, "analysis.report.plots.brain_maps", "map_figure")


def _writer(work: Workspace, maps: np.ndarray, names: Sequence[str], stem: str) -> Callable[[Path], object]:
    def write(folder: Path) -> None:
        (folder / "maps").mkdir(exist_ok=True)
        work.space.write(work.everywhere(maps), names, folder / "maps" / f"{work.name}_{stem}")

    return write


def cleaning_findings(work: Workspace, patterns: Files) -> Findings:
    brain, scans, rows, halves = work.brain, work.plan.scans(MAIN), [], []
    for subject, file in patterns.items():
        with np.load(file) as quality:
            halves.append((work.name, subject, *quality["halves"]))
            for scan, removed, missing in zip(
                work.plan.tasks[MAIN][subject], quality["removed"], quality["missing"], strict=True
            ):
                counts = scan.n_volumes, scan.tr, scan.start, len(scan.names), scan.confounds.shape[1]
                rows.append((work.name, subject, scan.run.label, *counts, scan.displacement, removed, missing))
    counted = ["volumes", "tr", "start_time", "events", "confounds", "displacement", "variance_removed", "missing"]
    runs = pd.DataFrame(rows, columns=["source", "subject", "run", *counted])
    summary = runs.groupby("subject", sort=False).agg(
        runs=("run", "size"),
        volumes=("volumes", "sum"),
        events=("events", "sum"),
        displacement=("displacement", "mean"),
        variance_removed=("variance_removed", "mean"),
        most_missing=("missing", "max"),
    )
    findings = Findings(f"From scans to patterns: {work.name}", tables={"runs.csv": runs})
    findings.shown["Each subject's runs; `most_missing` counts constant or NaN places"] = summary.dropna(
        axis=1, how="all"
    ).reset_index()
    caption = "Each point is a run of the stimuli. One that stands far above the others is worth a look."
    findings.panels.append(
        Panel(f"runs.{work.name}", "Quality of the runs", caption, _chart("run_quality", runs), runs)
    )
    reliability = pd.DataFrame(halves, columns=["source", "subject", "same_stimulus", "different_stimuli"]).dropna()
    if len(reliability):
        findings.tables["split_half.csv"] = reliability
        same, different = reliability[["same_stimulus", "different_stimuli"]].mean()
        findings.sentences.append(
            f"In {work.name}, patterns from odd and even runs correlate at r = {same:.2f} for the same stimulus and "
            f"{different:.2f} for different ones."
        )
    names = list(dict.fromkeys(name for scan in scans for name in scan.confounds.columns))
    confounds = f" and the confounds {', '.join(names)}" if names else ""
    findings.methods.append(
        f"Each run of {work.name} was cleaned in one regression on polynomials to order {brain.polynomial}{confounds}, "
        f"and z-scored. A pattern is the mean of the volumes during an event, {brain.delay:g} s later"
        f"{', less the mean pattern of its run' * brain.remove_run_mean}. Repeated stimuli were averaged."
    )
    if is_thinned(scans[0], brain):
        findings.methods.append(f"Of {scans[0].run.space}, only the vertices of fsaverage5 were kept.")
    findings.notes += [f"{work.name}: {note}" for note in sorted(work.plan.notes)]
    used = {task: [scan.run.name for scan in work.plan.scans(task)] for task in work.plan.tasks}
    findings.provenance["scans"] = {work.name: {"runs": used, "confounds": names, "excluded": brain.exclude}}
    return findings


def alignment_findings(
    work: Workspace, settings: Hyperalignment, transforms: Files, before: np.ndarray, after: np.ndarray
) -> Findings:
    both = np.where(np.isnan(before + after), np.nan, [before, after])
    means, maps = mean_of_present(both, 2), mean_of_present(both, 1)
    table = pd.DataFrame({"source": work.name, "subject": list(transforms), "before": means[0], "after": means[1]})
    was, became = table[["before", "after"]].mean()
    findings = Findings(f"Hyperalignment: {work.name}", tables={"hyperalignment.csv": table})
    findings.sentences.append(
        f"Hyperalignment took the between-subject correlation in {work.name} from r = {was:.3f} to {became:.3f}, "
        "on responses that its fit did not see."
    )
    if not became > was:
        findings.notes.append(
            f"{work.name}: hyperalignment did not raise the between-subject correlation. Check that every subject's "
            "movie runs show the same parts in the same order."
        )
    meaning = (
        "The correlation, over the stimuli, between a subject's responses at a place and the mean of the others'. "
        "The transforms were fitted on the movie alone."
    )
    drawing = _map(work.space, work.everywhere(maps), ["before", "after"], "between-subject r")
    findings.panels += [
        Panel(f"alignment.{work.name}", "What alignment gained", meaning, _chart("alignment_gain", table, maps), table),
        Panel(
            f"alignment-maps.{work.name}",
            "Where subjects agree",
            "The same, averaged over the subjects.",
            drawing,
            table,
        ),
    ]
    findings.writers += [
        _writer(work, maps, ["before", "after"], "between_subjects"),
        partial(write_transforms, work, transforms),
    ]
    spacing = spacing_of(work, settings)
    n_volumes = sum(scan.n_volumes for scan in work.plan.tasks[MOVIE][work.plan.subjects[0]])
    findings.methods.append(
        f"The subjects were hyperaligned on {n_volumes:,} volumes of a movie, cleaned in the same way, by Procrustes "
        f"in searchlights of {settings.radius:g} mm{f' with centres {spacing:g} mm apart' * bool(spacing)}. Local "
        "transforms were averaged with weights that fall with the distance from the centre."
    )
    return findings


def localizer_findings(
    work: Workspace, settings: Localizer, maps: dict[str, np.ndarray], peaks: pd.DataFrame
) -> Findings:
    t = np.array(list(maps.values()))
    above, titles = t > settings.threshold, [CONTRASTS[category] for category in maps]
    summary = pd.DataFrame({"region": list(maps), "contrast": titles, "size": above.sum(1)})
    summary["highest_t"] = np.fmax.reduce(t, 1)
    findings = Findings(f"Localizer: {work.name}")
    findings.tables["localizer.csv"] = pd.DataFrame({"source": work.name}, summary.index).join(summary)
    findings.tables["localizer_peaks.csv"] = pd.DataFrame({"source": work.name}, peaks.index).join(
        peaks.drop(columns="place")
    )
    findings.shown[f"Vertices or voxels with t > {settings.threshold:g}"] = summary
    if len(peaks):
        findings.shown["The highest peaks"] = peaks.groupby("category").head(PEAKS_SHOWN)[["category", "peak", "t"]]
    faces = peaks[peaks["category"] == "face"]
    if len(faces):
        findings.sentences.append(
            f"The localizer found {above[0].sum():,} face-selective vertices or voxels in {work.name}, with the peak "
            f"(t = {faces['t'].iloc[0]:.1f}) at {faces['peak'].iloc[0]}."
        )
    for category, highest in summary.loc[summary["size"] == 0, ["region", "highest_t"]].to_numpy():
        findings.notes.append(
            f"{work.name} has no {category} region: the highest t is {highest:.1f}, and `localizer.threshold` is "
            f"{settings.threshold:g}."
        )
    drawing = _map(work.space, work.everywhere(t), titles, "mean t", work.everywhere(above) == 1)
    caption = f"The mean of the subjects' t maps. A line surrounds each mask, where t > {settings.threshold:g}."
    findings.panels.append(Panel(f"localizer.{work.name}", "Category-selective cortex", caption, drawing, summary))
    for category, own, flags in zip(maps, t, above, strict=True):
        findings.writers += [
            _writer(work, own[None], [CONTRASTS[category]], f"localizer_{category}_t"),
            _writer(work, flags[None], [category], f"localizer_{category}_mask"),
        ]
    findings.methods.append(
        f"The {'aligned ' * bool(work.brain.hyperalignment)}localizer runs were modelled with nilearn's GLM (Glover's "
        "response, AR(1) noise, the same nuisance regressors, runs as fixed effects). The subjects' t maps for "
        f"{', '.join(titles)} were averaged and thresholded at t > {settings.threshold:g}. A peak is the highest "
        f"place within {PEAKS_APART} mm."
    )
    return findings

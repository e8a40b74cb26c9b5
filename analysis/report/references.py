"""A bibliography of the methods and models that ran. The entries are in `references.bib` beside this file."""

import re
from importlib.resources import files
from typing import cast

import pandas as pd

from analysis.pipeline.results import Results

# The first pattern that the start of a network's `model` matches gives its entry. A user's own file matches none.
MODEL_ENTRIES = {
    r"(arcface|arcface-onnx|antelopev2|buffalo_(l|m|s|sc))$": "deng2019arcface",
    r"(face-)?alexnet$": "krizhevsky2012imagenet",
    r"(face-)?vgg\d+(_bn)?$|timm/vgg\d": "simonyan2014very",
    r"(r3d|mc3|r2plus1d)_18$": "tran2018closer",
    r"s3d$": "xie2018rethinking",
    r"mvit_v1_b$": "fan2021multiscale",
    r"mvit_v2_s$": "li2022mvitv2",
    r"swin3d_[tsb]$": "liu2022video",
    r"hf/microsoft/xclip-": "ni2022expanding",
    r"hf/facebook/dinov2-|timm/.*dinov2": "oquab2023dinov2",
    r"hf/google/siglip-": "zhai2023sigmoid",
    r"hf/openai/clip-|timm/.*_clip[_.]": "radford2021learning",
    r"hf/google/vit-|timm/vit_|vit_[blh]_\d+$": "dosovitskiy2020image",
    r"resnet\d+$|timm/resnet\d|hf/microsoft/resnet-": "he2016deep",
    r"motion-energy$": "adelson1985spatiotemporal",
    r"optical-flow$": "farneback2003two",
}


def known_entries() -> dict[str, str]:
    """Return the text of every entry, by its key."""
    text = files("analysis.report").joinpath("references.bib").read_text(encoding="utf-8")
    return {entry[entry.index("{") + 1 : entry.index(",")]: entry for entry in text.strip().split("\n\n")}


def entry_of_model(model: str) -> str | None:
    """Return the key of the paper that describes a `model` of the study file, if one is known."""
    return next((key for pattern, key in MODEL_ENTRIES.items() if re.match(pattern, model)), None)


def bibliography(results: Results) -> str:
    """Return BibTeX for what gave these results. A comment above each entry says what it is cited for."""
    purposes = {key: purpose for key, purpose, ran in [*_statistics(results), *_brain_methods(results)] if ran}
    if results.details.networks.faces:
        purposes["guo2021sample"] = "InsightFace's face detector"
    uncited = []
    for name, details in cast("dict[str, dict[str, object]]", results.provenance["networks"]).items():
        key = entry_of_model(str(details.get("model")))
        if key:
            purposes[key] = "A model's architecture. Its weights may have a paper of their own"
        else:
            uncited.append(name)
    entries = known_entries()
    parts = [f"% {purpose}.\n{entries[key]}" for key, purpose in purposes.items()]
    if uncited:
        parts.append(f"% No reference is known for these models, so add your own: {', '.join(uncited)}.")
    return "\n\n".join(parts) + "\n"


def _has(results: Results, table: str, column: str, value: str | None = None) -> bool:
    """Say whether a column of the results holds a value, or any value at all."""
    cells = results.tables.get(table, pd.DataFrame()).get(column)
    if cells is None:
        return False
    return bool(cells.notna().any() if value is None else (cells == value).any())


def _statistics(results: Results) -> list[tuple[str, str, bool]]:
    """Return each entry's key, what it is cited for, and whether that ran."""
    tested = _has(results, "rsa", "p_family") or _has(results, "attributes", "p_family")
    has_alpha = _has(results, "ceilings", "reliability", "cronbach") or _has(results, "raters", "alpha")
    arranged = any(source.task == "arrangement" for source in results.details.sources.tasks)
    reweighted = _has(results, "predictions", "method", "reweight")
    return [
        ("jiahui2023modeling", "The study that the analysis follows", True),
        ("kriegeskorte2008representational", "Representational similarity analysis", True),
        ("westfall1993resampling", "Correction by the maximum statistic", tested),
        ("nili2014toolbox", "The lower and upper noise ceilings", _has(results, "ceilings", "lower")),
        ("cronbach1951coefficient", "Reliability", has_alpha),
        ("vallat2018pingouin", "The software for the raters' reliability", _has(results, "raters", "alpha")),
        ("kriegeskorte2012inverse", "RDMs from arrangements", arranged),
        ("diedrichsen2021comparing", "Whitened metrics", results.study.analysis.metric.startswith("whitened")),
        ("peterson2018evaluating", "Reweighted features", reweighted),
        ("kaniuth2022feature", "Reweighted features", reweighted),
    ]


def _brain_methods(results: Results) -> list[tuple[str, str, bool]]:
    """Return the same for brain data."""
    sections = results.study.brain.values()
    scans = [brain.scans for brain in results.details.brains if brain.scans]
    used_nilearn = any(section.estimate == "glm" or section.localizer for section in sections)
    return [
        ("kriegeskorte2006information", "Searchlights", any(brain.radii for brain in results.details.brains)),
        ("walther2016reliability", "Crossnobis", any(section.distance == "crossnobis" for section in sections)),
        ("schafer2005shrinkage", "The noise's covariance", any(section.noise == "full" for section in sections)),
        ("smith2009threshold", "Threshold-free cluster enhancement", _has(results, "maps", "passing_tfce")),
        ("guntupalli2016model", "Searchlight hyperalignment", any(section.hyperalignment for section in sections)),
        ("mumford2012deconvolving", "Least squares separate", any(summary.separate for summary in scans)),
        ("esteban2019fmriprep", "Preprocessing", any(section.fmriprep for section in sections)),
        ("abraham2014machine", "nilearn, for the GLM", used_nilearn),
        ("gramfort2013meg", "MNE-Python", any(".fif" in str(section.epochs) for section in sections)),
        ("maris2007nonparametric", "Cluster tests over time", "timecourse_clusters" in results.tables),
    ]

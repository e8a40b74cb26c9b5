"""What went into the analysis: the sources, their participants, and who was left out."""

from collections import Counter
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import pandas as pd

from analysis.pipeline.sources import Source
from analysis.report.findings import Findings
from analysis.report.sections.context import FEW_REGIONS, Context
from analysis.report.sections.words import count, series
from analysis.study.file import Study

KINDS = {"behavior": "behaviour", "network": "model", "brain": "brain region"}
TASKS = {
    "arrangement": "arranged {stimuli} by similarity{sets}. An RDM was the distances between them, and a person's "
    "trials, where there were several, were combined as in Kriegeskorte and Mur (2012)",
    "pairwise": "rated the similarity of pairs of {stimuli}{sets}. An RDM was the reversed ratings, scaled from 0 to 1",
    None: "gave finished RDMs of {stimuli}{sets}",
}


def data_findings(context: Context, collection: Mapping[str, Any]) -> Findings:
    findings = Findings("Data")
    if any(source.simulated for source in context.sources.values()):
        findings.methods.append("The participants were simulated.")
    regions = context.of_kind("brain")
    finished = [region for region in regions if region.name in context.study.brain]
    findings.methods += [_described(source) for source in context.tasks + finished[:FEW_REGIONS]]
    if finished[FEW_REGIONS:]:
        findings.methods.append(f"Finished RDMs also came from {series(r.name for r in finished[FEW_REGIONS:])}.")
    findings.methods += [_exclusions(name, task) for name, task in collection.get("tasks", {}).items()]
    if context.questions:
        findings.methods.append(
            "Each rating question also gave an RDM: 0 or 1 for the same or another choice, and the absolute "
            "difference between two ratings on a scale."
        )
    if networks := context.of_kind("network"):
        sizes = series((f"{network.name} ({count(len(network.labels), 'RDM')})" for network in networks), 20)
        findings.methods.append(f"The {'model was' if len(networks) == 1 else 'models were'} {sizes}.")
    else:
        findings.notes.append("No network was compared. Add a [networks.*] section with a `model` or `rdms`.")
    if not context.of_kind("behavior"):
        findings.notes.append("No behaviour was compared. Collect answers in a task, or add a [behavior.*] section.")
    if not context.study.brain:
        findings.notes.append(
            "No brain data were compared. Add a [brain.*] section with a region's `rdms`, response `patterns` or an "
            "`fmriprep` folder."
        )
    if context.sources:
        findings.shown["The sources. Their RDMs are in rdms/."] = pd.DataFrame(map(_row, context.sources.values()))
    if tasks := collection.get("tasks"):
        findings.shown["The participants of each task. provenance.json lists who was left out."] = pd.DataFrame(
            {"Task": name, "Wave": task["wave"], "Analysed": task["included"], "Left out": _reasons(task) or "nobody"}
            for name, task in tasks.items()
        )
    return findings


def _described(source: Source) -> str:
    sets = ""
    if len(source.sets) > 1:
        people = sorted(len(rdms) for rdms in source.sets.values())
        each = people[0] if people[0] == people[-1] else f"{people[0]} to {people[-1]}"
        sets = f" in {len(source.sets)} sets ({each} participants a set)"
    did = TASKS[source.task].format(stimuli=count(len(source.stimuli), "stimulus", "stimuli"), sets=sets)
    return f"In {source.name}, {count(len(source.labels), 'participant')} {did}."


def _reasons(task: Mapping[str, Any]) -> str:
    return "; ".join(f"{people} {why}" for why, people in Counter(own["reason"] for own in task["left_out"]).items())


def _exclusions(name: str, task: Mapping[str, Any]) -> str:
    left_out = f"{len(task['left_out']):,} left out ({_reasons(task)})" if task["left_out"] else "none left out"
    return f"The task {name} had {count(task['included'], 'participant')} analysed and {left_out}."


def _row(source: Source) -> dict[str, object]:
    return {
        "Source": source.name,
        "Kind": f"{source.task} task" if source.task else KINDS[source.kind],
        "Participants or layers": len(source.labels),
        "Stimuli": len(source.stimuli),
        "Sets": len(source.sets),
        "Description": source.description,
    }


def software_findings(study: Study) -> Findings:
    version = "".join(f" {found.version}" for found in list(metadata.distributions(name="facespace"))[:1])
    return Findings(
        "",
        methods=[
            f"The analysis follows Jiahui et al. (2023), and ran in Facespace{version} with the seed {study.seed}."
        ],
    )

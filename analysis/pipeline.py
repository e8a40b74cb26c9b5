"""Run everything that a study's data allow, and write the results."""

import json
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.behavior.answers import Collected
from analysis.brain.sources import open_brains
from analysis.comparisons import compare_sources
from analysis.errors import UserError
from analysis.io.files import publishing, sha256_of
from analysis.io.rdm_files import write_sets
from analysis.io.tables import write_table
from analysis.networks.sources import run_networks
from analysis.report.page import write_report
from analysis.results import Results
from analysis.sources import Source, finished_sources
from analysis.study import Study

LIBRARIES = ["facespace", "numpy", "scipy", "pandas", "matplotlib", "torch", "timm", "av", "pillow"]


def analyze(
    study: Study,
    out: Path | str,
    device: str = "auto",
    collected: Mapping[str, Collected] | None = None,
    collection: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
    scheduler: str | None = None,
) -> Results:
    """Analyse a study and write its tables, RDMs and report under `out`, and nowhere else.

    A server passes its tasks' tables as `collected`, what the provenance should say of them as `collection`,
    and the tasks that it had to skip as `notes`.
    """
    out = Path(out)
    sources = finished_sources(study, collected or {})
    stimulus_hashes = {stimulus: sha256_of(file) for stimulus, file in study.stimulus_set.files.items()}
    brain_inputs = open_brains(study)
    networks, findings = run_networks(study, stimulus_hashes, out / ".cache", device)
    sources += networks
    if not sources and not brain_inputs.files:
        raise UserError(
            f"{study.path}: there is nothing to analyse. {' '.join(notes)} "
            "Collect answers, or add a [behavior.*], [networks.*] or [brain.*] section."
        )
    rank = {name: index for index, name in enumerate(study.source_names())}
    sources.sort(key=lambda source: (source.kind != "behavior", rank[source.name] if source.kind != "behavior" else 0))
    brains = brain_inputs.run(
        [source for source in sources if source.kind != "brain"], out / ".cache", device, scheduler
    )
    sources += brains.regions
    findings += brains.findings

    inputs = study.input_paths() + brain_inputs.files
    provenance = _provenance(study, sources, inputs) | {
        "stimuli": stimulus_hashes,
        "collection": collection or {},
    }
    for section in findings:
        provenance |= section.provenance
    rsa, ceilings = compare_sources(study, sources)
    rsa, ceilings = (
        pd.concat([rsa, *brains.rsa], ignore_index=True),
        pd.concat([ceilings, *brains.ceilings], ignore_index=True),
    )
    results = Results(study, sources, rsa, ceilings, list(notes), provenance, findings)
    results.notes += [note for section in findings for note in section.notes]
    results.notes += _what_was_skipped(results)
    with publishing(out, inputs, ".cache/written.json") as folder:
        write_table(results.rsa, folder / "rsa.csv")
        write_table(results.ceilings, folder / "ceilings.csv")
        for source in sources:
            write_sets(source.sets, folder / "rdms", source.name)
        (folder / "provenance.json").write_text(json.dumps(provenance, indent=2) + "\n")
        for name in dict.fromkeys(name for section in findings for name in section.tables):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_table(pd.concat([s.tables[name] for s in findings if name in s.tables]), folder / name)
        for write in (writer for section in findings for writer in section.writers):
            write(folder)
        write_report(results, folder)
    return results


def _provenance(study: Study, sources: list[Source], inputs: list[Path]) -> dict[str, Any]:
    home = study.path.parent
    versions = {library: found.version for library in LIBRARIES for found in metadata.distributions(name=library)}
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": study.seed,
        "simulated": any(source.simulated for source in sources),
        "settings": study.model_dump(mode="json", include=set(Study.model_fields)),
        "versions": {"python": platform.python_version(), **versions},
        "inputs": {
            (path.relative_to(home) if path.is_relative_to(home) else path).as_posix(): sha256_of(path)
            for path in inputs
        },
        "networks": {source.name: source.details for source in sources if source.details},
    }


def _what_was_skipped(results: Results) -> list[str]:
    notes = []
    kinds = {source.kind for source in results.sources}
    if "network" not in kinds:
        notes.append("No network was compared. Add a [networks.*] section with a `model` or `rdms`.")
    if "brain" not in kinds:
        notes.append("No brain data were compared. Add a [brain.*] section with a region's `rdms`.")
    if results.study.variance or results.study.stimuli.attributes:
        notes.append("This version computes no attribute contrasts and no variance partitions.")
    undefined = results.rsa[results.rsa["r"].isna()]
    for (target, model), rows in undefined.groupby(["target", "model"], sort=False):
        layers = f" ({', '.join(rows['layer'].unique())})" if rows["layer"].any() else ""
        notes.append(f"{target} has no r with {model}{layers}: they share under three pairs, or an RDM is constant.")
    for target in results.ceilings.loc[results.ceilings["alpha"].isna(), "target"].unique():
        notes.append(f"{target} has no ceiling: that takes two participants whose answers on the same pairs vary.")
    return notes

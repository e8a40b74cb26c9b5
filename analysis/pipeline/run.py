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
from analysis.compute.blocks import Runner
from analysis.compute.progress import progress
from analysis.errors import UserError
from analysis.io.files import sha256_of
from analysis.io.publishing import publishing
from analysis.io.rdm_files import write_sets
from analysis.io.result_folder import RESULTS, require_nothing_to_lose, require_room_for_results
from analysis.io.tables import write_table
from analysis.pipeline.brain.sources import open_brains
from analysis.pipeline.networks import run_networks
from analysis.pipeline.references import check_references
from analysis.pipeline.results import Results
from analysis.pipeline.reuse import file_hashes, fingerprint, recall, remember
from analysis.pipeline.sources import Source, load_inputs
from analysis.report.findings import Findings
from analysis.study.file import Study, load_study

LIBRARIES = [
    *("facespace", "numpy", "scipy", "pandas", "matplotlib", "pingouin", "torch", "torchvision", "timm"),
    *("insightface", "onnxruntime", "nibabel", "nilearn", "av", "pillow"),
]


def analyze(
    study: Study | Path | str,
    out: Path | str | None = None,
    device: str = "auto",
    collected: Mapping[str, Collected] | None = None,
    collection: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
    scheduler: str | None = None,
    *,
    report: bool = True,
) -> Results:
    """Analyse a study and write its tables, RDMs and report under `out` (`results` in the study), and nowhere else.

    A server passes its tasks' tables as `collected`, what the provenance should say of them as `collection`,
    and the tasks that it had to skip as `notes`. With `report=False`, no figure or page is drawn.
    """
    study = study if isinstance(study, Study) else load_study(study)
    # Making a Runner tries the device out, so that a wrong one is refused before any long work.
    Runner(device, scheduler if study.brain else None).check_workers()
    out = study.resolve("results") if out is None else Path(out)
    cache = out / ".cache"
    if collected is None and study.task_names:
        notes = [*notes, "The tasks' answers were not read. `facespace analyze` reads them from the server's database."]
    require_room_for_results(out)
    if not collected:
        require_nothing_to_lose(out, study.task_names, " ".join(notes))
    inputs, brain_inputs = load_inputs(study, collected or {}, collection or {}), open_brains(study)
    check_references(study, inputs.sources, brain_inputs.region_names)
    if not (inputs.sources or inputs.ratings or study.networks or study.brain):
        raise UserError(
            f"{study.path}: there is nothing to analyse. {' '.join(notes)} "
            "Collect answers, or add a [behavior.*], [networks.*] or [brain.*] section."
        )

    files, stimulus_files = study.input_paths() + brain_inputs.files, study.stimulus_set.files
    hashes = file_hashes([*files, *stimulus_files.values()], cache / "input_hashes.json")
    stimulus_hashes = {stimulus: hashes[file] for stimulus, file in stimulus_files.items()}
    networks, network_findings = run_networks(study, stimulus_hashes, cache, device)
    rank = {name: index for index, name in enumerate(study.source_names())}
    sources = sorted(inputs.sources + networks, key=lambda own: -1 if own.kind == "behavior" else rank[own.name])
    check_references(study, sources, brain_inputs.region_names)  # now the networks' layers are known

    provenance = _provenance(study, sources, {file: hashes[file] for file in files})
    provenance |= {"stimuli": stimulus_hashes, "collection": collection or {}}
    tables_collected = [sha256_of(own.behavior.file) for own in (collected or {}).values() if own.behavior.file]
    told = [(own.sentences, own.methods, own.notes, own.provenance) for own in network_findings]
    key = fingerprint(
        [provenance, sorted(study.analysis.model_fields_set), notes, device, tables_collected, told, report], sources
    )
    if summary := recall(out, key):
        tables = {name: pd.DataFrame(columns) for name, columns in summary.pop("tables").items()}
        return Results(study, out, tables, **summary, reused=True)

    # These import Matplotlib, which a run that has nothing to do need not wait for.
    from analysis.report.page import write_report
    from analysis.report.sections import all_sections

    brains = brain_inputs.run([source for source in sources if source.kind != "brain"], cache, device, scheduler)
    sources += brains.regions
    opening = Findings("", notes=[*notes, *inputs.notes])
    findings = all_sections(
        study, sources, inputs, collection or {}, [opening, *network_findings], brains, pictures=report
    )
    provenance = {"created": datetime.now(UTC).isoformat(timespec="seconds"), **provenance}
    for name, more in (item for section in findings for item in section.provenance.items()):
        provenance[name] = provenance.get(name, {}) | more if isinstance(more, dict) else more
    tables = _joined_tables(findings)
    with publishing(out, RESULTS, inputs=files) as folder:
        _write_files(folder, tables, sources, findings)
        (folder / "provenance.json").write_text(json.dumps(provenance, indent=2, default=str) + "\n")
        if report:
            write_report(study, findings, provenance, folder)
        written = {path.relative_to(folder).as_posix(): sha256_of(path) for path in folder.rglob("*") if path.is_file()}
    tables = {name.removesuffix(".csv"): table for name, table in tables.items()}
    summary = {
        "sentences": [sentence for section in findings for sentence in section.sentences],
        "notes": list(dict.fromkeys(note for section in findings for note in section.notes)),
        "provenance": provenance,
    }
    remember(out, key, written, summary | {"tables": {name: table.to_dict("list") for name, table in tables.items()}})
    return Results(study, out, tables, **summary)


def _joined_tables(findings: list[Findings]) -> dict[str, pd.DataFrame]:
    names = dict.fromkeys(name for section in findings for name in section.tables)
    return {
        name: pd.concat([section.tables[name] for section in findings if name in section.tables], ignore_index=True)
        for name in names
    }


def _write_files(
    folder: Path, tables: dict[str, pd.DataFrame], sources: list[Source], findings: list[Findings]
) -> None:
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_table(table, folder / name)
    for source in progress(sources, "Writing RDMs", delay=2):
        write_sets(source.sets, folder / "rdms", source.name)
    for write in progress([write for section in findings for write in section.writers], "Writing files", delay=2):
        write(folder)


def _provenance(study: Study, sources: list[Source], hashes: dict[Path, str]) -> dict[str, Any]:
    home = study.path.parent
    versions = {library: found.version for library in LIBRARIES for found in metadata.distributions(name=library)}
    return {
        "seed": study.seed,
        "simulated": any(source.simulated for source in sources),
        "settings": study.model_dump(mode="json", include=set(Study.model_fields)),
        "versions": {"python": platform.python_version(), **versions},
        "inputs": {
            (path.relative_to(home) if path.is_relative_to(home) else path).as_posix(): digest
            for path, digest in hashes.items()
        },
        "networks": {source.name: source.details for source in sources if source.details and source.kind == "network"},
    }

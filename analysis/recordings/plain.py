"""Find runs, and their events and confounds, by path pattern."""

from pathlib import Path

from analysis.errors import UserError
from analysis.io.path_patterns import filled_in, matching_files, side_of
from analysis.recordings.runs import Run, unpadded

Parts = dict[str, str]
LABELS = {"session": "ses", "run": "run"}


def find_plain_runs(pattern: Path, events: Path | None, confounds: Path | None) -> list[Run]:
    """Also return the runs that only an events file tells of, so that their lack is noticed."""
    if not (scans := matching_files(pattern)):
        raise UserError(f"{pattern}: no file matches. Check `runs`; {{subject}} and {{run}} stand for parts of it.")
    tables = {other: matching_files(other) for other in (events, confounds) if other}
    named = set(next(iter(scans.values()))) - {"hemi"}
    runs: dict[tuple[str, ...], Run] = {}

    def run_of(parts: Parts) -> Run:
        if (key := tuple(_value(parts, name) for name in sorted(named))) not in runs:
            label = "_".join(f"{short}-{parts[name]}" for name, short in LABELS.items() if name in parts)
            own = [other and _table_of(parts, other, tables[other]) for other in (events, confounds)]
            runs[key] = Run(parts.get("subject", "1").removeprefix("sub-"), label, {}, own[0], own[1])
        return runs[key]

    for path, parts in scans.items():
        run = run_of(parts)
        if (twin := run.scans.setdefault(side_of(parts), path)) != path:
            raise UserError(
                f"{pattern}: {twin} and {path} are the same run. Tell them apart with {{run}} or {{subject}}."
            )
        sidecar = path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")
        run.sidecars += [sidecar] if sidecar.is_file() else []
    for parts in tables[events].values() if events else ():
        if named <= set(parts) and not (run := run_of(parts)).scans:
            run.scans[""] = filled_in(pattern, parts)
    return list(runs.values())


def _value(parts: Parts, name: str) -> str:
    return parts[name] if name == "subject" else unpadded(parts[name])


def _table_of(parts: Parts, pattern: Path, files: dict[Path, Parts]) -> Path:
    """A pattern without `{subject}` gives all subjects the same table."""
    found = [
        path
        for path, own in files.items()
        if all(_value(own, name) == _value(parts, name) for name in own.keys() & parts)
    ]
    if len(found) > 1:
        raise UserError(f"{pattern}: {found[0]} and {found[1]} match the same run. Use the parts that `runs` has.")
    return found[0] if found else filled_in(pattern, parts)

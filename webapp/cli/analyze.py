from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from analysis.errors import UserError
from webapp.cli.options import pool_option, study_argument, surplus_option, wave_option

if TYPE_CHECKING:
    from analysis.behavior.answers import Collected
    from webapp.study import ServerStudy

data_option = click.option(
    "--data", type=click.Path(exists=True, path_type=Path), help="An export, to use in place of the database."
)


@click.command()
@study_argument
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: results/ in the study]")
@pool_option
@wave_option
@surplus_option
@data_option
@click.option("--device", default="auto", show_default=True, help="Where to compute: auto, cpu, cuda:0, …")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, to spread searchlights over its workers.")
def analyze(
    study: Path,
    out: Path | None,
    pool: str | None,
    wave: int | None,
    surplus: bool,
    data: Path | None,
    device: str,
    scheduler: str | None,
) -> None:
    """Make RDMs, compare them, and write a report."""
    from analysis import pipeline
    from webapp.study import load_server_study

    loaded = load_server_study(study)
    out = out or loaded.resolve("results")
    if data and (wave or surplus):
        raise UserError(f"{data}: an export has its participants fixed. Give --wave and --surplus when you export.")
    (out / ".cache").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out / ".cache") as scratch:
        collected, collection, notes = collected_answers(loaded, data, Path(scratch), pool, wave, surplus)
        results = pipeline.analyze(loaded, out, device, collected, collection, notes, scheduler)
    if results.reused:
        click.echo("Nothing has changed since the last run, so its results stand.")
    for note in results.notes:
        click.echo(f"Note: {note}")
    click.echo(f"Report: {(out / 'report.html').resolve()}")


def collected_answers(
    study: ServerStudy,
    data: Path | None,
    scratch: Path,
    pool: str | None,
    wave: int | None = None,
    surplus: bool = False,
) -> tuple[dict[str, Collected], dict[str, Any], list[str]]:
    """The server's own answers go through an export too, so that both ways give the same results."""
    if not (data or study.tasks):
        return {}, {}, []
    from webapp.export.archive import read_export, unpacked
    from webapp.export.rows import Selection
    from webapp.export.tables import write_export
    from webapp.site import Site

    if data:
        collected, collection, notes = read_export(unpacked(data, scratch), study, data)
        if pool and collection and collection["pool"] != pool:
            raise UserError(f"{data}: it holds the {collection['pool']} pool, not {pool}. Export that pool instead.")
        return collected, collection, notes
    if not (site := Site(study)).has_tables():
        return {}, {}, ["No task has any answers yet."]
    write_export(site, Selection(pool or study.pool, wave, surplus), scratch, with_review=False)
    return read_export(scratch, study, scratch)

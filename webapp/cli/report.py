"""The command `report`."""

from pathlib import Path

import click

from webapp.cli.options import study_argument


@click.command()
@study_argument
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: results/ in the study]")
def report(study: Path, out: Path | None) -> None:
    """Draw the report again from the last analysis's results."""
    from analysis.report.analyze import draw_report
    from analysis.report.name_checks import notes_on_names

    results = draw_report(study, out)
    for note in notes_on_names(results):
        click.echo(f"Note: {note}")
    click.echo(f"Report: {(results.folder / 'report.html').resolve()}")

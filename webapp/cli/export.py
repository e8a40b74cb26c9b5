from pathlib import Path

import click

from analysis.errors import UserError
from webapp.cli.options import pool_option, site_with_tables, study_argument, surplus_option, waves_option


@click.command()
@study_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A folder, or a .zip file for one archive.")
@pool_option
@waves_option
@surplus_option
@click.option(
    "--recruiter-ids",
    "with_ids",
    is_flag=True,
    help="Write only the key from pseudonyms to recruiters' ids, to the .csv file --out.",
)
def export(study: Path, out: Path, pool: str | None, waves: tuple[str, ...], surplus: bool, with_ids: bool) -> None:
    """Write the answers as tidy tables, under pseudonyms."""
    from webapp.export.archive import write_archive, write_folder
    from webapp.export.ids import write_recruiter_ids
    from webapp.export.rows import Selection
    from webapp.export.waves import elsewhere_notes, parse_waves

    site = site_with_tables(study)
    wave, task_waves = parse_waves(waves)
    selection = Selection(pool or site.study.pool, wave, surplus, task_waves)
    if with_ids:
        if out.suffix.lower() != ".csv":
            raise UserError(f"{out}: recruiters' ids go in a file of their own. Give --out a name that ends in .csv.")
        if not write_recruiter_ids(site, selection.pool, out):
            click.echo(f"Warning: the {selection.pool} pool has nobody, so the table is empty.")
        click.echo(f"Wrote {out}. It identifies people: keep it apart from the data.")
        return
    write = write_archive if out.suffix.lower() == ".zip" else write_folder
    description = write(site.study, selection, out)
    for name, task in description["tasks"].items():
        click.echo(f"{name}, wave {task['wave']}: {task['included']} included, {len(task['left_out'])} left out")
        if not task["answers"]:
            click.echo(f"Warning: {name} has no answers in this wave and pool, so its tables are empty.")
        if task["too_large_for_rdms"]:
            click.echo(f"Note: {name}'s RDMs are too large for an export. `analyze` makes them from its tables.")
    for note in elsewhere_notes(description):
        click.echo(f"Note: {note}")
    click.echo(f"Wrote the {selection.pool} pool to {out}")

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
@click.option("--free-text", is_flag=True, help="Also write what participants typed, which may identify them.")
def export(
    study: Path, out: Path, pool: str | None, waves: tuple[str, ...], surplus: bool, with_ids: bool, free_text: bool
) -> None:
    """Write the answers as tidy tables, under pseudonyms."""
    from webapp.export.archive import write_archive, write_folder
    from webapp.export.ids import write_recruiter_ids
    from webapp.export.rows import Selection
    from webapp.export.waves import elsewhere_notes, parse_waves

    site = site_with_tables(study)
    wave, task_waves = parse_waves(waves)
    selection = Selection(pool or site.study.pool, wave, surplus, task_waves, free_text)
    if with_ids:
        if free_text:
            raise UserError("--recruiter-ids writes only the ids. For --free-text, export again to another --out.")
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
        if task.get("has_free_text") and free_text:
            click.echo(
                f"Warning: {name}.text.csv holds what participants typed. It may identify them: do not share it."
            )
        elif task.get("has_free_text"):
            click.echo(f"Note: {name}'s free text is not in the export. For it, add --free-text.")
    for note in elsewhere_notes(description):
        click.echo(f"Note: {note}")
    click.echo(f"Wrote the {selection.pool} pool to {out}")

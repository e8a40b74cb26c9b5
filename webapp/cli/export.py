from pathlib import Path

import click

from analysis.errors import UserError
from webapp.cli.options import pool_option, site_with_tables, study_argument, surplus_option, wave_option


@click.command()
@study_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A folder, or a .zip file for one archive.")
@pool_option
@wave_option
@surplus_option
@click.option(
    "--recruiter-ids",
    "with_ids",
    is_flag=True,
    help="Write only the key from pseudonyms to recruiters' ids, to the .csv file --out.",
)
def export(study: Path, out: Path, pool: str | None, wave: int | None, surplus: bool, with_ids: bool) -> None:
    """Write the answers as tidy tables, under pseudonyms."""
    from analysis.io.files import publishing, replacing
    from analysis.io.tables import write_table
    from webapp.export.archive import write_archive
    from webapp.export.rows import Selection
    from webapp.export.tables import elsewhere_notes, recruiter_ids, write_export

    site = site_with_tables(study)
    selection = Selection(pool or site.study.pool, wave, surplus)
    if with_ids:
        if out.suffix.lower() != ".csv":
            raise UserError(f"{out}: recruiters' ids go in a file of their own. Give --out a name that ends in .csv.")
        if out.exists() and any(file.exists() and out.samefile(file) for file in site.study.input_paths()):
            raise UserError(f"{out}: this input of the study would be overwritten. Choose another --out.")
        with replacing(out) as draft:
            draft.touch(mode=0o600)
            write_table(recruiter_ids(site, selection.pool), draft)
        click.echo(f"Wrote {out}. It identifies people: keep it apart from the data.")
        return
    if out.suffix.lower() == ".zip":
        description = write_archive(site.study, selection, out)
    else:
        with publishing(out, site.study.input_paths(), ".exported.json") as folder:
            description = write_export(site, selection, folder)
    for name, task in description["tasks"].items():
        click.echo(f"{name}, wave {task['wave']}: {task['included']} included, {len(task['left_out'])} left out")
        if task["too_large_for_rdms"]:
            click.echo(f"Note: {name}'s RDMs are too large for an export. `analyze` makes them from its tables.")
    for note in elsewhere_notes(description):
        click.echo(f"Note: {note}")
    click.echo(f"Wrote the {selection.pool} pool to {out}")

from pathlib import Path

import click


@click.command()
@click.argument("study", type=click.Path(path_type=Path))
@click.option("--stimuli", required=True, type=click.Path(path_type=Path), help="A folder of videos or images.")
def init(study: Path, stimuli: Path) -> None:
    """Start a study of a folder of stimuli, with the three tasks."""
    from webapp.study.new_study import write_new_study

    file = write_new_study(study, stimuli)
    click.echo(f"Wrote {file}. Put your approved consent text in {file.with_name('consent.md')}.")
    click.echo(f"Next: `facespace check {study}`, then `facespace serve {study}`.")

from pathlib import Path

import click


@click.command()
@click.argument("release", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("study", type=click.Path(path_type=Path))
def hyperface(release: Path, study: Path) -> None:
    """Make a study of the paper's own data.

    RELEASE is a downloaded copy of OpenNeuro ds007329, and STUDY a new folder. The scans stay in RELEASE.
    """
    from analysis.datasets.release_study import import_release

    for sentence in import_release(release, study):
        click.echo(sentence)
    click.echo(f"Wrote {study / 'study.toml'}. Next: `facespace analyze {study}`.")

import sys
from importlib.resources import files
from pathlib import Path

import click

from analysis.errors import UserError
from webapp.cli.analyze import analyze
from webapp.cli.options import open_site, study_argument
from webapp.cli.serve import serve

LAST_INPUT = "network/config.json"


@click.command()
@study_argument
@click.pass_context
def demo(context: click.Context, study: Path) -> None:
    """Build, simulate and analyse a synthetic study.

    On a terminal it then serves the study, so that you can do the tasks yourself.
    """
    from analysis.datasets.synthetic.demo_inputs import write_demo_inputs
    from analysis.datasets.synthetic.network import train_small_network
    from analysis.io.files import replacing
    from analysis.io.publishing import Output, publishing
    from webapp.simulation import Crowd, simulate
    from webapp.study.budget import budget
    from webapp.study.designs import draft_designs

    file = study if study.suffix.lower() == ".toml" else study / "study.toml"
    text = files("webapp").joinpath("demo_study.toml").read_text(encoding="utf-8")
    is_demo = file.exists() and file.read_bytes().startswith(text.partition("\n")[0].encode())
    if not is_demo and file.parent.exists() and any(file.parent.iterdir()):
        raise UserError(
            f"{file.parent}: the folder holds other files. Give the demo its own, as in `facespace demo demo`."
        )
    if not is_demo:
        with replacing(file) as draft:
            draft.write_text(text, encoding="utf-8")
    site = open_site(file)
    if not (file.parent / LAST_INPUT).exists():
        if site.has_tables():
            raise UserError(
                f"The database ({site.database}) belongs to another study. Unset FACESPACE_DATABASE_URL for the demo."
            )
        with publishing(file.parent, Output(".demo.json", LAST_INPUT)) as folder:
            write_demo_inputs(folder, site.study.seed)
            train_small_network(folder / "network", site.study.seed)
    for design in draft_designs(site.study):
        endings = simulate(site, design.name, Crowd(budget(design).workers, name="demo"))
        click.echo(f"{design.name}: {endings['finished']} simulated workers finished")
    context.invoke(analyze, study=file)
    if sys.stdout.isatty():
        context.invoke(serve, study=file)

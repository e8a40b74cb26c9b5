from pathlib import Path
from typing import Any

import click

from analysis.errors import UserError
from webapp.cli.options import open_site, study_argument

SHARE = click.FloatRange(0, 1)


@click.command()
@study_argument
@click.option("--task", required=True, help="A task or a session.")
@click.option("--participants", required=True, type=click.IntRange(1, 100_000))
@click.option("--url", help="A running server of this study.  [default: run the app in this process]")
@click.option("--careless", default=0.0, type=SHARE, help="The share who answer at random or always alike.")
@click.option("--dropout", default=0.0, type=SHARE, help="The share who stop part-way.")
@click.option(
    "--noise",
    default=1.0,
    type=click.FloatRange(0),
    show_default=True,
    help="How far workers stray from the planted truth: 0 is not at all, and 1 is like real raters.",
)
@click.option("--pace", default=0.0, type=click.FloatRange(0), help="Pause for this share of a human's time.")
@click.option("--at-once", default=8, type=click.IntRange(1, 2000), show_default=True, help="How many work together.")
def simulate(study: Path, task: str, url: str | None, **crowd: Any) -> None:
    """Send simulated workers through a task or a session, in their own pool."""
    from webapp import simulation

    if url and not url.startswith(("http://", "https://")):
        raise UserError(f"--url {url}: give the server's whole address, such as http://127.0.0.1:8000.")
    endings = simulation.simulate(open_site(study), task, simulation.Crowd(**crowd), url)
    click.echo(", ".join(f"{count} {ending}" for ending, count in endings.most_common()) + ".")
    click.echo("To see their answers, export or analyze with --pool simulated.")

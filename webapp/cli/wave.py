from pathlib import Path

import click

from analysis.errors import UserError
from webapp.cli.options import site_with_tables, study_argument


@click.command()
@study_argument
@click.option("--task", "tasks", multiple=True, help="Repeat it for several.  [default: every task with participants]")
def wave(study: Path, tasks: tuple[str, ...]) -> None:
    """Close a wave, such as a pilot, and start the next.

    The closed wave keeps its answers and the design that it ran under. The next one has the design that
    the study file has now, and empty quotas. A running server takes it up at once, though a new `url` or
    recruiter needs a restart. With --task, edits to other tasks wait for a restart too.
    """
    from webapp.storage.models import TaskRow
    from webapp.study.designs import has_participants, newest_design

    site = site_with_tables(study)
    for name in tasks:
        site.study.require_task(name)
    with site.database.read() as session:
        rows = [newest_design(session, name) for name in tasks or site.study.tasks]
        closing = {row.task: row for row in rows if row and has_participants(session, row)}
        paused = {name for name in closing if session.get_one(TaskRow, name).paused}
    if not closing:
        raise UserError("There is no wave to close, since nobody has taken part. Edit the study and serve it again.")
    site.take_over(only=tasks or None, next_wave=closing)
    for name, row in closing.items():
        state = "has begun, but entry is paused. Resume it on the task's dashboard" if name in paused else "is open"
        click.echo(f"{name}: wave {row.wave + 1} {state}.")
        click.echo(f"  For the closed one, export or analyze with --wave {name}={row.wave}.")
        if row.prolific_study:
            click.echo(
                f"  If its Prolific study still recruits, those workers join the new wave. "
                f"Pause and pay it with `facespace prolific pause` and `approve`, and --wave {row.wave}."
            )

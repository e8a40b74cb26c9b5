from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from webapp.cli.options import open_site, require_tasks, site_with_tables, study_argument, wave_option

if TYPE_CHECKING:
    from webapp.models import DesignRow
    from webapp.recruiters.prolific_api import ProlificApi
    from webapp.recruiters.proposal import Proposal
    from webapp.site import Site

yes_option = click.option("--yes", is_flag=True, help="Spend the money without asking.")
participant_option = click.option(
    "--participant", "pseudonyms", multiple=True, help="A pseudonym; repeat it for several.  [default: all]"
)


@click.group()
def prolific() -> None:
    """Recruit and pay on Prolific.

    It needs PROLIFIC_API_TOKEN. Whatever spends money says how much, and asks first.
    """


def prolific_command(action: Callable[..., Proposal | str]) -> click.Command:
    """Make a command of a function of a site, a task's wave and a client."""

    @prolific.command()
    @study_argument
    @click.option("--task", required=True)
    @wave_option
    @wraps(action)
    def command(study: Path, task: str, wave: int | None, yes: bool = False, **options: Any) -> None:
        from webapp.recruiters.prolific_api import ProlificApi

        # A price and a draft follow the study file as it is now. Paying must work whatever became of it.
        site = (
            require_tasks(open_site(study)).prepare()
            if action.__name__ in {"price", "create"}
            else site_with_tables(study)
        )
        with site.database.read() as session:
            row = site.design_row(session, task, wave)
        with ProlificApi() as api:
            outcome = action(site, row, api, **options)
            if not isinstance(outcome, str):
                click.echo(outcome.description)
                if not yes:
                    click.confirm("Go ahead?", abort=True)
                outcome = outcome.carry_out()
        click.echo(outcome)

    return command


@prolific_command
def price(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Show what the task would cost, with fees."""
    from webapp.recruiters import prolific_study

    return prolific_study.price(site, row, api)


@prolific_command
def create(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Create a draft study, which costs nothing."""
    from webapp.recruiters import prolific_study

    return prolific_study.create(site, row, api)


@prolific_command
@click.option("--id", "study_id", required=True)
def attach(site: Site, row: DesignRow, api: ProlificApi, study_id: str) -> str:
    """Use a study that was made on Prolific's site."""
    from webapp.recruiters import prolific_study

    return prolific_study.attach(site, row, api, study_id)


@prolific_command
@yes_option
def publish(site: Site, row: DesignRow, api: ProlificApi) -> Proposal:
    """Publish the draft."""
    from webapp.recruiters import prolific_study

    return prolific_study.publish(site, row, api)


@prolific_command
def pause(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Stop recruiting for now."""
    from webapp.recruiters import prolific_study

    return prolific_study.transition(site, row, api, "PAUSE")


@prolific_command
def resume(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Recruit again after a pause."""
    from webapp.recruiters import prolific_study

    return prolific_study.transition(site, row, api, "START")


@prolific_command
@click.option("--total", required=True, type=click.IntRange(1), help="The new number of places in all.")
@yes_option
def places(site: Site, row: DesignRow, api: ProlificApi, total: int) -> Proposal:
    """Add places."""
    from webapp.recruiters import prolific_study

    return prolific_study.add_places(site, row, api, total)


@prolific_command
def sync(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Compare submissions with stored trials, and free places."""
    from webapp.recruiters import prolific_pay

    return prolific_pay.status(site, row, api)


@prolific_command
@participant_option
@yes_option
def approve(site: Site, row: DesignRow, api: ProlificApi, pseudonyms: tuple[str, ...]) -> Proposal | str:
    """Approve those whose trials are all stored."""
    from webapp.recruiters import prolific_pay

    return prolific_pay.approve(site, row, api, pseudonyms)


@prolific_command
@click.option("--amount", required=True, help="For each worker, such as 1.50.")
@click.option("--label", default="bonus", show_default=True, help="Nobody gets two bonuses with one label.")
@participant_option
@yes_option
def bonus(
    site: Site, row: DesignRow, api: ProlificApi, amount: str, label: str, pseudonyms: tuple[str, ...]
) -> Proposal | str:
    """Pay a bonus to those who finished."""
    from webapp.recruiters import prolific_pay

    return prolific_pay.bonus(site, row, api, amount, label, pseudonyms)

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webapp.cli.options import open_site, study_argument

if TYPE_CHECKING:
    from webapp.study.file import ServerStudy


@click.command()
@study_argument
@click.option("--words", is_flag=True, help="Print only the words that workers see, as a [text] section to translate.")
def check(study: Path, words: bool) -> None:
    """Validate a study, prepare its media, and estimate its cost."""
    from webapp.study.budget import budget
    from webapp.study.designs import draft_designs, require_same_meaning
    from webapp.study.summary import describe_design, text_section

    site = open_site(study)
    loaded = site.study
    if words:
        click.echo(text_section(loaded))
        return
    designs = draft_designs(loaded)
    if designs and site.has_tables():
        with site.database.read() as session:
            for design in designs:
                require_same_meaning(session, loaded, design)
    click.echo(f"{loaded.name}: {len(loaded.stimulus_set.ids) or 'no listed'} stimuli")
    for design in designs:
        click.echo("\n  ".join(describe_design(loaded, design)))
    if designs:
        budgets = [budget(design) for design in designs]
        workers = sum(needs.workers for needs in budgets)
        cost = sum(needs.cost for needs in budgets)
        click.echo(f"\nIn all: {workers} workers and {cost:,.2f} {loaded.currency}, before the recruiter's fees.")
    if find_spec("torch"):
        _check_analysis(loaded)
    else:
        click.echo("This install has no torch, so the analysis's inputs were not checked.")
    click.echo("The study is ready.")


def _check_analysis(study: ServerStudy) -> None:
    from analysis.compute.progress import progress
    from analysis.io.media import first_frame
    from analysis.pipeline.brain.sources import open_brains
    from analysis.pipeline.networks import check_networks
    from analysis.pipeline.references import check_references
    from analysis.pipeline.sources import finished_sources

    sources = finished_sources(study, {})
    for source in sources:
        click.echo(f"{source.name} ({source.kind}): {sum(len(rdms) for rdms in source.sets.values())} RDMs")
    check_networks(study)
    check_references(study, sources, open_brains(study).region_names)
    if not study.tasks:  # with tasks, preparing the media has decoded every file
        for file in progress(study.stimulus_set.files.values(), "Opening stimuli"):
            first_frame(file)

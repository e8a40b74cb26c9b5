from __future__ import annotations

import json
import math
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webapp.cli.options import open_site, study_argument

if TYPE_CHECKING:
    from webapp.study.designs import Design
    from webapp.study.file import ServerStudy

LONG_MINUTES = 30


@click.command()
@study_argument
@click.option("--words", is_flag=True, help="Print only the words that workers see, as a [text] section to translate.")
def check(study: Path, words: bool) -> None:
    """Validate a study, prepare its media, and estimate its cost."""
    from webapp.study.budget import budget
    from webapp.study.designs import draft_designs, require_same_meaning

    site = open_site(study)
    loaded = site.study
    if words:
        click.echo(_text_section(loaded))
        return
    designs = draft_designs(loaded)
    if designs and site.has_tables():
        with site.database.read() as session:
            for design in designs:
                require_same_meaning(session, loaded, design)
    click.echo(f"{loaded.name}: {len(loaded.stimulus_set.ids) or 'no listed'} stimuli")
    for design in designs:
        click.echo("\n  ".join(_describe(loaded, design)))
    if designs:
        plans = [budget(design) for design in designs]
        total = f"{sum(plan.cost for plan in plans):,.2f} {loaded.currency}"
        click.echo(f"\nIn all: {sum(plan.workers for plan in plans)} workers and {total}, before the recruiter's fees.")
    if find_spec("torch"):
        _check_analysis(loaded)
    else:
        click.echo("This install has no torch, so the analysis's inputs were not checked.")
    click.echo("The study is ready.")


def _text_section(study: ServerStudy) -> str:
    from webapp.study.words import WORDS

    words = WORDS | {key: text for task in study.tasks.values() for key, text in task.WORDS.items()} | study.text
    return "\n".join(["[text]", *(f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in words.items())])


def _span(low: int, high: int) -> str:
    return f"{low}" if low == high else f"{low} to {high}"


def _describe(study: ServerStudy, design: Design) -> Iterator[str]:
    from webapp.study.budget import HOURLY_PAY, budget

    task, plan = design.task, budget(design)
    sizes = [len(members) for members in design.sets.values()]
    yield f"\n{design.name} ({task.kind})"
    yield (
        f"Sets:     {len(sizes)} of {_span(min(sizes), max(sizes))} stimuli; each worker does "
        f"{task.sets_per_participant}"
    )
    yield f"Workers:  {plan.workers} ({task.participants_per_set} a set), about {plan.minutes} minutes each"
    basis = f"{plan.reward:.2f} each" if task.reward else f"at {HOURLY_PAY} an hour; set `reward` for your own figure"
    yield f"Cost:     {plan.cost:,.2f} {study.currency} ({basis})"
    coverage = _coverage(study, design)
    if coverage:
        yield f"Coverage: {coverage}"
    width, height = task.least_window(max(sizes))
    yield f"Window:   at least {width} × {height} pixels"
    yield from (f"Warning:  {warning}" for warning in _warnings(design, plan.minutes))


def _coverage(study: ServerStudy, design: Design) -> str | None:
    from analysis.rdm import pair_count
    from webapp.study.budget import assured_share, workers_per_pair

    assured = assured_share(design)
    if assured < 1:
        # Which pairs a worker lacks is a matter of chance, so nothing is promised for any one pair.
        return f"each worker measures at least {math.floor(100 * assured)}% of the pairs among their stimuli"
    counts = workers_per_pair(design)
    measured = counts[counts > 0]
    if not len(measured):
        return None
    share = len(measured) / pair_count(len(study.stimulus_set.ids))
    if share < 1:
        share = min(share, 0.999)  # nearly all must not be rounded to all
    return f"{share:.1%} of all pairs, each by {_span(measured.min(), measured.max())} of the workers"


def _warnings(design: Design, minutes: int) -> Iterator[str]:
    from analysis.behavior.size import MOST_RDM_VALUES
    from webapp.study.translation import translation_warnings

    if minutes > LONG_MINUTES:
        yield f"Workers tire after {LONG_MINUTES} minutes. Use more sets, or give each worker a sample."
    if design.rdm_values(design.task.participants_per_set) > MOST_RDM_VALUES:
        yield f"Its RDMs would be over the {MOST_RDM_VALUES:,} values that `analyze` takes. Use more sets."
    # The set that is covered worst, which is nearly always the largest.
    sizes = {len(members) for members in design.sets.values()}
    hardest = min(sizes, key=lambda size: (design.task.assured_share(size, design.clip_seconds), -size))
    yield from design.task.warnings_for(hardest, design.clip_seconds)
    if design.consent_warning:
        yield design.consent_warning
    yield from translation_warnings(design)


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

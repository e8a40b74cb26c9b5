"""What `facespace check` says of each task: its size, cost and coverage, and what is unwise about it."""

import json
import math
from collections.abc import Iterator

from analysis.behavior.size import MAX_RDM_VALUES
from analysis.rdm import pair_count
from webapp.study.budget import HOURLY_PAY, assured_share, budget, workers_per_pair
from webapp.study.designs import Design
from webapp.study.file import ServerStudy
from webapp.study.translation import translation_warnings
from webapp.study.words import WORDS

LONG_MINUTES = 30


def text_section(study: ServerStudy) -> str:
    """Return every word that the study's workers can see, as a `[text]` section to translate."""
    words = WORDS | {key: text for task in study.tasks.values() for key, text in task.WORDS.items()} | study.text
    return "\n".join(["[text]", *(f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in words.items())])


def _span(low: int, high: int) -> str:
    return f"{low}" if low == high else f"{low} to {high}"


def describe_design(study: ServerStudy, design: Design) -> Iterator[str]:
    """Yield a heading with the task's name, and then a line for each fact and each warning."""
    task = design.task
    needs = budget(design)
    sizes = [len(members) for members in design.sets.values()]
    yield f"\n{design.name} ({task.kind})"
    yield (
        f"Sets:     {len(sizes)} of {_span(min(sizes), max(sizes))} stimuli; each worker does "
        f"{task.sets_per_participant}"
    )
    yield f"Workers:  {needs.workers} ({task.participants_per_set} a set), about {needs.minutes} minutes each"
    basis = f"{needs.reward:.2f} each" if task.reward else f"at {HOURLY_PAY} an hour; set `reward` for your own figure"
    yield f"Cost:     {needs.cost:,.2f} {study.currency} ({basis})"
    coverage = _coverage(study, design)
    if coverage:
        yield f"Coverage: {coverage}"
    width, height = task.least_window(max(sizes))
    yield f"Window:   at least {width} × {height} pixels"
    yield from (f"Warning:  {warning}" for warning in _warnings(design, needs.minutes))


def _coverage(study: ServerStudy, design: Design) -> str | None:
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
    if minutes > LONG_MINUTES:
        yield f"Workers tire after {LONG_MINUTES} minutes. Use more sets, or give each worker a sample."
    if design.rdm_values(design.task.participants_per_set) > MAX_RDM_VALUES:
        yield f"Its RDMs would be over the {MAX_RDM_VALUES:,} values that `analyze` takes. Use more sets."
    # The set that is covered worst, which is nearly always the largest.
    sizes = {len(members) for members in design.sets.values()}
    hardest = min(sizes, key=lambda size: (design.task.assured_share(size, design.clip_seconds), -size))
    yield from design.task.warnings_for(hardest, design.clip_seconds)
    if design.consent_warning:
        yield design.consent_warning
    yield from translation_warnings(design)

"""Check the sources, attributes and other words of the study that `[report]` names."""

from collections.abc import Collection
from difflib import get_close_matches

from analysis.errors import UserError, suggestion
from analysis.study.file import Study

NEAR_MISS = 0.8  # difflib's likeness, from which an unknown word is taken for a slip


def check_report(study: Study, sources: Collection[str], words: Collection[str]) -> None:
    """Refuse a `[report]` that misspells a source or an attribute.

    Parameters
    ----------
    study : Study
    sources : collection of str
        The names of the sources that are known so far.
    words : collection of str
        The layers, categories and other names that are known so far.
    """
    sections = [*study.source_names(), *study.task_names]
    known = {*sources, *sections}

    def is_source(name: str) -> bool:
        # A section also gives sources such as `<task>_<question>`, which may have no data yet.
        return name.partition("/")[0] in known or any(name.startswith(f"{section}_") for section in sections)

    for name in study.report.order:
        if not is_source(name):
            raise UserError(
                f"{study.path}: report.order: there is no source '{name}'. {suggestion(name, sorted(known))} "
                "The order of an attribute's categories goes under report.categories."
            )
    # Any other word may be a layer or an answer that is yet to come, so only a near miss is refused.
    spelled = [*sorted(known), *study.stimuli.attributes]
    for key, name in _named(study):
        nearest = get_close_matches(name, spelled, 1, NEAR_MISS)
        if nearest and not (is_source(name) or name in words or name in spelled):
            raise UserError(f"{study.path}: {key}: nothing is called '{name}'. Did you mean '{nearest[0]}'?")


def unused_names(study: Study, words: Collection[str]) -> list[str]:
    """Return a note for each name in the study's `[report]` that is none of the `words` in its results."""
    named = _named(study)
    for attribute, categories in study.report.categories.items():
        named += [(f"report.categories.{attribute}", category) for category in categories]
    return [
        f"{key}: nothing in these results is called '{name}', so it has no effect. {suggestion(name, sorted(words))}"
        for key, name in named
        if name not in words
    ]


def _named(study: Study) -> list[tuple[str, str]]:
    """Return each key of `[report]` with each name that it has."""
    report = study.report
    tables = {"names": list(report.names), "colours": list(report.colours), "categories": list(report.categories)}
    return [(f"report.{key}", name) for key, table in tables.items() for name in table]

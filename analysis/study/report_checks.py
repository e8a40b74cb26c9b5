"""Check what `[report]` names: its colours, its style, and the study's own words."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from analysis.errors import UserError, suggestion
from analysis.study.file import Study

NEAR_MISS = 0.8  # difflib's likeness, from which an unknown word is taken for a slip


def check_report(study: Study, sources: Collection[str], words: Collection[str]) -> None:
    """Refuse a `[report]` that cannot be drawn, or that misspells a source or an attribute.

    Parameters
    ----------
    study : Study
    sources : collection of str
        The names of the sources that are known so far.
    words : collection of str
        The layers, categories and other names that are known so far.
    """
    _check_colours(study)
    style_settings(study)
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
    tables = {"names": study.report.names, "colours": study.report.colours, "categories": study.report.categories}
    return [(f"report.{key}", name) for key, table in tables.items() for name in table]


def _check_colours(study: Study) -> None:
    if not study.report.colours:
        return
    from matplotlib.colors import CSS4_COLORS, is_color_like

    for name, colour in study.report.colours.items():
        if not is_color_like(colour):
            nearest = get_close_matches(colour.lower(), CSS4_COLORS, 1) or ["darkorange"]
            raise UserError(
                f"{study.path}: report.colours.{name}: '{colour}' is no colour. "
                f'Write a code such as "#0072B2", or a name such as "{nearest[0]}".'
            )


def style_settings(study: Study) -> dict[str, Any]:
    """Return the Matplotlib settings of the study's `style`, which are none if it names no style."""
    name = study.report.style
    if name in (None, "default"):
        return {}
    import matplotlib.style

    where = f"{study.path}: report.style"
    file = study.resolve(str(name))
    if name in matplotlib.style.library:
        return dict(matplotlib.style.library[name])
    if not file.is_file():
        raise UserError(
            f"{where}: '{name}' is none of Matplotlib's styles, and there is no file {file}. "
            f"{suggestion(str(name), matplotlib.style.available)}"
        )
    try:
        settings = matplotlib.rc_params_from_file(file, fail_on_error=True, use_default_template=False)
    except ValueError as error:
        raise UserError(f"{where}: {file} cannot be used ({error}). Correct that, and save it as UTF-8.") from error
    if not settings:
        raise UserError(f"{where}: {file} sets nothing. Give it lines such as `font.size: 7`.")
    return dict(settings)

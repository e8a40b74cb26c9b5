"""Check the colours and read the style of `[report]`. Matplotlib is imported only if it names any."""

from difflib import get_close_matches
from typing import Any

from analysis.errors import UserError, suggestion
from analysis.study.file import Study


def check_style(study: Study) -> None:
    """Refuse a colour or a style that Matplotlib cannot use."""
    _check_colours(study)
    style_settings(study)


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
        return {str(key): value for key, value in matplotlib.style.library[name].items()}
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
    return {str(key): value for key, value in settings.items()}

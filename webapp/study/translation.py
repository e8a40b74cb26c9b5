"""Find the English that is left in a task which is meant to run in another language."""

import re

from analysis.errors import listing
from webapp.study.designs import Design
from webapp.study.words import CONSENT, WORDS


def translation_warnings(design: Design) -> list[str]:
    """Say which built-in English a task's workers would see.

    Parameters
    ----------
    design : Design
        From `draft_designs`, so that it holds what the task inherits from the study.

    Returns
    -------
    list of str
        Each with its remedy. Empty for a task in English.
    """
    task = design.task
    if re.split("[-_]", task.language or "en")[0].lower() == "en":
        return []
    problem = f"The language is '{task.language}', but workers see"
    warnings = []

    defaults = {name: field.default for name, field in type(task).model_fields.items()}
    settings = [f"`{name}`" for name in task.WORDED_SETTINGS if getattr(task, name) in (defaults[name], "")]
    if (task.consent or CONSENT).strip() == CONSENT.strip():
        settings.insert(0, "`consent`")
    if settings:
        warnings.append(f"{problem} the built-in English {', '.join(settings)}. Set each in that language.")

    words = [key for key, english in (WORDS | task.WORDS).items() if _is_untranslated(task.text.get(key), english)]
    if task.title and "title" in words:
        words.remove("title")
    if words:
        warnings.append(
            f"{problem} English for {len(words)} of the words in [text]: {listing(words)}. "
            "`facespace check --words` prints them all, ready to translate."
        )
    return warnings


def _is_untranslated(text: str | None, english: str) -> bool:
    """One word may be the same in two languages, as "Start" is. A phrase that is the same was pasted and forgotten."""
    is_phrase = len(re.findall(r"(?<![{\w])[A-Za-z]+", english)) > 1
    return text is None or (text == english and is_phrase)

"""The pages that a worker can reach, in the study's language."""

import re
from difflib import get_close_matches
from pathlib import Path

from flask import current_app, render_template, request

from webapp.collection.entry import accepted_recruiters
from webapp.collection.sessions import instructions_html, task_for_browser, to_html
from webapp.current import current_site
from webapp.recruiters import BUILT_IN, choose_recruiter
from webapp.recruiters.base import BadLink, Query
from webapp.study.designs import Design
from webapp.study.words import CONSENT, WORDS

RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}


def _direction(language: str) -> str:
    return "rtl" if re.split("[-_]", language.lower())[0] in RIGHT_TO_LEFT else "ltr"


def _about_the_link(design: Design, query: Query) -> dict[str, bool]:
    """What the page does differently for this link's recruiter, whichever others the task has."""
    site = current_site()
    recruiters = accepted_recruiters(site, design, query.get("pool", "live"))
    gives_back = any(recruiter.GIVES_BACK and recruiter.recognises(query) for recruiter in BUILT_IN.values())
    try:
        recruiter = recruiters[choose_recruiter(query, recruiters, site.study.recruiters)]
    except BadLink:  # the page's script is told why when it arrives
        return {"givesBack": gives_back}
    return {
        "givesBack": gives_back,
        "sharedComputer": recruiter.is_shared_computer,
        "linkHasId": recruiter.recognises(query),
    }


def task_page(design: Design, query: Query) -> str:
    """Render the page whose script runs a task.

    Parameters
    ----------
    design : Design
        The task's open design.
    query : mapping of str to str
        The link's parameters, with lower-case names.
    """
    page = task_for_browser(design) | _about_the_link(design, query)
    page |= {
        "name": design.name,
        "consent": to_html(design.task.consent or CONSENT),
        "instructions": instructions_html(design),
    }
    # Every kind's, since someone who began in an earlier wave may have another kind.
    static = Path(str(current_app.static_folder))
    sheets = [f"{part}/{file.name}" for part in ("worker", "tasks") for file in sorted((static / part).glob("*.css"))]
    language = design.task.language or "en"
    title = design.task.title or (WORDS | design.task.text)["title"]
    return render_template(
        "task.html", page=page, title=title, sheets=sheets, language=language, direction=_direction(language)
    )


def message_page(title_word: str, word: str) -> str:
    """Render one sentence, such as that a link is mistyped. It needs no database.

    Parameters
    ----------
    title_word, word : str
        Keys of `WORDS`. Their text is that of the task whose link is most like the request's, or else the study's.
    """
    study = current_site().study
    language = study.language
    words = WORDS | study.text
    nearest = get_close_matches(request.path, [f"/t/{name}" for name in study.tasks], n=1, cutoff=0)
    if nearest and request.path.startswith("/t/"):
        task = study.tasks[nearest[0].removeprefix("/t/")]
        language = task.language or language
        words = words | task.text
    return render_template(
        "message.html", title=words[title_word], message=words[word], language=language, direction=_direction(language)
    )

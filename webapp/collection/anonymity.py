"""Take recruiters' ids out of the free text that an export holds, such as the reason for an exclusion."""

import re
from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.storage.models import Participant, SessionRow

HIDDEN = "[id]"
MIN_ID_LENGTH = 3  # a shorter one, such as 2, is more likely a word or a count, unless it is the participant's
MIN_PART_LENGTH = 6  # an id this long is found inside other words too, and so are parts of ids
# Ids of Prolific, MTurk and Connect, and email addresses. They may belong to someone who was erased or never joined.
ID_SHAPES = re.compile(
    r"(?i:[0-9a-f]{24,}) | \bA(?=[A-Z]*[0-9])[A-Z0-9]{10,}\b | [\w.+-]+@[\w-]+(\.[\w-]+)+",
    re.VERBOSE,
)


def ids_of(person: Participant) -> list[str]:
    """Return every id that the recruiter gave for `person`."""
    return [str(value) for value in person.ids.values() if value]


def all_ids(session: Session) -> set[str]:
    """Return the ids of everyone in the database of `session`, in lower case. One reason may name another worker."""
    stored = session.scalars(select(SessionRow.ids))
    ids = {str(value).lower() for person in stored for value in person.values() if value}
    return {known for known in ids if len(known) >= MIN_ID_LENGTH}


def without_ids(text: str, ids: Iterable[str] = ()) -> str:
    """Return a text with `HIDDEN` in place of each id.

    Parameters
    ----------
    text : str
        What a researcher typed.
    ids : iterable of str
        Known ids, which are found in any letter case. Anything else that is shaped like an id goes too.
    """
    ids = [known.lower() for known in ids]
    lowered = text.lower()
    patterns = [ID_SHAPES]
    for known in ids:
        if known in lowered:
            pattern = re.escape(known)
            if len(known) < MIN_PART_LENGTH:
                pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"  # with no letter or digit on either side
            patterns.append(re.compile(pattern, re.IGNORECASE))
    spans = [match.span() for pattern in patterns for match in pattern.finditer(text)]
    for word in re.finditer(rf"[^\W_]{{{MIN_PART_LENGTH},}}", text):  # such as the first digits of a long id
        part = word[0].lower()
        if not part.isalpha() and any(part in known for known in ids):
            spans.append(word.span())
    return _hide(text, spans)


def _hide(text: str, spans: list[tuple[int, int]]) -> str:
    """Put `HIDDEN` in place of each span of `text`. Spans that overlap become one."""
    pieces = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*pieces, text[done:]])

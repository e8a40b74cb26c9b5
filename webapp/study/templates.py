"""The designs that `facespace init --template` offers, sized for the stimuli at hand. Their text is in starters/."""

import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from webapp.study.forecast import forecast_task
from webapp.tasks import Task, parse_task
from webapp.tasks.base import Trial

MAX_SET_SIZE = 1000
REPEATED_SHARE = 0.1
MIN_REPEATS = 10  # fewer say little about a rater
MIN_QUOTA = 10
MAX_TRIPLETS_PER_STIMULUS = 5  # for one worker, so that a small set is not shown over and over


@dataclass(frozen=True)
class StudyTemplate:
    """One design.

    Attributes
    ----------
    sections : callable
        `sections(n_stimuli, clip_seconds)` returns its tasks and sessions as TOML.
    min_stimuli : int
    files : tuple of str
        Those of starters/ that go beside the study file.
    """

    sections: Callable[[int, float], str]
    min_stimuli: int = 3
    files: tuple[str, ...] = ()


def starter_text(name: str) -> str:
    """Return the text of the file in starters/ with this `name`."""
    return (files(__package__) / "starters" / name).read_text(encoding="utf-8")


class _Draft:
    """A template whose numbers are found one after another. Those that are not known yet stand at 1."""

    def __init__(self, name: str, n_stimuli: int, clip_seconds: float) -> None:
        self.template = Template(starter_text(name))
        self.clip_seconds = clip_seconds
        self.numbers = dict.fromkeys(self.template.get_identifiers(), 1)
        self.numbers["sets"] = math.ceil(n_stimuli / MAX_SET_SIZE)
        self.set_size = math.ceil(n_stimuli / self.numbers["sets"])

    def text(self) -> str:
        return self.template.substitute(self.numbers)

    def task(self, name: str) -> Task:
        return parse_task(tomllib.loads(self.text())["tasks"][name])

    def trials_in(self, name: str, minutes: float) -> int:
        return int(60 * minutes / self.task(name).seconds(Trial("", "main", []), self.clip_seconds))

    def fit_ratings(self, minutes: float) -> None:
        n_trials = self.trials_in("traits", minutes)
        repeated = max(MIN_REPEATS, round(REPEATED_SHARE * min(n_trials, self.set_size)))
        self.numbers["rated"] = min(self.set_size, n_trials - repeated)
        self.numbers["repeated"] = min(repeated, self.numbers["rated"])

    def quota(self, name: str) -> int:
        """Return the `participants_per_set` with which a task reaches its target, if raters agree as is typical."""
        forecasts = forecast_task(self.task(name), [self.set_size])
        return max(MIN_QUOTA, *(forecast.needed_per_set or 0 for forecast in forecasts))


def _first_impressions(n_stimuli: int, clip_seconds: float) -> str:
    draft = _Draft("first-impressions.toml", n_stimuli, clip_seconds)
    draft.fit_ratings(minutes=15.5)
    draft.numbers["triplets"] = min(draft.trials_in("odd", minutes=7), MAX_TRIPLETS_PER_STIMULUS * draft.set_size)
    # Every worker does both tasks, so the ratings have as many places as the two conditions together.
    per_condition = max(draft.quota("odd"), math.ceil(draft.quota("traits") / 2))
    draft.numbers["odd_quota"] = per_condition
    draft.numbers["traits_quota"] = 2 * per_condition
    return draft.text()


def _traits(n_stimuli: int, clip_seconds: float) -> str:
    draft = _Draft("traits.toml", n_stimuli, clip_seconds)
    draft.fit_ratings(minutes=12)
    draft.numbers["traits_quota"] = draft.quota("traits")
    return draft.text()


FIRST_IMPRESSIONS = StudyTemplate(_first_impressions, min_stimuli=4, files=("debrief.md",))
TRAITS = StudyTemplate(_traits)

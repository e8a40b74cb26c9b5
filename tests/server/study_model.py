"""The manual's rules for who is analysed, on plain facts. It shares no code with the server, and keeps no history."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import product

IDLE_SECONDS = 20 * 60


@dataclass(eq=False)
class Person:
    places: set[tuple[str, int]]  # each a set and a slot
    last_seen: float
    went_idle: bool = False
    finished_at: float | None = None
    excluded: bool = False
    on_prolific: str | None = None  # as of the last time that the server asked
    overruled: str | None = None
    screened_out: bool = False

    @property
    def is_left_out(self):
        withdrawn = self.on_prolific in {"RETURNED", "REJECTED"} and self.on_prolific != self.overruled
        return self.excluded or bool(self.finished_at and withdrawn)

    @property
    def is_released(self):
        return not self.finished_at and self.on_prolific in {"RETURNED", "REJECTED", "TIMED-OUT"}

    def is_idle(self, now):
        return not self.finished_at and now - self.last_seen > IDLE_SECONDS


@dataclass
class Model:
    sets: list[str]
    quota: int
    sets_each: int
    has_samples: bool
    people: list[Person] = field(default_factory=list)  # in the order of joining

    def fits(self, people):
        places = [place for person in people for place in person.places]
        if self.has_samples and len(set(places)) < len(places):
            return False
        return all(count <= self.quota for count in Counter(name for name, _ in places).values())

    def holders(self, now):
        wanting = [p for p in self.people if not (p.screened_out or p.is_left_out or p.is_released or p.is_idle(now))]
        steady = [person for person in wanting if not person.went_idle]

        def keeps_place(person):
            later = steady[steady.index(person) + 1 :]
            return not any(person.places & other.places and keeps_place(other) for other in later)

        keeping = list(filter(keeps_place, steady))
        queue = sorted((p for p in wanting if p not in keeping), key=lambda person: person.finished_at or math.inf)
        # Of all the ways to fill what is left, the first that fits favours the front of the queue most.
        for choice in product([True, False], repeat=len(queue)):
            chosen = keeping + [person for person, is_in in zip(queue, choice, strict=True) if is_in]
            if self.fits(chosen):
                return chosen
        raise AssertionError("the server gave out more places than there are")

    def analysed(self, now):
        return [person for person in self.holders(now) if person.finished_at]

    def gaps(self, people):
        filled = Counter(name for person in people for name, _ in person.places)
        return [self.quota - filled[name] for name in self.sets]

    def has_room(self, now):
        return any(self.gaps(self.holders(now)))

    def workers_needed(self, now):
        gaps = self.gaps(self.analysed(now))
        return max(*gaps, math.ceil(sum(gaps) / self.sets_each))

    def status(self, person, now):
        if person.screened_out:
            return "sent_out"
        has_place = person.is_left_out or person in self.holders(now)
        if person.finished_at:
            return "complete" if has_place else "surplus"
        if person.is_released:
            return "released"
        return "active" if has_place and not person.is_idle(now) else "expired"


class SessionModel(Model):
    """A session in which everybody takes one of two sets, one of two conditions and one of two orders.

    Here a place is a quota's name and a slot, and a person has finished only after their last step.
    """

    def __init__(self):
        sets = ["traits/1/", "traits/2/"]
        self.conditions = ["seen/all/upright", "seen/all/inverted"]  # each slot of these has a sample of its own
        orders = ["rate/screen > traits > seen/", "rate/screen > seen > traits/"]
        super().__init__([*sets, *self.conditions, *orders], quota=2, sets_each=3, has_samples=False)

    def fits(self, people):
        samples = [place for person in people for place in person.places if place[0] in self.conditions]
        return len(set(samples)) == len(samples) and super().fits(people)

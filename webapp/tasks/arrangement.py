"""Drag the faces into a circle, so that similar ones lie close together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from analysis.behavior.adaptive import lift_the_weakest
from analysis.behavior.arrangement import trial_distances
from analysis.study import Behavior
from webapp.tasks.base import Answer, Hints, History, Place, Strict, Task, Trial

if TYPE_CHECKING:
    from analysis.synthetic.observers import Observer

CROWDED_SCREEN, MOST_ON_SCREEN = 60, 120
MOST_MOVES = 4000
MOST_ADAPTIVE_TRIALS = 500
RIM = 1.001  # the browser rounds positions
SECONDS_PER_PLACEMENT = 4.0

Point = Annotated[list[float], Field(min_length=2, max_length=2)]


class Move(Strict):
    face: int = Field(ge=0)
    to: Point | None
    ms: int = Field(ge=0, lt=2**31)


class Arranged(Strict):
    positions: list[Point]
    moves: list[Move] = Field([], max_length=MOST_MOVES)


class Arrangement(Task):
    FEWEST_STIMULI: ClassVar[int] = 3
    TABLES: ClassVar = {
        "": {
            "stimulus": "The stimulus's id.",
            "x": "The thumbnail's centre. The arena is the unit circle, and x grows to the right.",
            "y": "The thumbnail's centre. y grows upwards.",
        },
        "moves": {
            "move": "The order of the moves within the trial, from 1.",
            "stimulus": "The stimulus that moved.",
            "x": "Where it was put down. Empty if it went back outside the circle.",
            "y": "Where it was put down. Empty if it went back outside the circle.",
            "ms": "Milliseconds since the trial began.",
        },
    }
    WORDS: ClassVar = {
        "face_outside": "Face {number}, outside the circle",
        "face_inside": "Face {number}, at {x} across and {y} up",
        "placed": "{placed} of {total} in the circle",
        "unwatched": "Play the faces marked ▶",
        "undo": "Undo",
        "replay": "Show again",
        "send_back": "Send to back",
        "attention_left": "To show that you are reading: put all the faces in the left half of the circle.",
        "attention_right": "To show that you are reading: put all the faces in the right half of the circle.",
        "arrangement_controls": (
            "Right-click a face to see it again. Shift-click, or drag a box, to move several at once. "
            "Double-click a face to reach the one below it. "
            "Keyboard: Tab picks a face, arrows move it, Enter shows it, Space selects it, Ctrl+Z undoes."
        ),
        "arrangement_touch": (
            "To see a face again, tap it and then “{replay}”. Drag a box around several faces to move them at once. "
            "To reach a covered face, tap the top one and then “{send_back}”."
        ),
    }

    prompt: str = "Drag the faces into the circle. Put similar faces close together."
    min_window: tuple[PositiveInt, PositiveInt] = (740, 540)
    adaptive: bool = False
    budget_minutes: PositiveFloat = 15
    stimuli_per_trial: int = Field(60, ge=3, le=MOST_ON_SCREEN)

    def fault_with(self, set_size: int) -> str | None:
        if not self.adaptive and min(set_size, self.stimuli_per_participant or set_size) > MOST_ON_SCREEN:
            return (
                f"{set_size} stimuli do not fit one screen (the limit is {MOST_ON_SCREEN}). "
                "Use more `sets`, `stimuli_per_participant` or `adaptive = true`"
            )
        return super().fault_with(set_size)

    def warning_for(self, set_size: int) -> str | None:
        shown = min(set_size, self.stimuli_per_participant or set_size)
        if min(shown, self.stimuli_per_trial if self.adaptive else shown) > CROWDED_SCREEN:
            return f"With over {CROWDED_SCREEN} faces at once, the thumbnails are small on a laptop."
        return None

    def main_trials(self, place: Place, stimuli: Sequence[str], seed: int, rng: Random) -> list[Trial]:
        own = self.stimuli_of(place, stimuli, seed)
        count = min(len(own), self.stimuli_per_trial) if self.adaptive else len(own)
        return [Trial(place.set, "main", rng.sample(own, count), {"budget_used": 0} if self.adaptive else None)]

    @property
    def adapts(self) -> bool:
        return self.adaptive

    def follow_up(self, stimuli: Sequence[str], history: History, rng: Random) -> Trial | None:
        used = sum(seconds for _, _, seconds in history) / (60 * self.budget_minutes)
        if used >= 1 or len(history) >= MOST_ADAPTIVE_TRIALS:
            return None
        index = {stimulus: place for place, stimulus in enumerate(stimuli)}
        distances = [
            trial_distances(np.array([index[s] for s in trial.stimuli]), np.array(answer["positions"]), len(stimuli))
            for trial, answer, _ in history
        ]
        chosen = lift_the_weakest(distances, len(stimuli), self.stimuli_per_trial)
        if chosen is None:
            return None
        rng.shuffle(chosen)
        return Trial(history[0][0].set, "main", [stimuli[place] for place in chosen], {"budget_used": round(used, 3)})

    def example(self, stimuli: list[str], rng: Random) -> list[str]:
        return rng.sample(stimuli, min(4, len(stimuli)))

    def instruction(self, rng: Random) -> str:
        return rng.choice(["left", "right"])

    def default_instructions(self, has_video: bool) -> str:
        looking = "watch its clip" if has_video else "see it enlarged"
        return (
            "You will see faces around a white circle.\n\n"
            f"1. Point at a face, or tap it, to {looking}.\n"
            "2. Drag every face into the circle.\n"
            "3. Put faces that **look alike close together**, and faces that look different far apart.\n\n"
            "Use the whole circle. There are no right or wrong answers."
        )

    def browser_settings(self) -> dict[str, Any]:
        hints = Hints(mouse=["arrangement_controls"], touch=["arrangement_touch"])
        return {"prompt": self.prompt, "hints": hints._asdict()}

    def check_answer(self, trial: Trial, answer: Answer) -> None:
        arranged = Arranged.model_validate(answer)
        if len(arranged.positions) != len(trial.stimuli):
            raise ValueError(f"the trial has {len(trial.stimuli)} stimuli, not {len(arranged.positions)}")
        if any(move.face >= len(trial.stimuli) for move in arranged.moves):
            raise ValueError("a move names a stimulus that is not in the trial")
        points = [*arranged.positions, *(move.to for move in arranged.moves if move.to)]
        if any(math.hypot(*point) > RIM for point in points):
            raise ValueError("a position is outside the arena")

    def passes(self, trial: Trial, answer: Answer) -> bool:
        return all((x > 0) == (trial.detail == "right") for x, _ in answer["positions"])

    def rows(self, table: str, trial: Trial, answer: Answer) -> Iterable[tuple[Any, ...]]:
        if table == "moves":
            moves = enumerate(answer.get("moves", []), 1)
            return [(n, trial.stimuli[move["face"]], *(move["to"] or (None, None)), move["ms"]) for n, move in moves]
        return [(stimulus, *point) for stimulus, point in zip(trial.stimuli, answer["positions"], strict=True)]

    def behavior(self, file: str) -> Behavior:
        return Behavior.model_validate({"kind": "arrangement", "file": file})

    def seconds(self, trial: Trial, clip_seconds: float) -> float:
        return len(trial.stimuli) * (clip_seconds + SECONDS_PER_PLACEMENT)

    def total_seconds(self, trials: Sequence[Trial], clip_seconds: float) -> float:
        first_rounds = [self.seconds(trial, clip_seconds) for trial in trials if trial.role == "main"]
        later_rounds = sum(max(0, 60 * self.budget_minutes - seconds) for seconds in first_rounds)
        return super().total_seconds(trials, clip_seconds) + later_rounds * self.adaptive

    def simulate(self, trial: Trial, observer: Observer) -> Answer:
        points = observer.arrange(trial.stimuli)
        if trial.role == "attention" and not observer.careless:
            points = points * 0.4 + (0.5 if trial.detail == "right" else -0.5, 0)
        return {"positions": points.round(4).tolist()}


TASK = Arrangement

"""Answer a few questions about one face at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from random import Random
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from analysis.behavior.kinds import Behavior
from analysis.io.settings import Name, Section, WholeScale
from analysis.io.tables import label_key
from webapp.tasks.base import Answer, BrowserSettings, Hints, Place, Row, Starter, Strict, Task, Trial
from webapp.tasks.keys import answer_keys, can_go_on

if TYPE_CHECKING:
    from analysis.datasets.synthetic.observers import Observer

MAX_OPTIONS = 21
SECONDS_PER_QUESTION = 2.2
SECONDS_PER_LOOK = 1.5

STARTER_SECTION = """\
[tasks.rate]                 # gender, age, ethnicity, expression and head orientation
kind = "rating"
sets = {sets}
participants_per_set = 8
"""


class Question(Section):
    """A choice among `options`, or a `scale` whose ends are labelled `low` and `high`."""

    name: Name
    prompt: str
    options: list[str] | None = None
    scale: WholeScale | None = None
    low: str = ""
    high: str = ""

    @model_validator(mode="after")
    def _choice_or_scale(self) -> Self:
        if (self.options is None) == (self.scale is None):
            raise ValueError("give either `options` (a choice) or `scale` (such as [1, 7])")
        count = self.scale[1] - self.scale[0] + 1 if self.scale else len(self.answers)
        if not 2 <= count <= MAX_OPTIONS or len(set(map(label_key, self.answers)) - {""}) != count:
            raise ValueError(f"give 2 to {MAX_OPTIONS} different answers")
        return self

    @property
    def answers(self) -> list[str]:
        """The options, or the scale's values as text."""
        if self.scale:
            low, high = self.scale
            return [str(value) for value in range(low, high + 1)]
        return self.options or []

    @property
    def keys(self) -> list[str]:
        """What to type for each answer."""
        return answer_keys(self.answers)

    def for_browser(self) -> BrowserSettings:
        """Return the question as static/tasks/rating.js takes it."""
        shown = self.model_dump(include={"prompt", "low", "high"})
        return shown | {"answers": self.answers, "keys": self.keys, "isScale": bool(self.scale)}


def _choice(name: str, prompt: str, options: str) -> Question:
    return Question(name=name, prompt=prompt, options=options.split(", "))


PAPER_QUESTIONS = [
    _choice("gender", "Gender", "Male, Female"),
    _choice("age", "Age", "0 to 10, 11 to 20, 21 to 30, 31 to 40, 41 to 50, 51 to 60, 61 to 70, 70+"),
    _choice("ethnicity", "Ethnicity", "White, Black or African American, Asian, Indian, Hispanic or Latino, Other"),
    _choice("expression", "Expression", "Neutral, Happiness, Surprise, Anger, Disgust, Sadness, Fear"),
    _choice("head_orientation", "Overall head orientation", "Mostly Left, Mostly Center, Mostly Right"),
]


class Chosen(Strict):
    """The answer to a trial."""

    choices: list[int]  # for each question, the index of its answer


class Rating(Task):
    """The same questions about each face of a set, by default those of the paper."""

    MIN_STIMULI: ClassVar[int] = 1
    STARTER: ClassVar = Starter(rank=2, section=STARTER_SECTION, max_set_size=60)
    TABLES: ClassVar = {
        "": {
            "stimulus": "The stimulus's id.",
            "question": "The question's name. design.json has its wording.",
            "answer": "The option that was chosen, or the number on a scale.",
        }
    }
    WORDS: ClassVar = {
        "the_face": "The face",
        "replay": "Show again",
        "attention_choice": "To show that you are reading: answer “{question}” with “{answer}”.",
        "rating_controls": "Click your answers, or press a number key for each question in turn. Enter goes on.",
        "rating_zero": "Where a scale ends at 10 and has no 0, the key 0 gives 10.",
        "rating_typing": "Type longer numbers in full. To end a number that could go on, as 1 can to 10, press Space.",
    }

    WORDED_SETTINGS: ClassVar = ("instructions", "prompt", "questions")

    prompt: str = "How does this person appear to you?"
    questions: list[Question] = Field(PAPER_QUESTIONS, min_length=1, max_length=30)

    @model_validator(mode="after")
    def _distinct_questions(self) -> Self:
        if len({question.name.lower() for question in self.questions}) < len(self.questions):
            raise ValueError("give each question its own `name`")
        return self

    @property
    def source_count(self) -> int:
        """Each question gives an RDM."""
        return len(self.questions)

    def main_trials(self, place: Place, stimuli: Sequence[str], seed: int, rng: Random) -> list[Trial]:
        """Return a trial for each face, in a random order."""
        sample = self.stimuli_of(place, stimuli, seed)
        return [Trial(place.set, "main", [stimulus]) for stimulus in rng.sample(sample, len(sample))]

    def example(self, stimuli: list[str], rng: Random) -> list[str]:
        """Return one face."""
        return [rng.choice(stimuli)]

    def instruction(self, rng: Random) -> dict[str, int]:
        """Return the indices of a question and of the answer that it must get."""
        # The question with most options is the hardest to pass by luck.
        question = max(range(len(self.questions)), key=lambda index: len(self.questions[index].answers))
        return {"question": question, "choice": rng.randrange(len(self.questions[question].answers))}

    def default_instructions(self, has_video: bool) -> str:
        """Ask for how the person appears, and for a guess when unsure."""
        looking = "Watch its clip to the end" if has_video else "Look at it"
        return (
            "You will see one face at a time.\n\n"
            f"1. {looking}.\n"
            "2. Answer every question, going by **how the person appears to you**.\n\n"
            "If you are unsure, give your best guess."
        )

    def browser_settings(self) -> BrowserSettings:
        """Return the prompt, the questions and the hints."""
        questions = [question.for_browser() for question in self.questions]
        return {"prompt": self.prompt, "questions": questions, "hints": Hints(mouse=self._key_hints())._asdict()}

    def _key_hints(self) -> list[str]:
        hints = ["rating_controls"]
        if any(("10", "0") in zip(question.answers, question.keys, strict=True) for question in self.questions):
            hints.append("rating_zero")
        if any(can_go_on(question.keys) for question in self.questions):
            hints.append("rating_typing")
        return hints

    def check_answer(self, trial: Trial, answer: Answer) -> None:
        """Require one of its answers for every question."""
        choices = Chosen.model_validate(answer).choices
        if len(choices) != len(self.questions):
            raise ValueError(f"the trial has {len(self.questions)} questions, not {len(choices)}")
        for question, choice in zip(self.questions, choices, strict=True):
            if not 0 <= choice < len(question.answers):
                raise ValueError(f"the question '{question.name}' has no such option")

    def passes(self, trial: Trial, answer: Answer) -> bool:
        """Say whether the named question got the answer that was asked for."""
        return bool(answer["choices"][trial.detail["question"]] == trial.detail["choice"])

    def rows(self, table: str, trial: Trial, answer: Answer) -> Iterable[Row]:
        """Return a row for each question."""
        chosen = zip(self.questions, answer["choices"], strict=True)
        return [(trial.stimuli[0], question.name, question.answers[choice]) for question, choice in chosen]

    def _watched_cells(self, times: Sequence[int | None]) -> Sequence[tuple[int | None, ...]]:
        return [tuple(times)] * len(self.questions)

    def behavior(self, file: str) -> Behavior:
        """Describe the table as ratings, in which an offered option such as "None" is an answer and no gap."""
        choices = [question.name for question in self.questions if question.options]
        offered = [option for question in self.questions for option in question.options or []]
        return Behavior.model_validate({"kind": "rating", "file": file, "choices": choices, "not_missing": offered})

    def seconds(self, trial: Trial, clip_seconds: float) -> float:
        """Estimate the time to watch the face, and to answer every question."""
        return max(clip_seconds, SECONDS_PER_LOOK) + SECONDS_PER_QUESTION * len(self.questions)

    def simulate(self, trial: Trial, observer: Observer) -> Answer:
        """Return the observer's choices, with the one that a check asks for."""
        choices = [observer.choose(trial.stimuli[0], question.name, question.answers) for question in self.questions]
        if trial.role == "attention" and not observer.careless:
            choices[trial.detail["question"]] = trial.detail["choice"]
        return {"choices": choices}


TASK = Rating

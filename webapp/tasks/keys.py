"""What a worker types to choose an answer. The page's keys, its badges and its hints all follow from this."""

import re
from collections.abc import Sequence

LEADING_NUMBER = re.compile(r"(-?\d+)( \(.*\))?", re.ASCII)  # "3", or "1 (not at all)"


def answer_keys(answers: Sequence[str]) -> list[str]:
    """Return what to type for each answer.

    Answers that are numbers are typed as themselves, and others by their position in the list, from 1. Where that gives
    the numbers up to 10 and no 0, the key 0 stands for 10, so that one press is enough for each answer.

    Parameters
    ----------
    answers : sequence of str
        A question's options, or the values of a scale.

    Returns
    -------
    list of str
        Whole numbers, all different.
    """
    matches = [LEADING_NUMBER.fullmatch(answer.strip()) for answer in answers]
    numbers = [int(match[1]) for match in matches if match]
    if len(set(numbers)) < len(answers):
        numbers = list(range(1, len(answers) + 1))
    if min(numbers) > 0 and max(numbers) == 10:
        numbers[numbers.index(10)] = 0
    return [str(number) for number in numbers]


def can_go_on(keys: Sequence[str]) -> bool:
    """Return whether one of `keys`, from `answer_keys`, is the beginning of another, as 1 is of 10."""
    return any(longer != key and longer.startswith(key) for key in keys for longer in keys)

"""What a worker types for an answer, and what they are told to type."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webapp.tasks import parse_task


def question_and_hints(**question):
    task = parse_task({"kind": "rating", "questions": [{"name": "q", "prompt": "Q", **question}]})
    settings = task.browser_settings()
    return settings["questions"][0], settings["hints"]["mouse"]


@given(st.integers(-12, 12), st.integers(1, 20))
def test_on_any_scale_a_key_is_its_number_unless_the_hint_says_otherwise(low, steps):
    slider = parse_task({"kind": "pairwise", "scale": [low, low + steps]})
    settings = slider.browser_settings()
    question, hints = question_and_hints(scale=[low, low + steps])
    assert question["keys"] == settings["keys"] and len(set(settings["keys"])) == steps + 1

    odd = {key: answer for key, answer in zip(question["keys"], question["answers"], strict=True) if key != answer}
    assert odd == ({"0": "10"} if low > 0 and low + steps == 10 else {})
    assert ("0 is 10" in slider.WORDS[settings["hints"]["mouse"][0]]) == ("rating_zero" in hints) == bool(odd)


@pytest.mark.parametrize(
    ("options", "keys", "needs_space"),
    [
        (["Yes", "No"], "1 2", False),
        (list("abcdefghij"), "1 2 3 4 5 6 7 8 9 0", False),
        (list("abcdefghijk"), "1 2 3 4 5 6 7 8 9 10 11", True),
        (["0 (not at all)", "1", "2 (very)"], "0 1 2", False),
        (["5", "50", "-5"], "5 50 -5", True),
        (["0", "1", "2 or more"], "1 2 3", False),
        (["1 (a)", "1 (b)"], "1 2", False),
    ],
)
def test_options_are_typed_as_their_numbers_or_by_their_places(options, keys, needs_space):
    question, hints = question_and_hints(options=options)
    assert question["keys"] == keys.split() and ("rating_typing" in hints) == needs_space

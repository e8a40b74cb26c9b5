"""What `check` says of a task's language and window."""

import re

import pytest

from tests.helpers import edit, run

PAIRS = '[tasks.pairs]\nkind = "pairwise"\n'
GERMAN = 'instructions = "Schauen Sie."\nprompt = "Wie ähnlich?"\nlow = "Gar nicht"\nhigh = "Sehr"\n'


def language_warnings(study):
    return [line for line in run("check", study).splitlines() if "The language is" in line]


@pytest.mark.parametrize("language", ["en", "en-GB"])
def test_english_needs_no_translation(make_study, language):
    assert language_warnings(make_study(PAIRS, top=f'language = "{language}"')) == []


def test_check_names_what_is_still_in_english_until_nothing_is(make_study):
    study = make_study(PAIRS, top='language = "de"')
    settings, words = language_warnings(study)
    assert "`consent`, `instructions`, `prompt`, `low`, `high`" in settings and "'loading'" in words

    english = run("check", study, "--words")
    edit(study, 'language = "de"', 'language = "de"\nconsent = "Einverstanden?"')
    edit(study, PAIRS, PAIRS + GERMAN + english)
    (pasted,) = language_warnings(study)
    assert "'no_script'" in pasted

    german = re.sub(r"(?m)^(?!start )(\w+) = .*$", r'\1 = "Wort"', english)  # "Start" is German too
    edit(study, english, german)
    assert language_warnings(study) == []
    edit(study, 'no_answer = "Wort"\n', "")
    assert "English for 1 of the words in [text]: 'no_answer'" in language_warnings(study)[0]


def test_a_tasks_own_language_counts_and_so_do_the_default_questions(make_study):
    study = make_study(f'{PAIRS}[tasks.rate]\nkind = "rating"\nlanguage = "ar"\nprompt = "كيف؟"')
    settings, _ = language_warnings(study)
    assert "'ar'" in settings and "`instructions`, `questions`" in settings


def test_the_least_window_follows_the_faces_on_the_screen(make_study):
    tasks = {"few": "sets = 6", "all": "", "rounds": "adaptive = true\nstimuli_per_trial = 10"}
    toml = "".join(f'[tasks.{name}]\nkind = "arrangement"\n{settings}\n' for name, settings in tasks.items())
    windows = re.findall(r"Window: +at least (\d+) × (\d+)", run("check", make_study(toml, count=58)))
    few, all_at_once, rounds = [(int(width), int(height)) for width, height in windows]
    assert few == rounds == (740, 540)
    assert 900 < all_at_once[0] <= 1280 and 540 < all_at_once[1] <= 585  # which a small laptop still has

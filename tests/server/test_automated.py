"""The server's own clock notices scripts, and is not fooled by answers that waited out an outage."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import Worker, read_csv, run

RATE = '[tasks.task]\nkind = "rating"\nparticipants_per_set = 50\n'


def exported_people(study):
    run("export", study, "--out", study / "export")
    return read_csv(study / "export" / "participants.csv").astype({"flags": object}).fillna({"flags": ""})


def test_a_script_that_takes_every_place_at_once_is_flagged_and_nobody_is_rejected(make_study, start):
    study = make_study('[tasks.task]\nkind = "arrangement"\nparticipants_per_set = 3', count=20)
    client = start(study)
    for name in "abc":
        assert Worker(client, "task", participant=name).join().work().session["ending"]["code"]
    people = exported_people(study)
    assert all({"speeder", "automated"} <= set(flags.split()) for flags in people["flags"])
    assert people["included"].all()


def test_the_clock_flags_scripts_and_no_person_however_bad_their_connection(make_study, start):
    from benchmarks.scripts_by_clock import PEOPLE, SCRIPTS, clock_flag_shares

    client = start(make_study(RATE, count=8))
    shares = clock_flag_shares(client, client.site, "task", PEOPLE + SCRIPTS, 4)
    assert shares["automated"].tolist() == [0] * len(PEOPLE) + [1] * len(SCRIPTS)
    assert shares.loc[["person_with_outage", "person_offline_throughout"], "speeder"].tolist() == [0, 0]


@pytest.mark.parametrize(("seconds", "is_flagged"), [(0.3, True), (1.2, False)])
def test_answering_long_before_the_clips_end_is_impossible(make_study, start, monkeypatch, seconds, is_flagged):
    study, now = make_study(RATE, count=2, seconds=1), 2e9
    client = start(study)
    monkeypatch.setattr("time.time", lambda: now)
    worker = Worker(client, "task", participant="a").join()
    for number in (1, 2, 3):
        now += seconds
        worker.save(number, record={"rt_ms": round(1000 * seconds)})
    assert ("automated" in exported_people(study)["flags"].item()) == is_flagged


def test_simulated_workers_stand_for_people(make_study):
    study = make_study(RATE)
    run("simulate", study, "--task", "task", "--participants", 6)
    run("export", study, "--pool", "simulated", "--out", study / "export")
    people = read_csv(study / "export" / "participants.csv")
    assert len(people) == 6 and not people["flags"].astype(str).str.contains("automated|speeder").any()


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 10**6)), min_size=1, max_size=20))
def test_clocked_times_are_the_longest_that_the_clock_allows(trials):
    from analysis.behavior.automation import SIGNS, clocked_trials

    claimed, gaps = np.array(trials).T
    rows = pd.DataFrame({"participant": "p", "trial": range(len(trials)), "rt_ms": claimed})
    rows = rows.assign(saved_at=100 + gaps.cumsum() / 1000, **dict.fromkeys(SIGNS, np.nan))
    expected = []
    for ms, passed in zip(claimed, gaps.cumsum(), strict=True):
        expected.append(min(ms, passed - sum(expected)))
    found = clocked_trials(pd.concat([rows[::-1], rows]), pd.Series({"p": 100.0}))
    assert found["clocked_ms"].tolist() == pytest.approx(expected, abs=1e-3)

"""Who is analysed follows from the facts, whatever the order in which they became known."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers import Worker, edit
from webapp.collection import actions


def included(lab):
    people = lab.exported()
    return list(people.index[people["included"]])


@pytest.mark.parametrize("how", ["goes idle", "returns the study"])
def test_a_surplus_worker_takes_the_place_that_a_newcomer_leaves(database, make_lab, clock, how):
    lab = make_lab(quota=1)
    good = lab.worker()
    actions.exclude(lab.client.site, good.pseudonym, "A mistake")
    newcomer = lab.worker(1, "ACTIVE")
    assert actions.undo_exclusion(lab.client.site, good.pseudonym) == "surplus"
    if how == "goes idle":
        clock.advance(21 * 60)
    else:
        lab.prolific.set_status(newcomer.query, "RETURNED")
    assert "Raise" not in lab.command("sync")
    assert included(lab) == [good.pseudonym]
    assert Worker(lab.client, "rate", **lab.prolific.recruit()).join().reply["reason"] == "full"
    newcomer.work()
    assert included(lab) == [good.pseudonym]


@pytest.mark.parametrize("how", ["excluded", "erased", "rejected", "a larger quota"])
def test_a_late_worker_is_analysed_once_there_is_room(make_lab, start, clock, how):
    lab = make_lab(quota=1)
    late = lab.worker(1, "ACTIVE")
    clock.advance(21 * 60)
    replacement = lab.worker()
    late.work()
    assert included(lab) == [replacement.pseudonym]
    if how == "excluded":
        actions.exclude(lab.client.site, replacement.pseudonym, "Careless")
    elif how == "erased":
        actions.erase(lab.client.site, replacement.pseudonym)
    elif how == "rejected":
        lab.prolific.set_status(replacement.query, "REJECTED")
        lab.command("sync")
    else:
        edit(lab.study, "participants_per_set = 1", "participants_per_set = 2")
        start(lab.study)
    assert late.pseudonym in included(lab)


def test_an_exclusion_that_is_undone_leaves_no_trace(make_lab, clock):
    lab = make_lab(quota=1)
    late = lab.worker(1, "ACTIVE")
    clock.advance(21 * 60)
    replacement = lab.worker()
    late.work()
    actions.exclude(lab.client.site, replacement.pseudonym, "A mistake")
    assert included(lab) == [late.pseudonym]
    actions.undo_exclusion(lab.client.site, replacement.pseudonym)
    assert included(lab) == [replacement.pseudonym]


@pytest.mark.parametrize("syncs_early", [True, False])
def test_whoever_returns_the_study_is_left_out_whenever_sync_ran(database, lab, syncs_early):
    worker = lab.worker(1, "RETURNED")
    if syncs_early:
        lab.command("sync")
    worker.work()
    lab.command("sync")
    assert lab.exported().loc[worker.pseudonym, ["included", "exclusion"]].tolist() == [False, "returned on Prolific"]


@pytest.mark.parametrize("syncs_early", [True, False])
def test_whoever_is_rejected_and_then_approved_is_analysed_whenever_sync_ran(lab, syncs_early):
    worker = lab.worker(status="REJECTED")
    if syncs_early:
        lab.command("sync")
    lab.prolific.set_status(worker.query, "APPROVED")
    lab.command("sync")
    assert included(lab) == [worker.pseudonym]


def test_the_researchers_reason_and_prolifics_verdict_are_undone_one_at_a_time(lab):
    admin, worker = lab.logged_in(), lab.worker(status="REJECTED")
    path = f"/admin/participants/{worker.pseudonym}"
    admin.post(f"{path}/exclude", reason="Careless")
    lab.command("sync")
    assert "they stay out, as rejected on Prolific" in admin.post(f"{path}/include").text
    admin.post(f"{path}/include")
    lab.command("sync")
    assert included(lab) == [worker.pseudonym]
    lab.prolific.set_status(worker.query, "RETURNED")  # which the researcher has not overruled
    lab.command("sync")
    assert included(lab) == []


def test_a_passing_status_on_prolific_changes_nothing(lab):
    worker = lab.worker(status="REJECTED")
    lab.command("sync")
    lab.prolific.set_status(worker.query, "PROCESSING")
    lab.command("sync")
    assert included(lab) == []


def test_lowering_the_quota_drops_nobody_who_had_a_place(lab, start, clock):
    workers = [lab.worker(), lab.worker(), lab.worker(1, "ACTIVE")]
    clock.advance(21 * 60)
    workers[2].work()
    edit(lab.study, "participants_per_set = 3", "participants_per_set = 1")
    start(lab.study)
    assert included(lab) == [worker.pseudonym for worker in workers]


def test_finishing_excluding_and_syncing_at_once_neither_deadlocks_nor_overfills(database, make_lab, clock):
    lab = make_lab(quota=6)
    late = [lab.worker(1, "ACTIVE") for _ in range(6)]
    clock.advance(21 * 60)
    replacements = [lab.worker(1, "ACTIVE") for _ in range(6)]
    lab.prolific.set_status(replacements[0].query, "RETURNED")
    admin = lab.logged_in()
    with ThreadPoolExecutor(16) as pool:
        jobs = [pool.submit(worker.work) for worker in late + replacements]
        jobs += [pool.submit(actions.exclude, lab.client.site, w.pseudonym, "Careless") for w in replacements[1:3]]
        synced = pool.submit(admin.post, "/admin/tasks/rate/prolific", action="sync")
    assert all(job.exception() is None for job in jobs) and synced.result().status_code == 200
    analysed = included(lab)
    assert len(analysed) == 6 and analysed[3:] == [worker.pseudonym for worker in replacements[3:]]

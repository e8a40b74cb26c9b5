"""Following the advice pays everyone once, although Prolific lists payments late and loses replies."""

import html
from datetime import UTC, datetime

import pytest

from tests.fake_prolific import DAY
from tests.helpers import Worker, run
from tests.server.lab import PAGE


def in_doubt(lab, way=503):
    worker = lab.worker()
    lab.prolific.fail("/pay/", way)
    lab.bonus(succeeds=False)
    return worker


@pytest.mark.parametrize("label", ["bonus", "second try"])
def test_advice_to_pay_a_bonus_again_ends_once_it_is_followed(database, lab, clock, label):
    in_doubt(lab)
    assert "Pay it again" not in lab.command("sync")
    clock.advance(DAY + 60)
    assert "Pay it again" in lab.command("sync")
    assert ("takes the place of the unpaid bonus 'bonus'" in lab.bonus("--label", label)) == (label != "bonus")
    for wait in (0, 2 * DAY):
        clock.advance(wait)
        assert "bonus" not in lab.command("sync")
        assert "Nobody is due" in lab.bonus()
    assert lab.prolific.bonuses() == [[150]]


def test_a_bonus_in_doubt_holds_back_another_of_its_amount(lab, clock):
    worker = in_doubt(lab, "lost")
    lab.worker()
    output = lab.bonus("--label", "second try")
    assert f"'bonus' of 1.50 is in doubt until a sync settles it: '{worker.pseudonym}'" in output
    assert lab.prolific.bonuses() == [[150], [150]]
    clock.advance(lab.prolific.lag)
    asked = lab.command("bonus", "--amount", "1.50", "--label", "third", typed="n\n", succeeds=False)
    assert f"on top of the bonus 'bonus' of the same amount: '{worker.pseudonym}'" in asked


def test_a_bonus_that_is_listed_after_it_was_given_up_is_not_paid_again(lab, clock):
    lab.prolific.lag = 2 * DAY
    in_doubt(lab, "lost")
    clock.advance(DAY + 60)
    assert "Pay it again" in lab.command("sync")
    clock.advance(DAY)
    assert "Nobody is due" in lab.bonus()
    assert lab.prolific.bonuses() == [[150]]


def test_a_refused_second_try_leaves_the_bonus_owed(lab, clock):
    in_doubt(lab)
    clock.advance(DAY + 60)
    lab.prolific.fail("/pay/", 400)
    lab.bonus(succeeds=False)
    assert "Pay it again" in lab.command("sync")


def test_an_accepted_bonus_that_is_never_listed_is_reported_and_not_sent_again(lab, clock):
    lab.prolific.lag = 30 * DAY
    lab.worker()
    lab.bonus()
    clock.advance(2 * DAY)
    assert "Ask Prolific's support" in lab.command("sync") and "Nobody is due" in lab.bonus()


def test_a_worker_who_has_yet_to_hand_in_the_code_is_not_called_owed(lab):
    lab.worker(status="ACTIVE")
    output = lab.command("sync")
    assert "has yet to hand in the code" in output and "owed" not in output


def test_a_timed_out_worker_who_was_paid_with_a_bonus_is_not_called_owed_again(lab):
    lab.worker(status="TIMED-OUT")
    assert "They are owed their pay: approve it" in lab.command("sync")
    lab.command("bonus", "--amount", "1.15", "--label", "pay", "--yes")
    output = lab.command("sync")
    assert "Unless their bonuses of 1.15 were their pay" in output and "owed" not in output


def test_approvals_that_prolific_has_yet_to_list_are_not_offered_again(lab, clock):
    lab.worker()
    lab.command("approve", "--yes")
    output = lab.command("approve", "--yes")
    assert "Ready to approve: 0" in output and "still approving 1 submission." in output
    assert sum(call.endswith("/bulk-approve/") for call in lab.prolific.calls) == 1
    clock.advance(lab.prolific.lag)
    assert "Prolific has 1 approved." in lab.command("sync")


def test_work_from_a_link_without_a_submission_id_is_paid_through_one_submission(lab, clock):
    queries = [lab.prolific.recruit("twice"), lab.prolific.recruit("twice")]
    Worker(lab.client, "rate", PROLIFIC_PID="twice").join().work()
    for query in queries:
        lab.prolific.set_status(query, "AWAITING REVIEW")
    assert f"{queries[1]['SESSION_ID']} is awaiting review, but has no trials" in lab.command("approve", "--yes")
    clock.advance(DAY)
    lab.command("approve", "--yes")
    assert [entry["status"] for entry in lab.prolific.submissions.values()] == ["APPROVED", "AWAITING REVIEW"]


def test_the_day_on_which_prolific_approves_by_itself_is_shown(lab, clock):
    partial, finished = lab.worker(1), lab.worker()
    handed_in = lab.prolific.submissions[partial.query["SESSION_ID"]]["completed"]
    day = f"{datetime.fromtimestamp(handed_in + 21 * DAY, UTC):%Y-%m-%d}"
    assert day in lab.logged_in().get(PAGE).text  # even before a sync
    clock.advance(20 * DAY)
    output = lab.command("sync")
    assert (
        f"the first of these on {day}" in output
        and f"{partial.query['SESSION_ID']}). Prolific pays it on {day}" in output
    )
    admin = lab.logged_in()
    for path in (PAGE, "/admin/tasks/rate", f"/admin/participants/{finished.pseudonym}"):
        assert day in html.unescape(admin.get(path).text)
    run("wave", lab.study)
    assert day in admin.get("/admin").text  # a closed wave's too

    clock.advance(DAY + 60)
    assert "Prolific has 2 approved." in lab.command("sync", "--wave", 1)
    assert day not in lab.logged_in().get("/admin").text

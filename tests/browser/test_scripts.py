from benchmarks.scripts_in_browser import N_TRIALS, PEOPLE, SCRIPTS, TASK, browser_flag_shares
from webapp.collection.site import Site
from webapp.study.file import load_server_study


def test_scripts_are_flagged_and_users_of_mouse_keyboard_and_touch_are_not(make_study, host, new_page):
    study = make_study(TASK, count=N_TRIALS)
    url, site = host(study), Site(load_server_study(study))
    shares = browser_flag_shares(new_page, url, site, PEOPLE + SCRIPTS, 1)
    assert shares["automated"].tolist() == [0] * len(PEOPLE) + [1] * len(SCRIPTS)

"""How often each flag is raised for careful and for careless simulated workers."""

from pathlib import Path

import pandas as pd

from analysis.behavior.quality import FLAGS
from benchmarks.common import make_study
from webapp.collection.site import Site
from webapp.export.ids import recruiter_ids
from webapp.export.review import review_design
from webapp.simulation import Crowd, simulate
from webapp.study.file import load_server_study


def flag_shares(site: Site, task: str, pool: str, groups: dict[str, str]) -> pd.DataFrame:
    """Return the share of each group that gets each flag. `groups` names the group of each pseudonym."""
    with site.database.read() as session:
        flags = review_design(site.study, site.design_row(session, task).id, pool).flags
    raised = pd.DataFrame([{flag: flag in flags.get(name, []) for flag in FLAGS} for name in groups])
    return raised.assign(any=raised.any(axis=1)).groupby(pd.Series(list(groups.values())), sort=False).mean()


def flag_rates(site: Site, task: str, workers: int) -> pd.DataFrame:
    """Send a crowd of whom 30% are careless, and return the share of each kind that gets each flag."""
    careless = round(0.3 * workers)
    simulate(site, task, Crowd(workers - careless, name="careful"))
    simulate(site, task, Crowd(careless, careless=1, name="careless"))
    people = recruiter_ids(site, "simulated").query("task == @task")
    groups = dict(zip(people["participant"], people["worker"].str.split("-").str[1], strict=True))
    return flag_shares(site, task, "simulated", groups)


def measure(scratch: Path) -> None:
    for kind, count in [("arrangement", 40), ("rating", 40), ("pairwise", 10)]:
        toml = f'[tasks.task]\nkind = "{kind}"\nparticipants_per_set = 200'
        site = Site(load_server_study(make_study(scratch / kind, toml, count)))
        print(kind, flag_rates(site, "task", 200).drop(columns="failed_checks").round(2), sep="\n")

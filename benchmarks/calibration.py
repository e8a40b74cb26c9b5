"""False claims, power and the coverage of intervals, over simulated studies. This prints the manual's tables.

`python -m benchmarks.calibration NAME ...` runs some of the scenarios.
"""

import os
import pkgutil
import sys
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from benchmarks import claims
from benchmarks.claims import rdm_studies
from benchmarks.claims.trial import Scenario, outcome

SCENARIOS: dict[str, Scenario] = {}
for found in pkgutil.iter_modules(claims.__path__):
    if found.name.endswith("_studies"):
        SCENARIOS |= import_module(f"{claims.__name__}.{found.name}").SCENARIOS


def _outcome(name: str, planted: bool, number: int) -> dict[str, float]:
    return outcome(SCENARIOS[name], planted, number)


def _cell(claim: str, outcomes: pd.DataFrame) -> str:
    return f"{outcomes[claim].mean():.3f}" if "mean" in claim else f"{outcomes[claim].mean():.1%}"


def run(names: list[str], share: float = 1) -> None:
    """Print a row for each claim of these scenarios, from a `share` of their usual number of studies."""
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    print("| Study | Studies | Claim | Without the effect | With it |\n|---|---|---|---|---|")
    with get_context("spawn").Pool() as pool:
        for name in names:
            scenario, columns = SCENARIOS[name], []
            if name == "real" and not rdm_studies.OBJECTS92.is_dir():
                print(f"{rdm_studies.OBJECTS92} is missing: set OBJECTS92 to that study's folder.")
                continue
            n_studies = round(share * scenario.n_studies)
            for planted, count in [(False, n_studies), (True, n_studies // 2)][: 1 + scenario.can_plant]:
                columns.append(pd.DataFrame(pool.starmap(_outcome, [(name, planted, n) for n in range(count)])))
            for row, claim in enumerate(scenario.claims):
                cells = [_cell(claim, outcomes) for outcomes in columns] + [""] * (2 - len(columns))
                opening = f"{scenario.design} | {n_studies}" if row == 0 else " | "
                print(f"| {opening} | {claim} | {' | '.join(cells)} |", flush=True)


def measure(scratch: Path) -> None:
    run(list(SCENARIOS))


if __name__ == "__main__":
    run(sys.argv[1:] or list(SCENARIOS), float(os.environ.get("SHARE", 1)))

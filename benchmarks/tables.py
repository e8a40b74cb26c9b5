"""Reading and checking a zipped table of ratings with no rater ids, beside pandas' bare parsing of the same file."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import run_command

N_RATINGS = 1_400_000
PARSE = "import sys, pandas; pandas.read_csv(sys.argv[1], dtype=str)"
READ = """
import sys
from pathlib import Path
from analysis.behavior.answers import read_answers
from analysis.behavior.kinds import Behavior
from analysis.io.stimuli import load_stimuli
section = Behavior(kind="rating", file=Path(sys.argv[1]), columns={"question": "trait"}, raters="unknown")
assert len(read_answers(section.file, section, load_stimuli(None, None))) == int(sys.argv[2])
"""


def save_ratings(path: Path, n_ratings: int) -> None:
    """Write ratings from 0 to 100 of 1,000 stimuli on 34 traits."""
    rng = np.random.default_rng(0)
    traits = pd.Categorical.from_codes(rng.integers(34, size=n_ratings), pd.Index([f"trait{n}" for n in range(34)]))
    columns = {"answer": rng.integers(101, size=n_ratings), "stimulus": rng.integers(1000, size=n_ratings)}
    pd.DataFrame(columns).assign(trait=traits).to_csv(
        path, index=False, compression={"method": "zip", "compresslevel": 1}
    )


def measure(scratch: Path, sizes: tuple[int, ...] = (N_RATINGS, 10 * N_RATINGS)) -> None:
    for n_ratings in sizes:
        file = scratch / "ratings.csv.zip"
        save_ratings(file, n_ratings)
        seconds, megabytes = run_command(sys.executable, "-c", READ, file, n_ratings)
        peer_seconds, peer_megabytes = run_command(sys.executable, "-c", PARSE, file)
        print(
            f"{n_ratings:,} ratings, with imports: {seconds:.1f} s and {megabytes:,.0f} MB. pandas.read_csv alone: "
            f"{peer_seconds:.1f} s and {peer_megabytes:,.0f} MB. Ratio of times {seconds / peer_seconds:.1f}."
        )

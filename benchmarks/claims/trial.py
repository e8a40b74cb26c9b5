"""Run one simulated study through `analyze`, and read which claims its results make."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis import analyze
from analysis.compute.seeds import generator
from analysis.pipeline.results import Results

Reader = Callable[[Results], float]


@dataclass(frozen=True)
class Scenario:
    """A design, and the claims that are false in it unless an effect is planted."""

    design: str
    write: Callable[[Path, np.random.Generator, bool], str]  # writes the files, and returns the study file's text
    claims: Mapping[str, Reader]
    n_studies: int = 200  # without the effect; half as many are run with it
    can_plant: bool = True
    context: Callable[[], AbstractContextManager] = nullcontext  # is entered while a study is analysed


def outcome(scenario: Scenario, planted: bool, number: int) -> dict[str, float]:
    """Analyse one study with the default settings, and return what each of the scenario's readers finds."""
    with tempfile.TemporaryDirectory() as scratch, scenario.context():
        folder = Path(scratch)
        settings = scenario.write(folder, generator(scenario.design, planted, number), planted)
        (folder / "study.toml").write_text(f"seed = {number}\n{settings}")
        results = analyze(folder, device="cpu", report=False)
        return {claim: float(read(results)) for claim, read in scenario.claims.items()}


def rates(scenario: Scenario, planted: bool, n_studies: int) -> dict[str, float]:
    """Return the mean of each reader over some studies."""
    outcomes = [outcome(scenario, planted, number) for number in range(n_studies)]
    return {claim: float(np.mean([found[claim] for found in outcomes])) for claim in scenario.claims}


def significant(table: str) -> Reader:
    """Read whether any row of a table is significant."""
    return lambda results: results.tables[table]["significant"].any()


def passes_shuffles(table: str) -> Reader:
    """Read whether any row of a table is claimed, if only for the participants who took part."""
    return lambda results: (results.tables[table]["p_family"] <= 0.05).any()


def says(words: str) -> Reader:
    """Read whether any of the report's findings has these words."""
    return lambda results: any(words in sentence for sentence in results.sentences)

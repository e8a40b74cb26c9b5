"""Line a target up with the stimuli that its models have, and split those into folds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.pipeline.comparisons import within
from analysis.pipeline.references import UnavailableError
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs
from analysis.stats.fitted.pairs import PairTarget
from analysis.stats.fitted.splits import MIN_UNITS, RDM_FOLDS, Split, split_into_folds
from analysis.study.file import Study
from analysis.study.predictions import Prediction

MIN_SCORED_PAIRS = 15


@dataclass(frozen=True)
class Splitter:
    """How one prediction splits stimuli."""

    seed: int
    groups: dict[str, str]  # by stimulus: its value in the column `folds_by`
    column: str | None
    n_folds: int | None

    @classmethod
    def of(cls, study: Study, section: Prediction | None, *, where: str = "") -> "Splitter":
        """Read the keys of a `section` of the `study`, or take the defaults. `where` names it in messages."""
        if section is None:
            return cls(study.seed, {}, None, None)
        groups = {}
        if section.folds_by:
            members = study.stimulus_set.groups(section.folds_by, f"{where}.folds_by")
            groups = {stimulus: value for value, stimuli in members.items() for stimulus in stimuli}
        return cls(study.seed, groups, section.folds_by, section.folds)

    def split(self, sets: Sequence[Sequence[str]], max_folds: int) -> Split:
        """Split the stimuli of some `sets` into up to `max_folds`, or raise an `UnavailableError`."""
        split = split_into_folds(sets, max_folds, self.seed, groups=self.groups, n_folds=self.n_folds)
        if split is None:
            units = f"values of `{self.column}` among the stimuli" if self.column else "stimuli"
            raise UnavailableError(f"it takes {MIN_UNITS} {units} that the target and the models share")
        return split


def shared_sets(target: Source, stimuli: Collection[str], splitter: Splitter) -> tuple[list[RDMs], Split]:
    """Return the sets of a `target` over these `stimuli`, and the folds that the `splitter` makes of them."""
    sets = within(target, [list(stimuli)])
    return sets, splitter.split([rdms.stimuli for rdms in sets], RDM_FOLDS)


def pair_target(sets: list[RDMs], split: Split, *, usable: np.ndarray | None = None) -> PairTarget:
    """Make a `PairTarget` of the same arguments, or raise an `UnavailableError` if it has too little to score."""
    pairs = PairTarget(sets, split, usable=usable)
    if len(pairs.observed) < MIN_SCORED_PAIRS:
        raise UnavailableError(f"under {MIN_SCORED_PAIRS} measured pairs have both their stimuli in one fold")
    if not pairs.scorer.standardized(pairs.observed[:, None]).any():
        raise UnavailableError("the target's RDM is constant within the folds")
    return pairs

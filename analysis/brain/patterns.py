"""Response patterns, held so that float32 is exact enough even in raw scanner units."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.compute.digests import digest_of
from analysis.errors import UserError, listing
from analysis.rdm import RDMs
from analysis.stats.order import TrialOrder, without_order

MIN_STIMULI = 3
CHUNK_VALUES = 2**18
SMALL_BASELINE = 2  # in standard deviations; float32 loses nothing if a mean this small stays in the responses


@dataclass
class Patterns:
    """Each vertex's baseline (its mean, if that is large), in float64, and the rest of its responses, in float32.

    A missing vertex is all zeros. One more vertex, always missing, comes last and pads neighbourhoods.
    """

    residual: np.ndarray  # subjects × (vertices + 1) × stimuli
    baseline: np.ndarray  # subjects × (vertices + 1)
    usable: np.ndarray  # subjects × (vertices + 1)
    stimuli: list[str]  # sorted
    order: TrialOrder | None = None  # of the trials, if its effect is to be removed from every RDM

    @property
    def n_vertices(self) -> int:
        """How many vertices there are, without the one that pads."""
        return int(self.usable.shape[1] - 1)

    @cached_property
    def digest(self) -> str:
        """A digest of the responses and the order of trials, for the cache."""
        runs = [run for runs in self.order.runs.values() for run in runs] if self.order else []
        of_order = [part for run in runs for part in (run.stimuli, run.times, run.cleaning)]
        return digest_of(self.residual, self.baseline, self.usable, *of_order)

    def matching(self, models: RDMs) -> tuple[RDMs, np.ndarray]:
        """Return models over these stimuli and treated as these patterns' RDMs are, as `without_order` does."""
        return without_order(models.over(self.stimuli), self.order)

    def of_stimuli(self, stimuli: Sequence[str]) -> "Patterns":
        """Return the patterns of some of the stimuli, sorted."""
        if sorted(stimuli) == self.stimuli:
            return self
        columns = np.searchsorted(self.stimuli, sorted(stimuli))
        order = self.order and self.order.over(sorted(stimuli))
        return Patterns(self.residual.take(columns, axis=2), self.baseline, self.usable, sorted(stimuli), order)

    def group_means(self, members: np.ndarray) -> "Patterns":
        """Return each group's mean patterns. A vertex's mean is over the members who have it.

        Parameters
        ----------
        members : (n_groups, n_subjects) array of bool

        Returns
        -------
        Patterns
            With a group in the position of each subject.
        """
        weights = members.astype(np.float32)
        counts = weights @ self.usable  # groups × vertices
        sums = weights @ self.residual.reshape(len(self.usable), -1)  # groups × (vertices · stimuli)
        residual = sums.reshape(len(members), *self.residual.shape[1:])
        residual /= counts.clip(1)[..., None]
        return Patterns(residual, weights @ self.baseline / counts.clip(1), counts > 0, self.stimuli)

    def of_vertices(self, vertices: np.ndarray) -> "Patterns":
        """Return the patterns at these vertices, which are numbered anew from 0."""
        kept = np.append(vertices, self.n_vertices)
        residual = self.residual.take(kept, axis=1)
        return replace(self, residual=residual, baseline=self.baseline[:, kept], usable=self.usable[:, kept])


# One subject's stimuli × vertices, the id of each row, and where they came from, for messages.
Subject = tuple[np.ndarray, Sequence[str], str]


def gather_patterns(
    read: Callable[[int], Subject], n_subjects: int, stimuli: Sequence[str], n_vertices: int
) -> Patterns:
    """Read each subject in turn, so that only a few are ever held in their own precision.

    Parameters
    ----------
    read : callable
        From a subject's index to their stimuli × vertices, the id of each row, and where they came from.
    n_subjects : int
    stimuli : sequence of str
        Every subject must have exactly these, in any order.
    n_vertices : int

    Returns
    -------
    Patterns
    """
    if len(set(stimuli)) < MIN_STIMULI:
        raise UserError(f"A searchlight needs at least {MIN_STIMULI} stimuli, and the patterns have {len(stimuli)}.")
    ids = sorted(set(stimuli))
    shape = n_subjects, n_vertices + 1
    patterns = Patterns(np.zeros((*shape, len(ids)), np.float32), np.zeros(shape), np.zeros(shape, bool), ids)
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(lambda subject: _fill(patterns, subject, *read(subject)), range(n_subjects)))
    return patterns


def _fill(patterns: Patterns, subject: int, values: np.ndarray, ids: Sequence[str], where: str) -> None:
    """Check one subject's stimuli × vertices, and write them into the `patterns`."""
    repeated = [stimulus for stimulus, count in Counter(ids).items() if count > 1]
    if repeated:
        raise UserError(f"{where}: {listing(repeated)} has more than one pattern. Average them first.")
    differing = sorted(set(ids) ^ set(patterns.stimuli))
    if differing:
        raise UserError(f"{where}: {listing(differing)} is not in every subject. Give all the same stimuli.")
    order = np.argsort(ids)
    step = max(1, CHUNK_VALUES // len(ids))
    for start in range(0, patterns.n_vertices, step):
        vertices = slice(start, min(start + step, patterns.n_vertices))
        chunk = values[order, vertices].astype(float)  # stimuli × vertices
        with np.errstate(invalid="ignore"):
            mean = chunk.mean(axis=0)
            usable = np.isfinite(mean) & (chunk != chunk[0]).any(axis=0)
            mean[abs(mean) < SMALL_BASELINE * chunk.std(axis=0)] = 0
            chunk -= mean
        chunk[:, ~usable] = 0
        patterns.residual[subject, vertices] = chunk.T
        patterns.baseline[subject, vertices] = np.where(usable, mean, 0)
        patterns.usable[subject, vertices] = usable
    if not patterns.usable[subject].any():
        # One empty pattern would silently take the whole subject out of every map.
        empty = [stimulus for stimulus, row in zip(ids, values, strict=True) if not np.isfinite(row).any()]
        if 0 < len(empty) < len(ids):
            raise UserError(f"{where}: the pattern of {listing(empty)} is all NaN. Leave out that stimulus or subject.")

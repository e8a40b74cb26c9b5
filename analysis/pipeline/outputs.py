"""Gather what the steps of an analysis will write, so that nothing is written until all of them have finished."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.brain.spaces.space import Space, over_all_vertices
from analysis.compute.progress import progress
from analysis.io.tables import write_table


@dataclass
class Outputs:
    """The tables, files, notes and provenance of an analysis so far."""

    notes: list[str] = field(default_factory=list)  # what could not be computed, and why
    provenance: dict[str, dict[str, object]] = field(default_factory=lambda: defaultdict(dict))
    writers: list[Callable[[Path], object]] = field(default_factory=list)  # each is given the results folder
    _table_parts: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    def add_table(self, name: str, rows: pd.DataFrame) -> None:
        """Add rows to the table `<name>.csv`."""
        self._table_parts[name].append(rows)

    def add_maps(self, space: Space, mask: np.ndarray, maps: np.ndarray, names: Sequence[str], stem: str) -> None:
        """Add a file of maps, in the format of the space.

        Parameters
        ----------
        space : Space
        mask : (n_vertices,) array of bool
            Which of the space's vertices the maps cover.
        maps : (n_maps, n_masked) array
        names : sequence of str
            Of each map.
        stem : str
            The file's name under `maps/`, without its extension.
        """

        def write(folder: Path) -> None:
            (folder / "maps").mkdir(exist_ok=True)
            space.write(over_all_vertices(maps, mask), names, folder / "maps" / stem)

        self.writers.append(write)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each table with all its rows."""
        return {name: pd.concat(parts, ignore_index=True) for name, parts in self._table_parts.items()}

    def write(self, folder: Path) -> None:
        """Write the tables and all other files."""
        for name, table in self.tables().items():
            write_table(table, folder / f"{name}.csv")
        for write in progress(self.writers, "Writing files", delay=2):
            write(folder)

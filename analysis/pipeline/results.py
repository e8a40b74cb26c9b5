"""What an analysis found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import UserError, suggestion
from analysis.io.rdm_files import read_rdms, set_files
from analysis.rdm import RDMs
from analysis.study.file import Study


@dataclass(repr=False)
class Results:
    study: Study
    folder: Path
    tables: dict[str, pd.DataFrame]  # by their files' names, without the extension
    sentences: list[str]  # the findings, as the report opens with them
    notes: list[str]  # what was skipped, and why
    provenance: dict[str, Any]
    reused: bool = False  # nothing had changed since the last run, so its files were kept

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join(self.tables)}>"

    @property
    def rsa(self) -> pd.DataFrame:
        return self.tables["rsa"]

    @property
    def ceilings(self) -> pd.DataFrame:
        return self.tables["ceilings"]

    @property
    def attributes(self) -> pd.DataFrame:
        return self.tables["attributes"]

    @property
    def variance(self) -> pd.DataFrame:
        return self.tables["variance"]

    def rdms(self, source: str) -> dict[str, RDMs]:
        """Read a task's, a network's or a region's RDMs, by set. The only set of a source is called `all`."""
        paths = {path.name.removesuffix(".npz"): path for path in (self.folder / "rdms").glob("*")}
        if source not in paths:
            raise UserError(f"{self.folder}: there is no source '{source}'. {suggestion(source, sorted(paths))}")
        return {name: read_rdms(file, similarities=False) for name, file in set_files(paths[source]).items()}

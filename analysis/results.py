"""What an analysis found, and its way into the results folder."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import UserError
from analysis.sources import Source
from analysis.study import Study

MANIFEST = ".cache/written.json"


@dataclass
class Results:
    study: Study
    sources: list[Source]
    rsa: pd.DataFrame
    ceilings: pd.DataFrame
    notes: list[str]  # what was skipped, and why
    provenance: dict[str, Any]


@contextmanager
def publishing(out: Path, inputs: list[Path]) -> Iterator[Path]:
    """Yield a scratch folder whose files replace the last run's, once the block has finished.

    A failed run leaves the last results whole, and a run removes only files that an earlier one wrote.
    """
    manifest = out / MANIFEST
    manifest.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=manifest.parent) as scratch:
        yield Path(scratch)
        written = {path.relative_to(scratch).as_posix() for path in Path(scratch).rglob("*") if path.is_file()}
        earlier = set(json.loads(manifest.read_text())) if manifest.exists() else set()
        protected = {path.resolve() for path in inputs}
        for name in sorted(written):
            if (out / name).resolve() in protected:
                raise UserError(f"{out / name}: the results would overwrite this input. Choose another --out.")
        for name in written:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(scratch) / name).replace(out / name)
        for stale in (out / name for name in earlier - written):
            if stale.resolve() not in protected and stale.resolve().is_relative_to(out.resolve()):
                stale.unlink(missing_ok=True)
                with suppress(OSError):  # the folder goes only when it is empty
                    stale.parent.rmdir()
        manifest.write_text(json.dumps(sorted(written)))

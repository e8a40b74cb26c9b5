import pytest

from analysis import load_study
from analysis.pipeline.sources import load_inputs


@pytest.fixture
def study_of(tmp_path):
    """Write a study file, and tables by their stems, and load the study."""

    def study_of(toml, **tables):
        for stem, content in tables.items():
            (tmp_path / f"{stem}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "study.toml").write_text(toml, encoding="utf-8")
        return load_study(tmp_path)

    return study_of


@pytest.fixture
def inputs_of(study_of):
    return lambda toml, **tables: load_inputs(study_of(toml, **tables), {})

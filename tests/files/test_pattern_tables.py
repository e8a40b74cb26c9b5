"""A region's patterns as a text table."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from analysis import UserError, analyze
from analysis.io.brain_files import open_brain_file

NAMES = ["ann", "bo", "cy", "dee", "eve"]
PATTERNS = np.random.default_rng(0).normal(size=(5, 7))
FRAME = pd.DataFrame(PATTERNS)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (FRAME.to_csv(header=False, index=False), None),
        (FRAME.to_csv(header=False, index=False, sep=" "), None),
        (FRAME.to_csv(), None),
        (FRAME.add_prefix("voxel").to_csv(index=False, sep=";", decimal=","), None),
        (FRAME.set_axis(NAMES).to_csv(), NAMES),
        (FRAME.set_axis(list("54321")).to_csv(index_label="Stimulus"), list("54321")),
    ],
)
def test_a_table_gives_its_numbers_and_any_names(tmp_path, text, names):
    (tmp_path / "a.csv").write_text(text)
    file = open_brain_file(tmp_path / "a.csv")
    assert file.names == names and file.values == pytest.approx(PATTERNS)


def test_tables_are_a_region_and_a_faulty_cell_is_named(tmp_path):
    for subject in (1, 2):
        FRAME.set_axis(NAMES).iloc[:, subject:].add_prefix("v").to_csv(tmp_path / f"sub-{subject}.csv")
    (tmp_path / "study.toml").write_text('[brain.ffa]\npatterns = "sub-{subject}.csv"\nsearchlights = false')
    rdms = analyze(tmp_path, device="cpu", report=False).rdms("ffa")["all"]
    assert rdms.values[1] == pytest.approx(pdist(PATTERNS[:, 2:], "correlation"), abs=1e-5)
    (tmp_path / "sub-2.csv").write_text("ann,1,2,3\nbo,4,x,6")
    with pytest.raises(UserError, match=r"sub-2\.csv: The cell of 'bo' and column 2 is 'x'"):
        analyze(tmp_path, device="cpu", report=False)

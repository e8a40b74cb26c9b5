"""A kind of answer is one record in one table."""

import numpy as np
import pandas as pd
import pytest

from analysis import RDMs, UserError, load_study
from analysis.behavior.base import AnswerKind
from analysis.behavior.kinds import ANSWER_KINDS, answer_kind, has_questions
from analysis.behavior.quality import answer_measures
from analysis.pipeline.sources import load_inputs
from webapp.tasks import task_kinds


def study_of_kind(folder, kind):
    (folder / "study.toml").write_text(f'[behavior.faces]\nkind = "{kind}"\nfile = "answers.csv"\n')
    return load_study(folder)


def test_an_unknown_kind_is_an_error_everywhere(tmp_path):
    with pytest.raises(UserError, match=r"behavior\.faces\.kind: 'ratings' is no kind of answer.*'rating'"):
        study_of_kind(tmp_path, "ratings")
    with pytest.raises(UserError, match="no kind of answer"):
        has_questions("ratings")
    trials = pd.DataFrame({"participant": ["a"], "trial": [1], "rt_ms": [900], "locked_ms": [0], "answer": ["x"]})
    with pytest.raises(UserError, match="no kind of answer"):
        answer_measures(trials, "ratings")


@pytest.mark.parametrize("name", task_kinds())
def test_every_kind_of_task_exports_the_columns_of_its_kind_of_answer(name):
    exported = {"participant", *task_kinds()[name].TABLES[""]}
    kind = answer_kind(name)
    assert set(kind.stimulus_columns) <= set(kind.columns) <= exported


def test_a_new_record_is_enough_to_read_a_new_kind(tmp_path, monkeypatch):
    def pile_rdms(task, table, settings):
        piles = table.pivot(index="participant", columns="face", values="pile")
        apart = [np.not_equal.outer(row, row) for row in piles.to_numpy(str)]
        return {task: {"all": RDMs(apart, piles.columns, piles.index)}}

    piles = AnswerKind(
        columns=("participant", "face", "pile"),
        stimulus_columns=("face",),
        check=lambda table, path, settings: table,
        rdms=pile_rdms,
        method="sorted {stimuli} into piles{sets}",
    )
    monkeypatch.setitem(ANSWER_KINDS, "piles", piles)
    (tmp_path / "answers.csv").write_text("Participant,Face,Pile\np,a.jpg,1\np,b.jpg,2\np,c.jpg,1\n")

    [source] = load_inputs(study_of_kind(tmp_path, "piles"), {}).sources

    assert (source.name, source.task, source.stimuli) == ("faces", "piles", ["a", "b", "c"])
    assert source.sets["all"].values.tolist() == [[1, 0, 1]]

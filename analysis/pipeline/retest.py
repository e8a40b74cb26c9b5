"""The table of test-retest reliability, for the rating tasks that repeat trials."""

from collections.abc import Mapping

from analysis.behavior.answers import Ratings
from analysis.behavior.retest import retest_reliability
from analysis.pipeline.outputs import Outputs


def add_retest(outputs: Outputs, ratings: Mapping[str, Ratings]) -> None:
    """Add `retest.csv` to the `outputs`, if anyone in the `ratings` of any task answered about a stimulus twice."""
    for task, answers in ratings.items():
        table = retest_reliability(answers.table, answers.choices)
        if len(table):
            table.insert(0, "task", task)
            outputs.add_table("retest", table)

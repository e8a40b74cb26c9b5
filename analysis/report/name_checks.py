"""Hold the names in `[report]` against those in the results."""

from analysis.pipeline.results import Results
from analysis.report.style_checks import check_style
from analysis.study.report import Report
from analysis.study.report_checks import check_report, unused_names


def check_report_against(results: Results) -> None:
    """Refuse a `[report]` with which these results cannot be drawn."""
    if results.study.report != Report():
        check_style(results.study)
        check_report(results.study, results.details.sources.by_name, _words_in(results))


def notes_on_names(results: Results) -> list[str]:
    """Return a note for each name in `[report]` that these results do not hold."""
    return unused_names(results.study, _words_in(results)) if results.study.report != Report() else []


def _words_in(results: Results) -> set[str]:
    """Return every name that a report could show."""
    details = results.details
    words = {*results.study.source_names(), *details.sources.by_name, *details.labels.columns}
    for network in details.sources.of_kind("network"):
        words.update(network.labels, (f"{network.name}/{layer}" for layer in network.labels))
    for table in [details.labels, *results.tables.values()]:
        for _, cells in table.select_dtypes(exclude=["number", "bool"]).items():
            words.update(map(str, cells.dropna().unique()))
    return words - {""}

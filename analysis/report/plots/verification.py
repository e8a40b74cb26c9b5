"""The ROC curves of `facespace verify`."""

from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from analysis.report.plots.figures import COLOURS, STYLE


def save_roc(roc: pd.DataFrame, summary: pd.DataFrame, folder: Path) -> None:
    """Draw every model's ROC, as `roc.svg` and `roc.png`.

    Parameters
    ----------
    roc : DataFrame
        The points of the curves: `model`, `false_positive_rate` and `true_positive_rate`.
    summary : DataFrame
        A row for each model: `model`, `accuracy`, `se` and `auc`.
    folder : Path
        Where the files go.
    """
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = _roc_figure(roc, summary)
        for suffix in ("svg", "png"):
            figure.savefig(folder / f"roc.{suffix}", dpi=200)


def _roc_figure(roc: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(4.2, 4.2 + 0.17 * len(summary)), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1)
    lines, labels = [], []
    for index, row in enumerate(summary.itertuples()):
        curve = roc[roc["model"] == row.model]
        colour = COLOURS[index % len(COLOURS)]
        linestyle = "-" if index < len(COLOURS) else "--"
        lines += axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], color=colour, linestyle=linestyle)
        labels.append(f"{row.model!s}: {row.accuracy:.2%} ± {row.se:.2%}, AUC {row.auc:.3f}")
    figure.legend(lines, labels, loc="outside lower center", frameon=False, title="Accuracy ± SE over ten folds")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal", xlim=(-0.02, 1), ylim=(0, 1.02))
    return figure

"""Ten-fold accuracy on pairs, with each fold's threshold chosen on the other nine, and the ROC."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import ImageOps
from sklearn.metrics import roc_auc_score, roc_curve

from analysis.compute.progress import progress
from analysis.errors import UserError
from analysis.io.publishing import Digests, Output, publishing
from analysis.io.tables import write_table
from analysis.networks.tapped import TappedNetwork
from analysis.networks.verification.pairs import Pairs
from analysis.report.plots.figures import COLOURS, STYLE

N_FOLDS = 10
FILES = ["verification.csv", "folds.csv", "roc.csv", "roc.svg", "roc.png"]


def _without_manifest(out: Path) -> Digests:
    """A folder may come from a release that listed no files. Its summary then tells who wrote it."""
    summary = out / FILES[0]
    is_ours = summary.is_file() and summary.read_bytes().startswith(b"model,accuracy,se,auc")
    return dict.fromkeys(FILES) if is_ours else {}


VERIFICATION = Output(".verified.json", FILES[0], _without_manifest)


def require_enough(pairs: Pairs, path: Path) -> None:
    if min(n_same := int(pairs.same.sum()), len(pairs.same) - n_same) < N_FOLDS:
        raise UserError(
            f"{path}: ten folds need ten pairs of each kind, but {n_same} show one person and "
            f"{len(pairs.same) - n_same} show two ({pairs.n_left_out} had no face). "
            "Add pairs, or --aligned if the pictures are crops already."
        )


def similarities(network: TappedNetwork, pairs: Pairs, mirror: bool, title: str) -> np.ndarray:
    """The cosine of each pair in the network's last layer. With `mirror`, a picture and its mirror image are added."""
    last, (used, places) = list(network.widths)[-1], np.unique(pairs.indices, return_inverse=True)
    pictures = iter(progress(map(pairs.picture, used), f"Running {title}", len(used)))
    outputs: list[torch.Tensor] = []

    def keep(layer: str, output: torch.Tensor) -> None:
        if layer == last:
            outputs.append(output.flatten(1).to("cpu", copy=True))

    while batch := list(islice(pictures, network.batch_size)):
        for shown in [batch, [ImageOps.mirror(picture) for picture in batch]][: 1 + mirror]:
            network.run([network.prepare(picture) for picture in shown], keep)
    embeddings = sum(torch.cat(outputs[side :: 1 + mirror]) for side in range(1 + mirror))
    unit = torch.nn.functional.normalize(torch.as_tensor(embeddings).double()).numpy()
    if not np.isfinite(unit).all():
        raise UserError(f"{network.place}: its embeddings are not finite. Check the weights.")
    return np.array([unit[first] @ unit[second] for first, second in places.reshape(-1, 2)])


def folds_of(same: np.ndarray) -> np.ndarray:
    """Each fold takes the next tenth of each kind of pair. For LFW's list these are LFW's own folds."""
    folds = np.empty(len(same), int)
    for kind in (same, ~same):
        folds[kind] = np.arange(kind.sum()) * N_FOLDS // kind.sum()
    return folds


def best_threshold(similarity: np.ndarray, same: np.ndarray) -> float:
    """The cut, midway between two neighbouring values, above which to say "same"."""
    values = np.unique(similarity)
    cuts = np.concatenate([values[:1] - 1e-6, (values[1:] + values[:-1]) / 2, values[-1:] + 1e-6])
    rejected, missed = (np.searchsorted(np.sort(similarity[kind]), cuts, "right") for kind in (~same, same))
    return float(cuts[np.argmax(rejected - missed)])


def cross_validate(similarity: np.ndarray, same: np.ndarray) -> pd.DataFrame:
    rows, folds = [], folds_of(same)
    for fold in range(N_FOLDS):
        held = folds == fold
        threshold = best_threshold(similarity[~held], same[~held])
        rows.append((fold + 1, held.sum(), threshold, np.mean((similarity[held] > threshold) == same[held])))
    return pd.DataFrame(rows, columns=["fold", "pairs", "threshold", "accuracy"])


def write_verification(scores: Mapping[str, np.ndarray], same: np.ndarray, out: Path) -> pd.DataFrame:
    """Write the folds, the ROC and its figure, in place of the last run's and of nobody else's files.

    Parameters
    ----------
    scores : mapping
        Each model's similarities, of shape (n_pairs,).
    same : ndarray of shape (n_pairs,)
        Whether each pair shows one person.
    out : Path
        The folder to write in.

    Returns
    -------
    DataFrame
        Each model's `accuracy`, `se` and `auc`.
    """
    folds = pd.concat({name: cross_validate(values, same) for name, values in scores.items()}, names=["model"])
    summary = folds.groupby("model", sort=False).agg(accuracy=("accuracy", "mean"), se=("accuracy", "sem"))
    summary["auc"] = [roc_auc_score(same, values) for values in scores.values()]
    columns = ["false_positive_rate", "true_positive_rate"]
    curves = {
        name: pd.DataFrame(np.transpose(roc_curve(same, values)[:2]), columns=columns)
        for name, values in scores.items()
    }
    tables = {"verification": summary, "folds": folds, "roc": pd.concat(curves, names=["model"])}
    with publishing(out, VERIFICATION) as folder, rc_context(STYLE):  # type: ignore[arg-type]
        for name, table in tables.items():
            write_table(table.reset_index("model"), folder / f"{name}.csv")
        figure = roc_figure(curves, summary)
        for suffix in ("svg", "png"):
            figure.savefig(folder / f"roc.{suffix}", dpi=200)
    return summary


def roc_figure(curves: Mapping[str, pd.DataFrame], summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(4.2, 4.2 + 0.17 * len(curves)), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1)
    lines = [
        axes.plot(
            *curve.to_numpy().T, color=COLOURS[index % len(COLOURS)], linestyle="--" if index // len(COLOURS) else "-"
        )[0]
        for index, curve in enumerate(curves.values())
    ]
    labels = [f"{name}: {row.accuracy:.2%} ± {row.se:.2%}, AUC {row.auc:.3f}" for name, row in summary.iterrows()]
    figure.legend(lines, labels, loc="outside lower center", frameon=False, title="Accuracy ± SE over ten folds")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal", xlim=(-0.02, 1), ylim=(0, 1.02))
    return figure

"""Ten-fold accuracy on pairs, with each fold's threshold chosen on the other nine, and the ROC."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps
from sklearn.metrics import roc_auc_score, roc_curve

from analysis.compute.progress import progress
from analysis.errors import UserError
from analysis.io.publishing import Digests, Output
from analysis.networks.tapped import TappedNetwork
from analysis.networks.verification.pairs import Pairs

N_FOLDS = 10
FILES = ["verification.csv", "folds.csv", "roc.csv", "roc.svg", "roc.png"]


def _without_manifest(out: Path) -> Digests:
    """A folder may come from a release that listed no files. Its summary then tells who wrote it."""
    summary = out / FILES[0]
    is_ours = summary.is_file() and summary.read_bytes().startswith(b"model,accuracy,se,auc")
    return dict.fromkeys(FILES) if is_ours else {}


VERIFICATION = Output(".verified.json", FILES[0], _without_manifest)


@dataclass
class Verification:
    """The tables of `facespace verify`. Each begins with the column `model`."""

    summary: pd.DataFrame  # accuracy, se, auc
    folds: pd.DataFrame  # fold, pairs, threshold, accuracy
    roc: pd.DataFrame  # false_positive_rate, true_positive_rate


def require_enough(pairs: Pairs, path: Path) -> None:
    """Refuse the `pairs` of the file at `path` unless every fold gets one of each kind."""
    n_same = int(pairs.same.sum())
    n_different = len(pairs.same) - n_same
    if min(n_same, n_different) < N_FOLDS:
        raise UserError(
            f"{path}: ten folds need ten pairs of each kind, but {n_same} show one person and "
            f"{n_different} show two ({pairs.n_left_out} had no face). "
            "Add pairs, or --aligned if the pictures are crops already."
        )


def similarities(network: TappedNetwork, pairs: Pairs, mirror: bool, title: str) -> np.ndarray:
    """Compute the cosine of each pair of pictures in a network's last layer.

    Parameters
    ----------
    network : TappedNetwork
    pairs : Pairs
    mirror : bool
        Whether a picture's embedding is the sum of its own and its mirror image's.
    title : str
        Names the network in the progress bar.

    Returns
    -------
    ndarray of shape (n_pairs,)
    """
    used, rows = np.unique(pairs.indices, return_inverse=True)  # a picture may be in several pairs
    pictures = iter(progress(map(pairs.picture, used), f"Running {title}", len(used)))
    batches = []
    while batch := list(islice(pictures, network.batch_size)):
        embeddings = _last_layer(network, batch)
        if mirror:
            embeddings = embeddings + _last_layer(network, [ImageOps.mirror(picture) for picture in batch])
        batches.append(embeddings)
    unit = torch.nn.functional.normalize(torch.cat(batches).double()).numpy()  # n_pictures × n_features
    if not np.isfinite(unit).all():
        raise UserError(f"{network.where}: its embeddings are not finite. Check the weights.")
    return np.array([unit[first] @ unit[second] for first, second in rows.reshape(-1, 2)])


def _last_layer(network: TappedNetwork, pictures: list[Image.Image]) -> torch.Tensor:
    """Return n_pictures × n_features."""
    last = list(network.widths)[-1]
    outputs = []

    def keep(layer: str, output: torch.Tensor) -> None:
        if layer == last:
            outputs.append(output.flatten(1).to("cpu", copy=True))

    network.run([network.prepare(picture) for picture in pictures], keep)
    return outputs[0]


def folds_of(same: np.ndarray) -> np.ndarray:
    """Give each fold the next tenth of each kind of pair. For LFW's list these are LFW's own folds.

    Parameters
    ----------
    same : ndarray of bool, of shape (n_pairs,)
        Whether each pair shows one person.

    Returns
    -------
    ndarray of shape (n_pairs,)
        Each pair's fold, from 0.
    """
    folds = np.empty(len(same), int)
    for kind in (same, ~same):
        folds[kind] = np.arange(kind.sum()) * N_FOLDS // kind.sum()
    return folds


def best_threshold(similarity: np.ndarray, same: np.ndarray) -> float:
    """Find the similarity above which to say "same", so as to be right most often.

    Parameters
    ----------
    similarity, same : ndarray of shape (n_pairs,)
        Each pair's cosine, and whether it shows one person.

    Returns
    -------
    float
        It lies midway between two neighbouring values.
    """
    values = np.unique(similarity)
    cuts = np.concatenate([values[:1] - 1e-6, (values[1:] + values[:-1]) / 2, values[-1:] + 1e-6])
    correct_rejections = np.searchsorted(np.sort(similarity[~same]), cuts, "right")  # n_cuts
    misses = np.searchsorted(np.sort(similarity[same]), cuts, "right")
    return float(cuts[np.argmax(correct_rejections - misses)])


def cross_validate(similarity: np.ndarray, same: np.ndarray) -> pd.DataFrame:
    """Score each fold with the best threshold of the others.

    Parameters
    ----------
    similarity, same : ndarray of shape (n_pairs,)
        Each pair's cosine, and whether it shows one person.

    Returns
    -------
    DataFrame
        A row for each `fold`, with its number of `pairs`, its `threshold` and its `accuracy`.
    """
    folds = folds_of(same)
    rows = []
    for fold in range(N_FOLDS):
        held_out = folds == fold
        threshold = best_threshold(similarity[~held_out], same[~held_out])
        is_right = (similarity[held_out] > threshold) == same[held_out]
        rows.append((fold + 1, held_out.sum(), threshold, is_right.mean()))
    return pd.DataFrame(rows, columns=["fold", "pairs", "threshold", "accuracy"])


def verification_tables(scores: Mapping[str, np.ndarray], same: np.ndarray) -> Verification:
    """Compute each model's accuracy and ROC.

    Parameters
    ----------
    scores : mapping of str to ndarray of shape (n_pairs,)
        Each model's similarities.
    same : ndarray of shape (n_pairs,)
        Whether each pair shows one person.

    Returns
    -------
    Verification
    """
    folds = pd.concat({name: cross_validate(values, same) for name, values in scores.items()}, names=["model"])
    summary = folds.groupby("model", sort=False).agg(accuracy=("accuracy", "mean"), se=("accuracy", "sem"))
    summary["auc"] = [roc_auc_score(same, values) for values in scores.values()]
    curves = {}
    for name, values in scores.items():
        false_positives, true_positives, _ = roc_curve(same, values)
        curves[name] = pd.DataFrame({"false_positive_rate": false_positives, "true_positive_rate": true_positives})
    roc = pd.concat(curves, names=["model"])
    return Verification(summary.reset_index("model"), folds.reset_index("model"), roc.reset_index("model"))

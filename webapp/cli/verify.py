"""`facespace verify`: how well networks tell whether two pictures show one person."""

from pathlib import Path

import click

from webapp.cli.train import face_crops, picture_options


@click.command()
@click.argument("pairs", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--images", type=click.Path(exists=True, file_okay=False, path_type=Path), help="[default: beside PAIRS]")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="verification", show_default=True)
@click.option("--mirror", is_flag=True, help="Add each picture's mirror image, as InsightFace's own figures do.")
@picture_options
def verify(
    pairs: Path,
    models: tuple[str, ...],
    images: Path | None,
    out: Path,
    mirror: bool,
    detector: str,
    aligned: bool,
    device: str,
) -> None:
    """Measure networks' 10-fold accuracy on pairs of faces.

    PAIRS is a list like LFW's pairs.txt, or one of InsightFace's .bin files. A MODEL is whatever a study's
    `model` may be, such as the folder that `train` wrote.
    """
    from analysis.compute.devices import check_device
    from analysis.errors import UserError
    from analysis.io.publishing import publishing, require_free
    from analysis.io.tables import write_table
    from analysis.networks.catalog import find_model
    from analysis.networks.loading import load_network
    from analysis.networks.settings import Network
    from analysis.networks.verification.accuracy import (
        FILES,
        VERIFICATION,
        require_enough,
        similarities,
        verification_tables,
    )
    from analysis.networks.verification.pairs import read_pairs
    from analysis.report.plots.verification import save_roc

    check_device(device)
    found = {model: find_model(Network(model=model or "."), Path(), model) for model in models}
    for name, model in found.items():
        if model.is_table:
            raise UserError(f"{name}: this is a table, not a network. Give the pairs first, and then the networks.")
        if model.is_baseline:
            raise UserError(f"{name}: this is a baseline, and `verify` takes networks. `facespace models` lists them.")
        if model.is_video:
            raise UserError(f"{name}: this is a video network, and the pairs are pictures. Choose another network.")
    require_free(out, VERIFICATION, FILES)
    out.mkdir(parents=True, exist_ok=True)
    listed = read_pairs(pairs, images, face_crops(aligned, detector, out, device))
    require_enough(listed, pairs)
    left_out = f" {listed.n_left_out:,} more had a picture with no face, and are left out." if listed.n_left_out else ""
    click.echo(f"{len(listed.same):,} pairs, {listed.same.sum():,} of one person.{left_out}")
    scores = {name: similarities(load_network(model, device), listed, mirror, name) for name, model in found.items()}
    tables = verification_tables(scores, listed.same)
    with publishing(out, VERIFICATION) as folder:
        write_table(tables.summary, folder / "verification.csv")
        write_table(tables.folds, folder / "folds.csv")
        write_table(tables.roc, folder / "roc.csv")
        save_roc(tables.roc, tables.summary, folder)
    for row in tables.summary.itertuples():
        click.echo(f"{row.model!s}: accuracy {row.accuracy:.2%} (SE {row.se:.2%}), AUC {row.auc:.4f}")
    click.echo(f"ROC: {(out / 'roc.svg').resolve()}")

"""`facespace train`: make the paper's face AlexNet or VGG16."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from analysis.networks.faces.crops import Crops


def picture_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `train` and `verify` share."""
    for option in (
        click.option("--device", default="auto", show_default=True, help="Where to compute: auto, cpu, cuda:0, …"),
        click.option(
            "--aligned", is_flag=True, help="Take all pictures as aligned crops, not only those of 112 × 112 px."
        ),
        click.option(
            "--detector", default="buffalo_l", show_default=True, help="To align the others: a pack or an .onnx file."
        ),
    ):
        command = option(command)
    return command


def face_crops(aligned: bool, detector: str, out: Path, device: str) -> Crops | None:
    """Return the cache of crops in `out`, or None if the pictures are `aligned` already."""
    from analysis.networks.faces.crops import Crops
    from analysis.networks.frames import Sampling
    from analysis.networks.settings import Faces

    if aligned:
        return None
    return Crops(Faces(detector=detector or "."), Sampling(), Path(), "--detector", out / ".cache", device)


@click.command()
@click.argument("faces", type=click.Path(exists=True, path_type=Path))
@click.option("--architecture", type=click.Choice(["alexnet", "vgg16"]), default="alexnet", show_default=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: face-ARCHITECTURE-trained]")
@click.option("--softmax-epochs", type=click.IntRange(0, 1000), default=4, show_default=True)
@click.option("--arcface-epochs", type=click.IntRange(0, 1000), default=16, show_default=True)
@click.option(
    "--starts", type=click.IntRange(1, 100), default=2, show_default=True, help="Random starts to choose from."
)
@click.option("--batch-size", type=click.IntRange(2), default=128, show_default=True, help="Over all GPUs together.")
@click.option(
    "--width", type=click.FloatRange(0.01, 4), default=1.0, show_default=True, help="A factor on every layer's size."
)
@click.option("--seed", default=0, show_default=True)
@click.option("--workers", type=click.IntRange(0, 64), help="Processes that read pictures.  [default: 4 for each GPU]")
@picture_options
def train(
    faces: Path, out: Path | None, workers: int | None, detector: str, aligned: bool, device: str, **options: Any
) -> None:
    """Train the paper's face AlexNet or VGG16.

    FACES has a folder of pictures for each identity, or is InsightFace's train.rec. The same command resumes a
    run that was stopped. For several GPUs: torchrun --nproc-per-node N manage.py train …
    """
    from analysis.networks.training.faces import TrainingFaces
    from analysis.networks.training.processes import processes
    from analysis.networks.training.schedule import Recipe, Training, require_free_or_resumable

    recipe = Recipe(**options)
    out = out or Path(f"face-{recipe.architecture}-trained")
    require_free_or_resumable(out)  # before the faces are aligned, which can take hours
    with processes(device) as target:
        out.mkdir(parents=True, exist_ok=True)
        data = TrainingFaces(faces, face_crops(aligned, detector, out, str(target)))
        if workers is None:
            workers = 4 if target.type == "cuda" else 0
        training = Training(data, recipe, out, target, workers, click.echo)
        left_out = f" {data.source.n_left_out:,} more had no face, and are left out." if data.source.n_left_out else ""
        training.tell(f"{len(data.labels):,} pictures of {data.n_identities:,} identities.{left_out}")
        file = training.run()
        training.tell(f'Done. In a study: model = "{file.resolve().as_posix()}"')

"""Write the demo's study file and its synthetic inputs, and never over anything else."""

from importlib.resources import files
from pathlib import Path

from analysis.compute.files import replacing
from analysis.datasets.synthetic.demo_inputs import write_demo_inputs
from analysis.datasets.synthetic.network import train_small_network
from analysis.errors import UserError
from analysis.io.publishing import Output, publishing
from webapp.study.file import file_to_create

LAST_INPUT = "network/config.json"  # it is written last, so it vouches for the others


def write_study_file(study: Path) -> Path:
    """Return the demo's study file at the path `study`. It is written unless an earlier run left it there."""
    file = file_to_create(study)
    text = files("webapp").joinpath("demo_study.toml").read_text(encoding="utf-8")
    first_line = text.splitlines()[0]
    if file.exists() and file.read_bytes().startswith(first_line.encode()):
        return file
    if file.parent.exists() and any(file.parent.iterdir()):
        raise UserError(
            f"{file.parent}: the folder holds other files. Give the demo its own, as in `facespace demo demo`."
        )
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")
    return file


def has_inputs(folder: Path) -> bool:
    """Say whether `write_inputs` has filled the demo's `folder`."""
    return (folder / LAST_INPUT).exists()


def write_inputs(folder: Path, seed: int) -> None:
    """Write the synthetic stimuli, brain data and network into the demo's `folder`, all or none."""
    with publishing(folder, Output(".demo.json", LAST_INPUT)) as draft:
        write_demo_inputs(draft, seed)
        train_small_network(draft / "network", seed)

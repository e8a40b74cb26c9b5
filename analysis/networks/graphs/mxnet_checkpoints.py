"""Find the two files of an MXNet checkpoint: NAME-symbol.json has the graph, and NAME-0000.params the weights."""

from pathlib import Path

from analysis.errors import UserError


def checkpoint_files(path: Path) -> tuple[Path, Path]:
    """Return the graph and the weights, given either or their folder. Of several epochs the last counts."""
    folder = path if path.is_dir() else path.parent
    prefix = "" if path.is_dir() else _prefix(path.name)
    graph, weights = checkpoint_names([file.name for file in folder.iterdir()], prefix, folder)
    if path.suffix == ".params":
        return folder / graph, path
    return folder / graph, folder / weights


def checkpoint_names(names: list[str], prefix: str, folder: Path) -> tuple[str, str]:
    """Pick a checkpoint from a list of files.

    Parameters
    ----------
    names : list of str
        The files of a folder or archive.
    prefix : str
        The checkpoint's NAME, or empty for the only one.
    folder : Path
        The folder or archive, for messages.

    Returns
    -------
    graph, weights : str
        The weights are those of the last epoch.
    """
    graphs = [name for name in names if name.endswith("-symbol.json") and prefix in {"", _prefix(name)}]
    epochs = [name for name in names if name.endswith(".params") and f"{_prefix(name)}-symbol.json" in graphs]
    if len(graphs) != 1 or not epochs:
        raise UserError(
            f"{folder}: an MXNet checkpoint is one NAME-symbol.json with a NAME-0000.params beside it. "
            f"Found {len(graphs)} and {len(epochs)}. Add what is missing, or name the .params file that you mean."
        )
    return graphs[0], max(epochs)


def _prefix(file_name: str) -> str:
    return file_name.rpartition("-")[0]

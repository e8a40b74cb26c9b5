"""A study's data lie in a folder named after its file. Notice when a name has changed and left them behind."""

import shlex
from pathlib import Path

from analysis.errors import UserError
from analysis.io.settings import read_toml
from webapp.study.file import ServerStudy

SIGNS_OF_USE = ("facespace.db", "secret-key")


def _is_used(data_folder: Path) -> bool:
    return any((data_folder / name).exists() for name in SIGNS_OF_USE)


def _neighbours(study: ServerStudy) -> dict[Path, Path]:
    """Return the data folders in use beside a study that has none, each with the study file that it is named after."""
    if _is_used(study.data_folder):
        return {}
    folders = [folder for folder in sorted(study.path.parent.glob("*-data")) if _is_used(folder)]
    return {folder: folder.with_name(f"{folder.name.removesuffix('-data')}.toml") for folder in folders}


def require_no_lost_data(study: ServerStudy) -> None:
    """Refuse to start `study` afresh beside data that have lost their study file, since it is probably that file."""
    for folder, file in _neighbours(study).items():
        if not file.exists():
            raise UserError(
                f"{study.path}: its data would be in {study.data_folder.name}, but there is only {folder.name}. "
                f"If you renamed {file.name}, rename it back, or stop the server and rename {folder.name} to "
                f"{study.data_folder.name}. If those data are another study's, move them out of this folder."
            )


def require_answers_not_next_door(study: ServerStudy) -> None:
    """Refuse to find no answers for `study` where another study file in its folder has collected for its tasks."""
    for folder, file in _neighbours(study).items():
        if file.exists() and set(study.tasks) & set(_task_names(file)):
            first, second = shlex.quote(str(file)), shlex.quote(str(study.path))
            raise UserError(
                f"{study.path}: each study file has its own database, and this one has none. The answers in "
                f"{folder.name} are {file.name}'s. To analyse them with this file, run "
                f"`facespace export {first} --out export.zip` and `facespace analyze {second} --data export.zip`."
            )


def _task_names(file: Path) -> list[str]:
    tasks = read_toml(file).get("tasks")
    return list(tasks) if isinstance(tasks, dict) else []

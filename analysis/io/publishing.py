"""Replace the files that a command wrote last time with new ones: all together, and never a user's."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from analysis.compute.files import read_json_object, sha256_of
from analysis.errors import UserError, listing
from analysis.io.janitor import write_plan
from analysis.io.scratch import scratch_folder

KEPT = "kept"  # the folder for files that were ours once, but may hold a user's edits
CLOCK_STEP_SECONDS = 2  # of the coarsest file systems, and of zip files

Digests = Mapping[str, str | None]  # each file's SHA-256 by its path in the folder, or None if that is not known


@dataclass(frozen=True)
class Output:
    """A kind of folder that Facespace writes.

    Attributes
    ----------
    manifest : str
        The name of the hidden file that lists what was written.
    main_file : str
        The file that readers start from. It goes first and comes last, so it vouches for the others.
    recognise : callable
        Returns the files that Facespace wrote in a folder which has no manifest.
    """

    manifest: str
    main_file: str
    recognise: Callable[[Path], Digests] = lambda folder: {}

    def files_in(self, out: Path) -> Digests:
        """Return the files in the folder `out` that an earlier run wrote."""
        listed = read_json_object(out / self.manifest).get("sha256")
        digests = listed if isinstance(listed, dict) else self.recognise(out)
        return {name: digest for name, digest in digests.items() if _is_plain_file(out.resolve(), name)}


def _is_plain_file(home: Path, name: str) -> bool:
    """Links are users' work, and a list of files from elsewhere must not reach outside its folder."""
    path = home / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(home)


def names_in(folder: Path) -> list[str]:
    """Return the paths of all files below `folder`, relative to it and sorted."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def digests_by_time(out: Path, names: Iterable[str], written_last: str) -> Digests:
    """Return digests for files that were written without a record of them, trusting those that are no newer.

    Parameters
    ----------
    out : Path
        Their folder.
    names : iterable of str
        The files, relative to it.
    written_last : str
        The file that was written after the others. Any that is newer was edited, and gets None.
    """
    files = {name: out / name for name in names if _is_plain_file(out.resolve(), name)}
    if not (out / written_last).exists():
        return dict.fromkeys(files)
    ended = (out / written_last).stat().st_mtime + CLOCK_STEP_SECONDS
    return {name: sha256_of(file) if file.stat().st_mtime <= ended else None for name, file in files.items()}


def require_free(out: Path, output: Output, names: Iterable[str], *, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write where a user's file is in the way.

    Parameters
    ----------
    out : Path
        The folder to write in.
    output : Output
        Its kind.
    names : iterable of str
        The files to write, relative to `out`.
    inputs : iterable of Path
        Files that must stay, whoever wrote them.
    """
    names = list(names)
    ours = output.files_in(out)
    home = out.resolve()
    protected = {path.resolve() for path in inputs}
    for name in names:
        if (out / name).resolve() in protected:
            raise UserError(f"{out / name}: this input of the study would be overwritten. Choose another --out.")
    # A file system may ignore letter case, and a task may have been renamed from Faces to faces.
    identities = {(out / name).stat().st_ino for name in ours} - {0}
    taken = {
        name
        for name in names
        if name not in ours and os.path.lexists(out / name) and (out / name).lstat().st_ino not in identities
    }
    for folder in {parent for name in names for parent in Path(name).parents[:-1]}:
        if (home / folder).is_symlink() or (home / folder).is_file():
            taken.add(folder.as_posix())
    if taken:
        raise UserError(
            f"{out}: {listing(sorted(taken))} would be replaced, and this command did not write that. "
            "Move it away, or choose another --out."
        )


@contextmanager
def publishing(out: Path, output: Output, *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the last run's once the block has finished.

    A command that fails or is killed leaves either the old files or the new ones. A file of the last run that was
    edited since is moved to `kept/`, and all other files stay as they are.

    Parameters
    ----------
    out : Path
        The folder to write in.
    output : Output
        Its kind.
    inputs : iterable of Path
        Files that must stay, whoever wrote them.
    """
    inputs = [path.resolve() for path in inputs]
    with scratch_folder(out, "publishing", alone=True) as folder:
        yield folder
        new = names_in(folder)
        require_free(out, output, new, inputs=inputs)
        digests = {name: sha256_of(folder / name) for name in new}
        (folder / output.manifest).write_text(json.dumps({"sha256": digests}, indent=1))

        old = {name: digest for name, digest in output.files_in(out).items() if (out / name).resolve() not in inputs}
        edited = {name for name, digest in old.items() if sha256_of(out / name) != digest}
        scratch = folder.parent.name
        kept = f"{KEPT}/{datetime.now():%Y-%m-%d-%H%M%S-%f}"
        # The main file leaves first and arrives last, so it is never there beside the files of another run.
        leaving = [*sorted(old, key=lambda name: name != output.main_file), output.manifest]
        arriving = [output.manifest, *sorted(new, key=lambda name: name == output.main_file)]
        moves = [
            (name, f"{kept}/{name}" if name in edited else f"{scratch}/old/{name}")
            for name in leaving
            if (out / name).exists()
        ]
        moves += [(f"{scratch}/{folder.name}/{name}", name) for name in arriving]
        write_plan(folder.parent, moves)
    if edited:
        logging.getLogger(__name__).warning(
            "Note: %s may hold edits of yours, and moved to %s.", listing(sorted(edited)), out / kept
        )

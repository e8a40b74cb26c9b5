"""RDM files: one `.npz` without pickles, or a folder with one for each set."""

import math
import re
import zipfile
import zlib
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from analysis.errors import UserError, listing
from analysis.io.files import replacing
from analysis.io.stimuli import natural_order
from analysis.rdm import RDMs

ALL = "all"  # the name of the only set, where a source has no grouping
ARRAYS = ("rdms", "stimuli", "labels")
MOST_UNPACKED_BYTES = 8 * 2**30


def read_rdms(path: Path | str) -> RDMs:
    path = Path(path)
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Check its path in the study file.")
    try:
        with zipfile.ZipFile(path) as archive:
            if math.fsum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise UserError("It unpacks to over 8 GiB. Split it into sets or into several sources.")
        with np.load(path, allow_pickle=False) as arrays:
            if missing := [name for name in ARRAYS if name not in arrays]:
                raise UserError(f"It lacks {listing(missing)}. An RDM file holds `stimuli`, `labels` and `rdms`.")
            return RDMs(arrays["rdms"], arrays["stimuli"].ravel().tolist(), arrays["labels"].ravel().tolist())
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path}: this is no readable RDM file ({error}). Save it with numpy.savez, with the ids and "
            "labels as arrays of str."
        ) from error


def write_rdms(rdms: RDMs, path: Path | str) -> None:
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, stimuli=np.array(rdms.stimuli, str), labels=np.array(rdms.labels, str), rdms=rdms.values)


def set_files(path: Path) -> dict[str, Path]:
    """Return the file of each set of a source."""
    if not path.is_dir():
        return {ALL: path}
    files = {unquote(f.stem): f for f in path.iterdir() if f.suffix.lower() == ".npz" and f.name[0] != "."}
    if not files:
        raise UserError(f"{path}: the folder holds no .npz files. Put one RDM file in it for each set.")
    return {name: files[name] for name in sorted(files, key=natural_order)}


def write_sets(sets: dict[str, RDMs], folder: Path, name: str) -> None:
    """Write `<name>.npz`, or with several sets `<name>/<set>.npz`."""
    for set_name, rdms in sets.items():
        # Set names come from users' tables, so characters that mean something in a path are escaped.
        stem = re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda match: f"%{ord(match[0]):02X}", set_name)
        write_rdms(rdms, folder / name / f"{stem}.npz" if len(sets) > 1 else folder / f"{name}.npz")

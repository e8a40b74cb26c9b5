"""Reading and hashing users' files, and writing ours whole or not at all."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.errors import UserError

MOST_INPUT_BYTES = 2**30
MOST_TYPED_BYTES = 2**20  # of a study file, or of a text for workers


def read_input(path: Path, most_bytes: int = MOST_INPUT_BYTES) -> bytes:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Check its path in the study file.")
    if path.stat().st_size > most_bytes:
        raise UserError(f"{path}: the file is over the limit of {most_bytes >> 20:,} MiB. Check its path, or split it.")
    return path.read_bytes()


def read_text(path: Path, most_bytes: int = MOST_INPUT_BYTES) -> str:
    try:
        return read_input(path, most_bytes).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_json_object(path: Path) -> dict[str, Any]:
    """Return one of Facespace's own records from `path`. One that is missing or damaged is empty."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

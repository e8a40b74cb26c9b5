"""Prepare each stimulus once for browsers, under a name that says nothing about it."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import TypedDict, cast

from PIL import Image

from analysis.compute.files import read_json_object, replacing, sha256_of
from analysis.compute.progress import progress
from analysis.errors import UserError
from analysis.io.clips import write_clip
from analysis.io.media import frames, jpeg_bytes, thumbnail
from analysis.io.stimuli import is_video
from webapp.storage.keys import private_folder
from webapp.study.file import ServerStudy

# Stored designs and open pages hold the names that this goes into, so it cannot follow the code as a cache key does.
RECIPE = 2
LONGEST_SIDE = 720
THUMBNAIL_PIXELS = 160
TEST_CLIP = "playback-test.mp4"
MAX_FAULTS_SHOWN = 10


class Medium(TypedDict):
    """One stimulus as browsers get it. `file` and `thumbnail` are names in the media folder."""

    sha256: str  # of the original
    file: str
    thumbnail: str
    seconds: float  # 0 for an image


def media_folder(study: ServerStudy) -> Path:
    """Return the folder of the prepared files, which the server offers under /media/."""
    return study.data_folder / "media"


def prepare_media(study: ServerStudy) -> dict[str, Medium]:
    """Return every stimulus's prepared files, making those that are missing."""
    files = study.stimulus_set.files
    if not files:
        raise UserError(f"{study.path}: the tasks have nothing to show. Set `stimuli.folder`.")
    private_folder(study.data_folder)
    folder = private_folder(media_folder(study))
    if not _has_content(folder / TEST_CLIP):
        _write_test_clip(folder / TEST_CLIP)

    def attempt(file: Path) -> Medium | UserError:
        try:
            return _prepare(file, folder, study.stimuli.duration)
        except UserError as error:
            return error

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        outcomes = list(progress(pool.map(attempt, files.values()), "Preparing media", len(files), delay=0.3))
    finally:
        pool.shutdown(cancel_futures=True)
    faults = [str(outcome) for outcome in outcomes if isinstance(outcome, UserError)]
    if faults:
        more = [f"And {len(faults) - MAX_FAULTS_SHOWN} more."] if len(faults) > MAX_FAULTS_SHOWN else []
        raise UserError("\n".join(faults[:MAX_FAULTS_SHOWN] + more))
    return {stimulus: medium for stimulus, medium in zip(files, outcomes, strict=True) if isinstance(medium, dict)}


def _write_test_clip(file: Path) -> None:
    """Write nine grey frames at 30 a second, with which the device check tries playback."""
    timed_frames = []
    for number in range(1, 10):
        grey = 150 + 9 * number
        timed_frames.append((Image.new("RGB", (160, 120), (grey, grey, grey)), number / 30))
    with replacing(file) as draft:
        write_clip(iter(timed_frames), draft, 160)


def _has_content(file: Path) -> bool:
    """A copy to a full disk, or a power cut, leaves empty files."""
    return file.exists() and file.stat().st_size > 0


def _prepare(source: Path, folder: Path, duration: float | None) -> Medium:
    content = sha256_of(source)
    cut = duration if is_video(source) else False  # an image's name must not depend on it
    name = hashlib.sha256(repr((RECIPE, content, cut)).encode()).hexdigest()[:24]
    record = folder / f"{name}.json"  # written last, so it vouches for the others
    known = cast(Medium, read_json_object(record))
    if known and _has_content(folder / known["file"]) and _has_content(folder / known["thumbnail"]):
        return known

    decoded = frames(source, duration)
    first = next(decoded)
    second = next(decoded, None)
    picture, _ = first
    medium = Medium(sha256=content, file=f"{name}.{'mp4' if second else 'jpg'}", thumbnail=f"{name}-s.jpg", seconds=0)
    with replacing(folder / medium["thumbnail"]) as draft:
        draft.write_bytes(jpeg_bytes(thumbnail(picture, THUMBNAIL_PIXELS), 85))
    with replacing(folder / medium["file"]) as draft:
        if second:
            medium["seconds"] = round(write_clip(chain([first, second], decoded), draft, LONGEST_SIDE), 3)
        else:  # an image, or a GIF that does not move
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
            draft.write_bytes(jpeg_bytes(picture, 92))
    with replacing(record) as draft:
        draft.write_text(json.dumps(medium))
    return medium

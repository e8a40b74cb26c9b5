"""Write a first study file, sized so that no worker needs over half an hour."""

import json
import math
import os
from pathlib import Path

import av

from analysis.compute.files import replacing
from analysis.errors import UserError, suggestion
from analysis.io.stimuli import is_video
from analysis.io.stimulus_folders import find_media
from webapp.study.budget import longest_minutes
from webapp.study.designs import Design
from webapp.study.file import file_to_create
from webapp.study.media import Medium
from webapp.study.templates import FIRST_IMPRESSIONS, TRAITS, StudyTemplate, starter_text
from webapp.study.words import CONSENT
from webapp.tasks import parse_task, task_kinds
from webapp.tasks.base import Starter

MAX_MINUTES = 28
MIN_STIMULI = 3
PAPER_SECONDS = 4.0

DURATION = f"duration = {PAPER_SECONDS}               # seconds of each clip, for workers and networks alike\n"
FRAME = """\
name = {name}
seed = 0
consent = "consent.md"       # Markdown; replace it with your approved text
# url = "https://faces.example.edu"   # the server's public address, for recruiters' links

[stimuli]
folder = {folder}
{duration}# table = "stimuli.csv"      # a `stimulus` column and any others; a task's `sets` may name one
# attributes = ["gender"]    # its columns that hold categories

{tasks}
[networks.resnet18]          # downloads 47 MB on first use
model = "timm/resnet18.a1_in1k"
"""


def _clip_seconds(file: Path) -> float:
    try:
        with av.open(str(file.absolute())) as container:
            return container.duration / av.time_base if container.duration else math.inf
    except av.FFmpegError as error:
        raise UserError(f"{file}: the file cannot be decoded ({error.strerror}). Replace or remove it.") from error


def _fits(kind: str, set_size: int, n_sets: int, clip_seconds: float) -> bool:
    """Say whether one worker can do `n_sets` sets of a task with the default settings in `MAX_MINUTES`."""
    sets = {str(number): [f"{number}/{index}" for index in range(set_size)] for number in range(n_sets)}
    task = parse_task({"kind": kind, "sets_per_participant": n_sets})
    media = {"": Medium(sha256="", file="", thumbnail="", seconds=clip_seconds)}
    design = Design(name="", task=task, sets=sets, media=media, duration=None, seed=0)
    return longest_minutes(design) <= MAX_MINUTES


def _task_section(kind: str, starter: Starter, n_stimuli: int, clip_seconds: float) -> str:
    """Fill in the fewest sets that are short enough, and give each worker as many of them as fit."""
    sizes = range(starter.max_set_size, MIN_STIMULI - 1, -1)
    largest = next(size for size in sizes if _fits(kind, size, 1, clip_seconds))
    n_sets = math.ceil(n_stimuli / largest)
    set_size = math.ceil(n_stimuli / n_sets)
    several = range(2, min(starter.max_sets_per_participant, n_sets) + 1)
    sets_each = max((count for count in several if _fits(kind, set_size, count, clip_seconds)), default=1)
    return starter.section.format(sets=n_sets, sets_per_participant=sets_each)


def _task_sections(n_stimuli: int, clip_seconds: float) -> str:
    possible = {kind: task for kind, task in task_kinds().items() if n_stimuli >= task.MIN_STIMULI}
    starters = {kind: task.STARTER for kind, task in possible.items() if task.STARTER}
    in_order = sorted(starters, key=lambda kind: starters[kind].rank)
    return "\n".join(_task_section(kind, starters[kind], n_stimuli, clip_seconds) for kind in in_order)


TEMPLATES = {
    "tasks": StudyTemplate(_task_sections),  # one of each kind that has a `STARTER`
    "first-impressions": FIRST_IMPRESSIONS,
    "traits": TRAITS,
}


def write_new_study(study: Path, stimuli: Path, *, template: str = "tasks") -> Path:
    """Write a study file, and beside it the consent text and whatever else its template needs.

    Parameters
    ----------
    study : Path
        The study's folder, or its `.toml` file, which must not exist yet.
    stimuli : Path
        A folder of videos or images.
    template : str
        A key of `TEMPLATES`.

    Returns
    -------
    Path
        The study file.
    """
    if template not in TEMPLATES:
        raise UserError(f"There is no template '{template}'. {suggestion(template, TEMPLATES)}")
    chosen = TEMPLATES[template]
    file = file_to_create(study)
    if file.exists():
        raise UserError(f"{file}: there is a study here already. Edit it, or choose another folder.")
    files = list(find_media(stimuli).values())
    if len(files) < chosen.min_stimuli:
        raise UserError(
            f"{stimuli}: a study needs at least {chosen.min_stimuli} stimuli, and this has {len(files)}. Add more."
        )
    longest_clip = max((_clip_seconds(path) for path in files if is_video(path)), default=0)

    home = file.parent.resolve()
    folder = stimuli.resolve()
    # A relative path lets the study move together with stimuli that lie in or beside it.
    if folder.is_relative_to(home.parent):
        folder = Path(os.path.relpath(folder, home))
    text = FRAME.format(
        name=json.dumps(home.name if file.name == "study.toml" else file.stem, ensure_ascii=False),
        folder=json.dumps(folder.as_posix(), ensure_ascii=False),
        duration=DURATION if longest_clip else "",
        tasks=chosen.sections(len(files), min(longest_clip, PAPER_SECONDS)),
    )
    beside = {home / name: starter_text(name) for name in chosen.files}
    for path, content in {home / "consent.md": CONSENT, **beside, file: text}.items():
        if not path.exists():
            with replacing(path) as draft:  # half a study file would stand in the way of the next try
                draft.write_text(content, encoding="utf-8")
    return file

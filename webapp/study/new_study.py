"""Write a first study file, sized so that no worker needs over half an hour."""

import json
import math
import os
from pathlib import Path

import av

from analysis.errors import UserError
from analysis.io.files import replacing
from analysis.io.stimuli import find_media, is_video
from webapp.study.budget import longest_minutes
from webapp.study.designs import Design
from webapp.study.media import Medium
from webapp.study.words import CONSENT
from webapp.tasks import parse_task

MOST_MINUTES = 28
PAPER_SECONDS = 4.0
LARGEST_SETS = {"arrangement": 59, "rating": 60, "pairwise": 20}

DURATION = f"duration = {PAPER_SECONDS}               # seconds of each clip, for workers and networks alike\n"
TEMPLATE = """\
name = {name}
seed = 0
consent = "consent.md"       # Markdown; replace it with your approved text
# url = "https://faces.example.edu"   # the server's public address, for recruiters' links

[stimuli]
folder = {folder}
{duration}# table = "stimuli.csv"      # a `stimulus` column and any others; a task's `sets` may name one
# attributes = ["gender"]    # its columns that hold categories

[tasks.arrange]              # drag the faces into a circle, by similarity
kind = "arrangement"
sets = {arrangement}
sets_per_participant = {sets_each}
participants_per_set = 10
# reward = 5.00              # in any task: what a worker earns
# recruiter = "prolific"     # in any task: let nobody in without a Prolific id

[tasks.rate]                 # gender, age, ethnicity, expression and head orientation
kind = "rating"
sets = {rating}
participants_per_set = 8

[tasks.pairs]                # rate every pair of a set twice, on a slider
kind = "pairwise"
sets = {pairwise}
participants_per_set = 10

[networks.resnet18]          # downloads 47 MB on first use
model = "timm/resnet18.a1_in1k"
"""


def _clip_seconds(file: Path) -> float:
    try:
        with av.open(str(file.absolute())) as container:
            return container.duration / av.time_base if container.duration else math.inf
    except av.FFmpegError as error:
        raise UserError(f"{file}: the file cannot be decoded ({error.strerror}). Replace or remove it.") from error


def _minutes(kind: str, set_size: int, sets_each: int, seconds: float) -> float:
    sets = {str(n): [f"{n}/{i}" for i in range(set_size)] for n in range(sets_each)}
    task = parse_task({"kind": kind, "sets_per_participant": sets_each})
    media = {"": Medium(sha256="", file="", thumbnail="", seconds=seconds)}
    return longest_minutes(Design("", task, sets, media, None, 0))


def write_new_study(study: Path, stimuli: Path) -> Path:
    file = study if study.suffix.lower() == ".toml" else study / "study.toml"
    if file.exists():
        raise UserError(f"{file}: there is a study here already. Edit it, or choose another folder.")
    files = list(find_media(stimuli).values())
    if len(files) < 3:
        raise UserError(f"{stimuli}: a study needs at least 3 stimuli, and this has {len(files)}. Add more.")
    longest = max((_clip_seconds(path) for path in files if is_video(path)), default=0)
    seconds = min(longest, PAPER_SECONDS)

    counts = {}
    for kind, largest in LARGEST_SETS.items():
        size = next(size for size in range(largest, 2, -1) if _minutes(kind, size, 1, seconds) <= MOST_MINUTES)
        counts[kind] = math.ceil(len(files) / size)
    size = math.ceil(len(files) / counts["arrangement"])
    sets_each = max(
        n for n in (1, 2, 3) if n <= counts["arrangement"] and _minutes("arrangement", size, n, seconds) <= MOST_MINUTES
    )

    home, folder = file.parent.resolve(), stimuli.resolve()
    # A relative path lets the study move together with stimuli that lie in or beside it.
    shown = Path(os.path.relpath(folder, home)) if folder.is_relative_to(home.parent) else folder
    text = TEMPLATE.format(
        name=json.dumps(home.name if file.name == "study.toml" else file.stem, ensure_ascii=False),
        folder=json.dumps(shown.as_posix(), ensure_ascii=False),
        duration=DURATION if longest else "",
        sets_each=sets_each,
        **counts,
    )
    for path, content in {home / "consent.md": CONSENT, file: text}.items():
        if not path.exists():
            with replacing(path) as draft:  # half a study file would stand in the way of the next try
                draft.write_text(content, encoding="utf-8")
    return file

"""Cartoon people, each in several poses, moods and lights, to train and verify on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from analysis.compute.seeds import generator
from analysis.datasets.synthetic.faces import ATTRIBUTES, Face, balanced_faces, draw

PIXELS, N_DOTS = 112, 3
PASSING = ["expression", "direction"]


def portraits(face: Face, count: int, rng: np.random.Generator) -> Iterator[Image.Image]:
    # Cartoons differ little, so each person also has face paint of their own.
    paint = [(rng.integers((36, 36), (76, 84)).tolist(), tuple(rng.choice([0, 255], 3))) for _ in range(N_DOTS)]
    for _ in range(count):
        labels = {**face.labels, **{name: str(rng.choice(ATTRIBUTES[name])) for name in PASSING}}
        picture = draw(Face(labels, face.quirks), PIXELS, rng.random())
        for centre, colour in paint:
            ImageDraw.Draw(picture).circle(centre, 8, colour)
        picture = picture.rotate(rng.uniform(-8, 8), translate=tuple(rng.integers(-4, 5, 2)), fillcolor=(222, 229, 236))
        light = rng.uniform(0.4, 1, 3) * np.linspace(rng.uniform(0.5, 1.1), rng.uniform(0.5, 1.1), PIXELS)[:, None]
        yield Image.fromarray((np.asarray(picture) * light).clip(0, 255).astype(np.uint8))


def write_identities(folder: Path, n_people: int, n_each: int, seed: object) -> Path:
    """Write a folder for each person as LFW has them, and `pairs.txt` with a pair of each kind for each picture."""
    rng = generator(seed, "identities")
    names = [f"person{number:04}" for number in range(n_people)]
    lines = []
    for name, face in zip(names, balanced_faces(n_people, rng), strict=True):
        (folder / name).mkdir(parents=True)
        for number, picture in enumerate(portraits(face, n_each, rng), 1):
            picture.save(folder / name / f"{name}_{number:04}.jpg", quality=90)
            other = rng.choice([other for other in names if other != name])
            lines += [f"{name}\t{number}\t{number % n_each + 1}", f"{name}\t{number}\t{other}\t{number}"]
    (folder / "pairs.txt").write_text("\n".join(lines) + "\n")
    return folder

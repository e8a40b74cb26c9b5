"""Draw cartoon faces that nod and blink, with attributes that are known exactly."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

ATTRIBUTES = {
    "hair": ["short", "long"],
    "tone": ["light", "medium", "dark"],
    "age": ["young", "old"],
    "expression": ["frowning", "neutral", "smiling"],
    "direction": ["left", "ahead", "right"],
}
SKIN = {"light": (246, 211, 184), "medium": (205, 148, 103), "dark": (133, 88, 58)}
YOUNG_HAIR = [(40, 30, 28), (92, 56, 32), (150, 78, 36), (196, 156, 72)]
INK = (45, 32, 30)
LIPS = (120, 36, 44)

Colour = tuple[int, ...]


@dataclass
class Face:
    """One cartoon person, with a label for each of the `ATTRIBUTES`."""

    labels: Mapping[str, str]
    quirks: np.ndarray  # eight numbers from -1 to 1 that make one person differ from the next
    nod: float = 0.01  # how far the head moves up and down, as a share of the picture's side
    pace: float = 1  # nods in one clip

    def level(self, attribute: str) -> int:
        """Return the index of this face's label among an attribute's values."""
        return ATTRIBUTES[attribute].index(self.labels[attribute])


def balanced_faces(count: int, rng: np.random.Generator) -> list[Face]:
    """Return faces in which each attribute's values are equally frequent."""
    columns = {name: rng.permutation(np.resize(values, count)).tolist() for name, values in ATTRIBUTES.items()}
    return [Face({name: columns[name][index] for name in columns}, rng.uniform(-1, 1, 8)) for index in range(count)]


def clip(face: Face, size: int, seconds: float, rate: int = 20) -> Iterator[tuple[Image.Image, float]]:
    """Yield the frames of one movement, `size` pixels square and `rate` a second, each with the time it ends."""
    count = round(seconds * rate)
    return ((draw(face, size, index / count), (index + 1) / rate) for index in range(count))


def draw(face: Face, size: int, moment: float) -> Image.Image:
    """Draw the face at a moment from 0 to 1 of its movement."""
    side = size * 2  # drawn large and reduced, for smooth edges
    width, eye_gap, eye_size, mouth_width, shade, colour, shirt, phase = face.quirks
    picture = Image.new("RGB", (side, side), (222, 229, 236))
    pen = ImageDraw.Draw(picture)
    sway = math.sin(2 * math.pi * (face.pace * moment + phase))
    turn = 0.075 * (face.level("direction") - 1) + 0.014 * sway
    old = face.labels["age"] == "old"
    skin = tuple(round(channel + 8 * shade) for channel in SKIN[face.labels["tone"]])
    crease = tuple(round(channel * 0.76) for channel in skin)
    hair = (round(176 + 18 * colour),) * 3 if old else YOUNG_HAIR[int((colour + 1) * 1.999)]
    half = 0.245 + 0.022 * width

    # Lengths are shares of the picture's side, and positions count from its middle.
    def point(x: float, y: float) -> tuple[float, float]:
        return (0.5 + x) * side, (0.5 + y + face.nod * sway) * side

    def oval(x: float, y: float, across: float, down: float, fill: Colour) -> None:
        pen.ellipse([point(x - across, y - down), point(x + across, y + down)], fill)

    def curve(x: float, y: float, across: float, bend: float, weight: float, fill: Colour, tilt: float = 0) -> None:
        points = [point(x + across * t, y + bend * (1 - t * t) + tilt * t) for t in np.linspace(-1, 1, 9)]
        pen.line(points, fill, max(1, round(weight * side)), "curve")

    # From back to front: long hair, shirt, neck, hair, face and fringe.
    if face.labels["hair"] == "long":
        oval(0, 0.06, half + 0.1, 0.45, hair)
    oval(0, 0.56, 0.4, 0.19, (round(95 + 50 * shirt), 120, round(150 - 45 * shirt)))
    oval(0, 0.32, 0.09, 0.11, crease)
    oval(0, -0.13, half + 0.025, 0.26, hair)
    oval(turn / 5, 0.02, half, 0.31, skin)
    oval(turn / 2, -0.26, half * 0.8, 0.085, hair)
    mood = face.level("expression") - 1
    openness = 0.15 if abs(moment - 0.5 - 0.25 * phase) < 0.04 else 1
    for sign in (-1, 1):  # each eye with its pupil and brow, and the wrinkles on that side
        x = turn + sign * (0.095 + 0.012 * eye_gap)
        oval(x, -0.03, 0.046, (0.028 + 0.005 * eye_size) * openness, (255, 255, 255))
        oval(x + turn / 4, -0.03, 0.02, 0.022 * openness, INK)
        curve(x, -0.088, 0.046, -0.008, 0.013, hair if old else INK, -0.014 * sign * (mood < 0))
        if old:
            curve(x, 0.012, 0.04, 0.014, 0.006, crease)
            curve(turn + sign * 0.105, 0.125, 0.018, 0, 0.007, crease, sign * 0.04)
    if old:
        for line in (-0.135, -0.158):  # across the forehead
            curve(turn, line, 0.1, -0.006, 0.005, crease)
    curve(turn * 1.35, 0.08, 0.03, 0.016, 0.011, crease)  # the nose
    smile = (0.04 + 0.008 * sway) * mood
    curve(turn, 0.19 - 0.02 * mood, 0.075 + 0.014 * mouth_width, smile, 0.018, LIPS)
    return picture.reduce(2)

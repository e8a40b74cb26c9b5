"""From a clip to the aligned crops of one person."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from PIL import Image

from analysis.networks.faces.alignment import aligned_crop
from analysis.networks.faces.detector import SCORE, SURE_SCORE, Detector, sides
from analysis.networks.faces.tracking import Sighting, Track, extend_tracks, main_track

Frames = Callable[[], Iterable[tuple[int, Image.Image]]]  # decodes a clip afresh, giving each frame's number too
Detect = Callable[[Sequence[np.ndarray]], list[np.ndarray]]

BATCH_PIXELS = 16 * 1280 * 720
MAX_BATCH = 32
MAX_FACES_IN_FRAME = 8
N_SAMPLES = 3  # frames on which other ways of looking are tried
# Upright faces mostly score above 0.8, and upside-down ones, whose landmarks are all wrong, below it.
UPRIGHT_SCORE = 0.8
CLEAR_GAIN = 0.05
MIN_RESCUED_SCORE = 0.6


def find_face(frames: Frames, detector: Detector) -> dict[str, np.ndarray]:
    """Follow one person through a clip, and align their face in each frame that shows it.

    Parameters
    ----------
    frames : callable
        Decodes the clip afresh, and yields each frame's number and picture.
    detector : Detector

    Returns
    -------
    dict of str to ndarray
        What is cached of the clip: `crops` (n_used, 112, 112, 3), the middle one as `portrait`, the numbers of the
        frames that were `used`, their `landmarks` (n_used, 5, 2), and a `summary` with the values that
        `crops.SUMMARY` names. With no face, n_used is 0.
    """
    tracks, n_frames = _follow(frames(), detector.detect, 0)
    turns = 0
    # A face that is very small, or lies sideways with no metadata to say so, is missed or scores low.
    quality = sum(sighting.score for sighting in main_track(tracks)) / n_frames
    better_way = _better_way(frames, n_frames, detector, quality) if quality < UPRIGHT_SCORE else None
    if better_way:
        detect, turns = better_way
        tracks, _ = _follow(frames(), detect, turns)
    track = main_track(tracks)
    faces_per_frame = np.bincount([sighting.frame for other in tracks for sighting in other], minlength=1)
    return {
        "crops": np.array([sighting.crop for sighting in track], np.uint8),
        "portrait": track[len(track) // 2].crop if track else np.zeros(0),
        "used": np.array([sighting.frame for sighting in track], int),
        "landmarks": np.array([sighting.landmarks for sighting in track]),
        "summary": np.array(
            [
                n_frames,
                len(track),
                faces_per_frame.max(),
                90 * turns,
                np.median([sighting.side for sighting in track] or 0),
                np.mean([sighting.score for sighting in track] or 0),
            ]
        ),
    }


def _better_way(frames: Frames, n_frames: int, detector: Detector, quality: float) -> tuple[Detect, int] | None:
    """Try other turns and scales on a few frames. Return a way to detect and its quarter turns, if clearly better."""
    step = max(1, n_frames // N_SAMPLES)
    samples = [np.asarray(picture) for _, picture in islice(frames(), step // 2, step * N_SAMPLES, step)]
    ways: list[tuple[Detect, int]] = [(detector.detect, turns) for turns in (1, 2, 3)]
    if quality < SURE_SCORE:
        ways.append((detector.detect_small, 0))
    upright = _sample_score(samples, detector.detect, 0)
    scores = [_sample_score(samples, detect, turns) for detect, turns in ways]
    if max(scores) > max(quality + CLEAR_GAIN, upright + CLEAR_GAIN, MIN_RESCUED_SCORE):
        return ways[int(np.argmax(scores))]
    return None


def _turned(frame: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame, turns))


def _sample_score(samples: list[np.ndarray], detect: Detect, turns: int) -> float:
    found = detect([_turned(sample, turns) for sample in samples])
    return float(np.mean([rows[:, SCORE].max(initial=0) for rows in found]))


def _follow(frames: Iterable[tuple[int, Image.Image]], detect: Detect, turns: int) -> tuple[list[Track], int]:
    tracks: list[Track] = []
    n_frames = 0
    for batch in _batches((number, _turned(np.asarray(picture), turns)) for number, picture in frames):
        n_frames += len(batch)
        for (number, frame), rows in zip(batch, detect([frame for _, frame in batch]), strict=True):
            largest = rows[np.argsort(-sides(rows))[:MAX_FACES_IN_FRAME]]
            extend_tracks(tracks, [_sighting(number, frame, row) for row in largest])
    return tracks, n_frames


def _batches(frames: Iterator[tuple[int, np.ndarray]]) -> Iterator[list[tuple[int, np.ndarray]]]:
    for first in frames:
        height, width = first[1].shape[:2]
        yield [first, *islice(frames, min(MAX_BATCH - 1, BATCH_PIXELS // (height * width)))]


def _sighting(number: int, frame: np.ndarray, row: np.ndarray) -> Sighting:
    landmarks = row[4:SCORE].reshape(5, 2)
    height, width = frame.shape[:2]
    middle = np.array([width, height]) / 2
    off_centre = min(1.0, float(np.linalg.norm(landmarks.mean(0) - middle) / np.linalg.norm(middle)))
    return Sighting(number, row[:4], landmarks, float(row[SCORE]), aligned_crop(frame, landmarks), off_centre)

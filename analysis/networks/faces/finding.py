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

BATCH_PIXELS, MAX_FACES_IN_FRAME, N_SAMPLES = 16 * 1280 * 720, 8, 3
# Upright faces mostly score above 0.8, and upside-down ones, whose landmarks are all wrong, below it.
UPRIGHT_SCORE, CLEAR_GAIN, MIN_RESCUED_SCORE = 0.8, 0.05, 0.6


def find_face(frames: Frames, detector: Detector) -> dict[str, np.ndarray]:
    """Return what is cached of a clip. It has no crops if no face was found."""
    tracks, n_frames = _follow(frames(), detector.detect, 0)
    turns = 0
    # A face that is very small, or lies sideways with no metadata to say so, is missed or scores low.
    if (quality := sum(sighting.score for sighting in main_track(tracks)) / n_frames) < UPRIGHT_SCORE:
        step = max(1, n_frames // N_SAMPLES)
        samples = [np.asarray(picture) for _, picture in islice(frames(), step // 2, step * N_SAMPLES, step)]
        ways: list[tuple[Detect, int]] = [(detector.detect, turn) for turn in range(4)]
        ways += [(detector.detect_small, 0)] if quality < SURE_SCORE else []
        upright, *others = (_sample_score(samples, *way) for way in ways)
        if max(others) > max(quality + CLEAR_GAIN, upright + CLEAR_GAIN, MIN_RESCUED_SCORE):
            detect, turns = ways[1 + int(np.argmax(others))]
            tracks, _ = _follow(frames(), detect, turns)
    track = main_track(tracks)
    seen = np.bincount([sighting.frame for other in tracks for sighting in other], minlength=1)
    return {
        "crops": np.array([sighting.crop for sighting in track], np.uint8),
        "portrait": track[len(track) // 2].crop if track else np.zeros(0),
        "used": np.array([sighting.frame for sighting in track], int),
        "landmarks": np.array([sighting.landmarks for sighting in track]),
        "summary": np.array(
            [
                n_frames,
                len(track),
                seen.max(),
                90 * turns,
                np.median([sighting.side for sighting in track] or 0),
                np.mean([sighting.score for sighting in track] or 0),
            ]
        ),
    }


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
        yield [first, *islice(frames, min(31, BATCH_PIXELS // (height * width)))]


def _sighting(number: int, frame: np.ndarray, row: np.ndarray) -> Sighting:
    landmarks, middle = row[4:SCORE].reshape(5, 2), np.array(frame.shape[1::-1]) / 2
    off_centre = min(1.0, float(np.linalg.norm(landmarks.mean(0) - middle) / np.linalg.norm(middle)))
    return Sighting(number, row[:4], landmarks, float(row[SCORE]), aligned_crop(frame, landmarks), off_centre)

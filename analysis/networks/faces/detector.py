"""insightface's detector, shown each frame at the scales that it needs."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from analysis.errors import UserError
from analysis.networks.settings import Faces
from analysis.networks.weights import require_size

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this as it is imported

try:
    import cv2
    import onnxruntime
    from insightface.model_zoo import SCRFD
except ImportError as error:
    if "libGL" not in str(error) and "libglib" not in str(error):
        raise
    raise UserError(
        f"Finding faces needs OpenCV's libraries ({error}). On Debian, install libgl1 and libglib2.0-0."
    ) from error

# Detections are rows: a box's two corners, five landmarks (seven points as x, y), and a score.
N_POINTS = 7
SCORE = 14  # its column
SURE_SCORE = 0.7
USUAL_SHARES = (0.1, 0.6)  # the smallest and the largest plain face, as shares of the frame's longer side
CLOSE_UP_SHRINK = 4
MAX_ZOOM = 4
GRID = 32  # the detector takes sides that are multiples of this


def sides(detections: np.ndarray) -> np.ndarray:
    """Return the longer side of each box, for detections of shape (..., 15)."""
    return np.maximum(detections[..., 2] - detections[..., 0], detections[..., 3] - detections[..., 1])


@dataclass
class Canvas:
    """What the detector sees, and the way back: a point of the frame is a canvas point / scale + origin."""

    pixels: np.ndarray  # height × width × 3
    scale: float
    origin: tuple[float, float]

    def to_frame(self, detections: np.ndarray) -> np.ndarray:
        """Move detections of shape (n_faces, 15) from the canvas's pixels to the frame's."""
        points = detections[:, :SCORE] / self.scale + np.tile(self.origin, N_POINTS)
        return np.column_stack([points, detections[:, SCORE]])


class Detector:
    """The SCRFD class also runs the ONNX files that insightface calls RetinaFace: their outputs are alike."""

    def __init__(self, path: Path, settings: Faces, torch_device: str | None = None) -> None:
        require_size(path, path.stat().st_size)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        remedy = "Give an SCRFD or RetinaFace detector with five landmarks, such as buffalo_l's det_10g.onnx."
        try:
            session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's exceptions share no other base
            raise UserError(f"{path}: the detector is cut short, or is no ONNX file. {remedy}") from error
        self.model = SCRFD(session=session)
        if not self.model.use_kps:
            raise UserError(f"{path}: this is not one of insightface's detectors with landmarks. {remedy}")
        self.threshold = settings.threshold
        self.fixed: tuple[int, int] | None = self.model.static_input_size
        self.size = self.fixed or (settings.size, settings.size)
        self.candidates: Callable[[list[np.ndarray]], list[np.ndarray]] = self._candidates
        if torch_device:
            from analysis.networks.faces.batched import batched_candidates

            self.candidates = batched_candidates(path, self.threshold, torch_device)

    def _candidates(self, canvases: list[np.ndarray]) -> list[np.ndarray]:
        found = []
        for canvas in canvases:
            outputs = self.model.forward(cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR), self.threshold)
            scores, boxes, landmarks = (np.concatenate(levels) for levels in outputs)
            found.append(np.column_stack([boxes, landmarks.reshape(-1, 10), scores]))
        return found

    def _canvas(self, picture: np.ndarray, shrink: int = 1, origin: tuple[int, int] = (0, 0)) -> Canvas:
        height, width = picture.shape[:2]
        scale = min(self.size[0] / width, self.size[1] / height) / shrink
        new_width = max(1, round(width * scale))
        new_height = max(1, round(height * scale))
        interpolation = cv2.INTER_LINEAR if shrink == 1 else cv2.INTER_AREA
        resized = cv2.resize(picture, (new_width, new_height), interpolation=interpolation)
        margin = 0 if shrink == 1 else GRID  # a face that fills the frame is found only with room around it
        columns, rows = self.fixed or (GRID * math.ceil(side / GRID) + 2 * margin for side in (new_width, new_height))
        pixels = np.zeros((rows, columns, 3), np.uint8)
        pixels[margin : margin + new_height, margin : margin + new_width] = resized
        return Canvas(pixels, scale, (origin[0] - margin / scale, origin[1] - margin / scale))

    def _look(self, canvases: list[Canvas]) -> list[np.ndarray]:
        found = self.candidates([canvas.pixels for canvas in canvases])
        return [canvas.to_frame(rows) for canvas, rows in zip(canvases, found, strict=True)]

    def _merge(self, *candidates: np.ndarray) -> np.ndarray:
        """Keep the best of each group of detections that overlap."""
        rows = np.concatenate(candidates)
        return rows[self.model.nms(rows[:, [0, 1, 2, 3, SCORE]])]

    def detect(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Find the faces of each frame. Where there is no plain one, look again for a close-up.

        Parameters
        ----------
        frames : sequence of ndarray of shape (height, width, 3)
            In RGB.

        Returns
        -------
        list of ndarray of shape (n_faces, 15)
            Each frame's detections.
        """
        found = [self._merge(rows) for rows in self._look([self._canvas(frame) for frame in frames])]
        unsure = [index for index, frame in enumerate(frames) if not _has_plain_face(found[index], frame)]
        close_ups = self._look([self._canvas(frames[index], CLOSE_UP_SHRINK) for index in unsure])
        for index, rows in zip(unsure, close_ups, strict=True):
            # Shrunk this far, only a large face has enough pixels for its landmarks.
            found[index] = self._merge(found[index], rows[sides(rows) > max(frames[index].shape) / 4])
        return found

    def detect_small(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Search overlapping tiles, for faces that vanish when a large frame is shrunk to the detector's size.

        Parameters
        ----------
        frames : sequence of ndarray of shape (height, width, 3)
            In RGB.

        Returns
        -------
        list of ndarray of shape (n_faces, 15)
            Each frame's detections.
        """
        found = []
        for frame in frames:
            height, width = frame.shape[:2]
            longer = max(height, width)
            tile = max(longer // MAX_ZOOM, min(longer // 2, *self.size), 1)
            origins = product(_tile_starts(width, tile), _tile_starts(height, tile))
            canvases = [self._canvas(frame[y : y + tile, x : x + tile], origin=(x, y)) for x, y in origins]
            rows = np.concatenate(self._look(canvases))
            found.append(self._merge(rows[sides(rows) < tile / 4]))  # a larger one may be cut by the tile's edge
        return found


def _tile_starts(length: int, tile: int) -> list[int]:
    """Spread tiles along one side, so that each overlaps the next by a quarter or more."""
    last = max(0, length - tile)
    n_steps = math.ceil(last / tile * 4 / 3)
    return [int(start) for start in np.linspace(0, last, n_steps + 1)]


def _has_plain_face(detections: np.ndarray, frame: np.ndarray) -> bool:
    if not len(detections):
        return False
    largest = detections[sides(detections).argmax()]
    share = sides(largest) / max(frame.shape)
    return bool(largest[SCORE] >= SURE_SCORE and USUAL_SHARES[0] <= share <= USUAL_SHARES[1])

"""ArcFace's crop: the rotation, scaling and shift that best put five landmarks on its template."""

import numpy as np

CROP_PIXELS = 112
# The eyes, the tip of the nose and the corners of the mouth, from the picture's left, as x + iy.
TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)


def similarity_to_template(landmarks: np.ndarray) -> np.ndarray:
    """Return the 2 × 3 matrix. In complex numbers, a least-squares similarity is a straight-line fit."""
    points = landmarks.astype(float) @ [1, 1j]
    centred = points - points.mean()
    turn = np.vdot(centred, TEMPLATE) / np.vdot(centred, centred)
    shift = TEMPLATE.mean() - turn * points.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def aligned_crop(frame: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Sample as insightface does, so that its networks see what they were trained on."""
    import cv2

    return cv2.warpAffine(frame, similarity_to_template(landmarks), (CROP_PIXELS, CROP_PIXELS))

"""ArcFace's crop: the rotation, scaling and shift that best put five landmarks on its template."""

import numpy as np

CROP_PIXELS = 112
# The eyes, the tip of the nose and the corners of the mouth, from the picture's left, as x + iy.
TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)


def similarity_to_template(landmarks: np.ndarray) -> np.ndarray:
    """Find the rotation, scaling and shift. In complex numbers, least squares for those is a straight-line fit.

    Parameters
    ----------
    landmarks : ndarray of shape (5, 2)
        In the frame's pixels.

    Returns
    -------
    ndarray of shape (2, 3)
        The affine matrix from the frame to the crop.
    """
    points = landmarks.astype(float) @ [1, 1j]  # five complex numbers
    centred = points - points.mean()
    turn = np.vdot(centred, TEMPLATE) / np.vdot(centred, centred)  # both the rotation and the scaling
    shift = TEMPLATE.mean() - turn * points.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def aligned_crop(frame: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Cut a face out, sampling as insightface does, so that its networks see what they were trained on.

    Parameters
    ----------
    frame : ndarray of shape (height, width, 3)
    landmarks : ndarray of shape (5, 2)

    Returns
    -------
    ndarray of shape (112, 112, 3)
    """
    import cv2

    return cv2.warpAffine(frame, similarity_to_template(landmarks), (CROP_PIXELS, CROP_PIXELS))

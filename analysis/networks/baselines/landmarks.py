"""Baselines of a face's landmarks: its shape, and how it moves."""

from dataclasses import dataclass

import numpy as np

N_MOMENTS = 16


@dataclass(frozen=True)
class Track:
    """One face's landmarks, in the frames where it was found."""

    points: np.ndarray  # n_frames × n_points × 2 axes; a single frame may have 3
    numbers: np.ndarray  # n_frames, rising: where each frame stands in the clip


def shape(track: Track) -> dict[str, np.ndarray]:
    """Return a `track`'s mean shape as n_points × n_axes. Its frames are first put on each other."""
    if len(track.points) == 1:
        return {"shape": track.points[0]}
    mean_shape = _without_pose(track.points @ [1, 1j]).mean(axis=0)
    return {"shape": _as_axes(mean_shape)}


def movement(track: Track) -> dict[str, np.ndarray]:
    """Describe how landmarks move, whatever the face's size and its place in the picture.

    Parameters
    ----------
    track : Track
        Of two or more frames.

    Returns
    -------
    dict of str to ndarray
        In units of the face's radius. `amount` (n_points, 2) is each coordinate's SD over the clip. `head` and `face`
        (N_MOMENTS, n_points, 2) are the points' offsets from their mean places at evenly spaced moments: the part that
        a shift, turn and scaling of the whole face explains, and the rest.
    """
    points = track.points @ [1, 1j]  # n_frames × n_points, as x + iy
    centres = points.mean(axis=1, keepdims=True)
    radius = np.sqrt(np.mean(abs(points - centres) ** 2))
    shapes = _without_pose(points)
    mean_shape = shapes.mean(axis=0)
    # In complex numbers, the turn and scaling that best put the mean shape on a frame are a regression's slope.
    poses = (points - centres) @ mean_shape.conj() / np.vdot(mean_shape, mean_shape)  # n_frames
    rigid = centres + np.outer(poses, mean_shape)
    return {
        "amount": track.points.std(axis=0) / radius,
        "head": _course(rigid / radius, track.numbers),
        "face": _course(shapes, track.numbers),
    }


def _without_pose(points: np.ndarray) -> np.ndarray:
    """Centre n_frames × n_points complex points, give each frame a radius of 1, and turn it onto their mean."""
    centred = points - points.mean(axis=1, keepdims=True)
    shapes = centred / np.sqrt(np.mean(abs(centred) ** 2, axis=1, keepdims=True))
    turns = shapes @ shapes.mean(axis=0).conj()  # n_frames
    return shapes * np.exp(-1j * np.angle(turns))[:, None]


def _course(points: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return N_MOMENTS × n_points × 2 offsets. Frames without the face are bridged by straight lines."""
    moments = np.linspace(numbers[0], numbers[-1], N_MOMENTS)
    places = np.column_stack([np.interp(moments, numbers, of_point) for of_point in points.T])
    return _as_axes(places - places.mean(axis=0))


def _as_axes(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)

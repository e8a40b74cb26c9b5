"""Link detections from frame to frame, and choose the person whom the clip is about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

# Looks are compared as the mean difference, in grey levels, between small copies of two aligned crops.
# Two people on one backdrop differ by about 30. So does a head that turns quickly, over two frames.
SAME_LOOK = 12
OTHER_LOOK = 30
CHANGE_PER_FRAME = 10
MAX_CHANGE = 40
MAX_GROWTH = 1.6  # of a face's side, from one sighting to the next
NO_LINK = 1e6


@dataclass
class Sighting:
    """One face in one frame."""

    frame: int
    box: np.ndarray  # left, top, right, bottom
    landmarks: np.ndarray  # 5 × 2
    score: float
    crop: np.ndarray  # 112 × 112 × 3
    off_centre: float  # from 0 in the middle of the frame to 1 in a corner

    @cached_property
    def centre(self) -> np.ndarray:
        """The x and y of the box's centre."""
        return (self.box[:2] + self.box[2:]) / 2

    @cached_property
    def side(self) -> float:
        """The box's longer side, in pixels."""
        return max(1.0, float((self.box[2:] - self.box[:2]).max()))

    @cached_property
    def look(self) -> np.ndarray:
        """The crop shrunk to 8 × 8 × 3, by which two sightings are compared."""
        return self.crop.reshape(8, len(self.crop) // 8, 8, -1, 3).mean(1).mean(2)


Track = list[Sighting]


def _link_cost(track: Track, new: Sighting) -> float:
    """A face goes on a track if it is about where that was heading, or else if it looks just the same."""
    last = track[-1]
    earlier = track[-min(3, len(track))]
    gap = new.frame - last.frame
    velocity = (last.centre - earlier.centre) / max(1, last.frame - earlier.frame)
    # How far the face is, in sides of its box, from where it would be if it had stayed or had moved on.
    stayed = float(np.linalg.norm(new.centre - last.centre)) / last.side
    moved_on = float(np.linalg.norm(new.centre - (last.centre + velocity * gap))) / last.side
    is_near = min(stayed, moved_on) < min(1.0, 0.5 + 0.1 * gap)
    has_like_size = 1 / MAX_GROWTH < new.side / last.side < MAX_GROWTH
    allowed = OTHER_LOOK + min(MAX_CHANGE, CHANGE_PER_FRAME * gap) if is_near and has_like_size else SAME_LOOK
    difference = float(abs(new.look - last.look).mean())
    if difference > allowed:
        return NO_LINK
    return min(moved_on, 2) + difference / SAME_LOOK + 0.01 * min(gap, 30)


def extend_tracks(tracks: list[Track], sightings: list[Sighting]) -> None:
    """Add one frame's `sightings` to the `tracks` that they continue, or begin new ones."""
    costs = np.array([[_link_cost(track, new) for track in tracks] for new in sightings])
    pairs = zip(*linear_sum_assignment(costs.reshape(len(sightings), len(tracks))), strict=True)
    linked = {int(new): track for new, track in pairs if costs[new, track] < NO_LINK}
    for index, sighting in enumerate(sightings):
        if index in linked:
            tracks[linked[index]].append(sighting)
        else:
            tracks.append([sighting])


def main_track(tracks: list[Track]) -> Track:
    """The person who is seen longest, largest and nearest the middle."""
    return max(tracks, key=_prominence, default=[])


def _prominence(track: Track) -> float:
    return sum(sighting.side * sighting.score * (1 - sighting.off_centre / 2) for sighting in track)

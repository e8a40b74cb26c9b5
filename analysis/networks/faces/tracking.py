"""Link detections from frame to frame, and choose the person whom the clip is about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

# Looks are compared as the mean difference, in grey levels, between small copies of two aligned crops.
# Two people on one backdrop differ by about 30. So does a head that turns quickly, over two frames.
SAME_LOOK, OTHER_LOOK, CHANGE_PER_FRAME, MAX_CHANGE = 12, 30, 10, 40
MAX_GROWTH = 1.6
NO_LINK = 1e6


@dataclass
class Sighting:
    frame: int
    box: np.ndarray  # left, top, right, bottom
    landmarks: np.ndarray
    score: float
    crop: np.ndarray
    off_centre: float  # from 0 in the middle of the frame to 1 in a corner

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.box[:2] + self.box[2:]) / 2

    @cached_property
    def side(self) -> float:
        return max(1.0, float((self.box[2:] - self.box[:2]).max()))

    @cached_property
    def look(self) -> np.ndarray:
        return self.crop.reshape(8, len(self.crop) // 8, 8, -1, 3).mean(1).mean(2)


Track = list[Sighting]


def _link_cost(track: Track, new: Sighting) -> float:
    """A face goes on a track if it is about where that was heading, or else if it looks just the same."""
    last, earlier = track[-1], track[-min(3, len(track))]
    gap = new.frame - last.frame
    velocity = (last.centre - earlier.centre) / max(1, last.frame - earlier.frame)
    guesses = [last.centre, last.centre + velocity * gap]
    stayed, moved_on = (float(np.linalg.norm(new.centre - guess)) / last.side for guess in guesses)
    difference = float(abs(new.look - last.look).mean())
    is_near = min(stayed, moved_on) < min(1.0, 0.5 + 0.1 * gap) and 1 / MAX_GROWTH < new.side / last.side < MAX_GROWTH
    if difference > (OTHER_LOOK + min(MAX_CHANGE, CHANGE_PER_FRAME * gap) if is_near else SAME_LOOK):
        return NO_LINK
    return min(moved_on, 2) + difference / SAME_LOOK + 0.01 * min(gap, 30)


def extend_tracks(tracks: list[Track], sightings: list[Sighting]) -> None:
    """Add one frame's faces."""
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
    return max(tracks, key=lambda track: sum(s.side * s.score * (1 - s.off_centre / 2) for s in track), default=[])

"""What the report needs to draw an atlas."""

from dataclasses import dataclass

import numpy as np

from analysis.brain.spaces.space import Space


@dataclass
class ParcelSummary:
    """An atlas's parcels, and where they lie if the subjects share a space."""

    name: str
    parcels: list[str]
    space: Space | None
    parcel_of: np.ndarray | None  # for each of the space's vertices: an index into `parcels`, or -1

    def painted(self, values: np.ndarray) -> np.ndarray:
        """Spread maps × parcels over maps × vertices, with NaN outside the parcels."""
        assert self.parcel_of is not None
        padded = np.column_stack([values, np.full(len(values), np.nan)]).astype(np.float32)
        return padded[:, self.parcel_of]

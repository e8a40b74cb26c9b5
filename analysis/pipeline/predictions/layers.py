"""What a fitted model takes from one layer: its RDM, its features, or its principal components."""

from dataclasses import dataclass

import numpy as np

from analysis.pipeline.predictions.mixes import one_rdm
from analysis.pipeline.references import UnavailableError
from analysis.pipeline.sources import Source
from analysis.rdm import to_square
from analysis.rdm.base import indices_in
from analysis.stats.distances import DISTANCES
from analysis.stats.fitted.components import components_of_features, components_of_gram

MAX_FEATURES = 2048  # a wider layer is reweighted by its principal components
MAX_COMPONENTS = 100
# Under the other distances, the raw features are not what the RDM compares: landmarks are aligned first, for one.
OF_RAW_FEATURES = {"correlation", "cosine", "euclidean"}
RESCALED = "standardised-euclidean"


@dataclass(frozen=True)
class Layer:
    """One layer of a network, or the group RDM of a task that serves as a model."""

    source: Source
    name: str  # empty for a task

    def __str__(self) -> str:
        return f"{self.source.name}/{self.name}" if self.name else self.source.name

    @property
    def distance(self) -> str | None:
        """The name of the distance that made its RDM, if that is known."""
        distance = self.source.details.get("distance")
        return distance.get(self.name) if isinstance(distance, dict) else str(distance or "") or None

    def rdm(self, stimuli: list[str]) -> np.ndarray:
        """Return its condensed RDM over the `stimuli`, or raise an `UnavailableError` if that lacks pairs."""
        values = one_rdm(self.source.layers(), self.name, stimuli)
        if np.isnan(values).any():
            raise UnavailableError("its RDM lacks pairs of stimuli")
        return values

    def components(self, stimuli: list[str]) -> np.ndarray:
        """Return stimuli × components: all the principal components of its features, over these `stimuli`."""
        is_narrow = self.source.widths.get(self.name, np.inf) < len(stimuli)
        if self.source.features and is_narrow and self.distance in OF_RAW_FEATURES:
            components = components_of_features(self._features(stimuli))
        else:
            components = components_of_gram(self._gram(stimuli))
        if not components.size:
            raise UnavailableError("it gives all stimuli the same features")
        return components

    def to_reweight(self, stimuli: list[str]) -> tuple[np.ndarray, str]:
        """Return the columns that get weights, for these `stimuli`, and if they are "features" or "components"."""
        is_angular = self.distance in DISTANCES and DISTANCES[self.distance].is_angular
        is_narrow = self.source.widths.get(self.name, np.inf) <= MAX_FEATURES
        if self.source.features and is_narrow and self.distance in {*OF_RAW_FEATURES, RESCALED}:
            features = self._features(stimuli)
            if self.distance == "correlation":
                features = features - features.mean(1, keepdims=True)
            if is_angular:  # equal weights then give the plain RDM
                features = features / np.linalg.norm(features, axis=1, keepdims=True)
            return features, "features"
        # 1 − r and 1 − cosine are squared distances already, between features of unit length.
        gram = -to_square(self.rdm(stimuli), len(stimuli)) if is_angular else self._gram(stimuli)
        components = components_of_gram(gram, max_components=min(MAX_COMPONENTS, len(stimuli) // 2))
        if not components.size:
            raise UnavailableError("it gives all stimuli the same features")
        return components, "components"

    def _features(self, stimuli: list[str]) -> np.ndarray:
        assert self.source.features
        return self.source.features(self.name)[indices_in(stimuli, self.source.stimuli)].astype(float)

    def _gram(self, stimuli: list[str]) -> np.ndarray:
        """Without features, these are the products that the RDM implies, as in classical scaling."""
        if self.name in self.source.grams:
            rows = indices_in(stimuli, self.source.stimuli)
            return self.source.grams[self.name][np.ix_(rows, rows)]
        return -(to_square(self.rdm(stimuli), len(stimuli)) ** 2) / 2

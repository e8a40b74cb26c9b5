"""Random streams by name, so that adding one analysis never changes another's draws."""

import hashlib

import numpy as np


def generator(*name: object) -> np.random.Generator:
    """Return the stream that a name stands for, such as `generator(seed, "folds")`. Its parts count by their repr."""
    return np.random.default_rng(list(hashlib.sha256(repr(name).encode()).digest()[:16]))

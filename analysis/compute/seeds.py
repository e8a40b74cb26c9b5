"""Random streams by name, so that adding one analysis never changes another's draws."""

import hashlib

import numpy as np


def generator(*name: object) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(repr(name).encode()).digest()[:16]))

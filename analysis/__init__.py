"""Tables and files in, results out. Names load on first use, so a server never imports torch."""

from importlib import import_module
from typing import Any

_HOMES = {
    "RDMs": "analysis.rdm",
    "UserError": "analysis.errors",
    "analyze": "analysis.pipeline",
    "arrangement_rdms": "analysis.behavior.arrangement",
    "load_study": "analysis.study",
    "noise_ceiling": "analysis.stats.ceilings",
    "pairwise_rdms": "analysis.behavior.pairwise",
    "rating_rdms": "analysis.behavior.rating",
    "read_rdms": "analysis.io.rdm_files",
    "rsa": "analysis.stats.correlation",
    "searchlight_rsa": "analysis.brain.searchlight",
    "sphere_neighborhoods": "analysis.brain.neighborhoods",
    "surface_neighborhoods": "analysis.brain.neighborhoods",
    "write_rdms": "analysis.io.rdm_files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'analysis' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

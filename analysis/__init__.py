"""Tables and files in, results out. Names load on first use, so a server never imports torch."""

from importlib import import_module
from typing import Any

_HOMES = {
    "RDMs": "analysis.rdm",
    "UserError": "analysis.errors",
    "analyze": "analysis.report.analyze",
    "draw_report": "analysis.report.analyze",
    "arrangement_rdms": "analysis.behavior.arrangement",
    "attribute_contrasts": "analysis.stats.contrasts",
    "consensus_labels": "analysis.behavior.consensus",
    "cross_validated_best": "analysis.stats.selection",
    "from_rsatoolbox": "analysis.io.toolboxes",
    "hyperalign": "analysis.brain.hyperalignment",
    "load_study": "analysis.study.file",
    "mds_positions": "analysis.stats.mds",
    "network_rdms": "analysis.networks.api",
    "noise_ceiling": "analysis.stats.ceilings",
    "paired_tests": "analysis.stats.paired",
    "pairwise_rdms": "analysis.behavior.pairwise",
    "partial_rsa": "analysis.stats.partial",
    "partition_variance": "analysis.stats.variance",
    "plot_ceilings": "analysis.report.plots.charts",
    "plot_contrasts": "analysis.report.plots.charts",
    "plot_correlations": "analysis.report.plots.matrices",
    "plot_layers": "analysis.report.plots.curves",
    "plot_mds": "analysis.report.plots.matrices",
    "plot_rdm": "analysis.report.plots.matrices",
    "plot_variance": "analysis.report.plots.charts",
    "propose_groups": "analysis.behavior.groups",
    "rater_reliability": "analysis.behavior.consensus",
    "rating_rdms": "analysis.behavior.rating",
    "read_rdms": "analysis.io.rdm_files",
    "rsa": "analysis.stats.fit",
    "searchlight_rsa": "analysis.brain.searchlight.maps",
    "second_order_rsa": "analysis.stats.second_order",
    "sphere_neighborhoods": "analysis.brain.spaces.neighborhoods",
    "surface_neighborhoods": "analysis.brain.spaces.neighborhoods",
    "surface_searchlights": "analysis.brain.spaces.neighborhoods",
    "to_rsatoolbox": "analysis.io.toolboxes",
    "write_rdms": "analysis.io.rdm_files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'analysis' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

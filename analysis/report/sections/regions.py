"""The figure of where a brain source's regions lie."""

import numpy as np
import pandas as pd

from analysis.pipeline.brain.cortex import Cortex
from analysis.report.findings import Findings, Panel

MOST_MASKS_DRAWN = 6


def add_region_map(findings: Findings, cortex: Cortex) -> None:
    masks = [region for region in cortex.regions if region not in cortex.peaks]
    drawn = {region: cortex.regions[region] for region in masks[:MOST_MASKS_DRAWN]}
    if peaks := [region for region in cortex.regions if region in cortex.peaks]:
        members = np.concatenate([cortex.neighborhoods[cortex.regions[region].argmax()] for region in peaks])
        title = ", ".join(peaks) if len(peaks) < 6 else f"the searchlights at {len(peaks)} peaks"
        drawn[title] = np.isin(np.arange(len(cortex.neighborhoods)), members)
    flags = np.array(list(drawn.values()))
    table = pd.DataFrame(
        {
            "region": cortex.region_name(region),
            "searchlights": centres.sum(),
            "peak": cortex.describe(int(centres.argmax())) if region in cortex.peaks else "",
        }
        for region, centres in cortex.regions.items()
    )
    findings.panels.append(
        Panel(
            f"regions.{cortex.name}",
            "Where the regions lie",
            "Each region is in red. Dark grey was not measured.",
            cortex.drawing(flags, list(drawn), ""),
            table,
        )
    )

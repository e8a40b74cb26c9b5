"""One brain source, as its regions and parcels need it when each is taken as one pattern."""

from dataclasses import dataclass

from analysis.brain.patterns import Patterns
from analysis.compute.runner import Runner
from analysis.pipeline.brain.scopes import Scope
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import Source
from analysis.stats.fit import DrawSettings


@dataclass
class PatternSource:
    """A source's patterns, the models that they meet, and where the results go. It needs no common space."""

    template: Source  # what all its regions have in common as sources
    patterns: Patterns
    subjects: list[str]
    scopes: list[Scope]
    runner: Runner
    settings: DrawSettings
    outputs: Outputs

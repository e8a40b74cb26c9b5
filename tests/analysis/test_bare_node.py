"""The statistics run where only NumPy, SciPy and pandas are installed."""

import subprocess
import sys

from tests.helpers import ROOT

BARE_NODE = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys("pydantic tqdm matplotlib PIL av nibabel sklearn torch threadpoolctl".split()))
import analysis.brain, analysis.stats
for package in analysis.brain, analysis.stats:
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
        print(module.name)
"""


def test_every_module_of_stats_and_brain_imports_on_a_bare_node():
    imported = subprocess.check_output([sys.executable, "-c", BARE_NODE], cwd=ROOT, text=True).split()
    assert {"analysis.stats.metrics", "analysis.brain.spaces.surface"} <= set(imported)

"""`facespace models` names all that is built in, and nothing that is not."""

from pathlib import Path

from torchvision.models import get_model_weights

from analysis.networks.catalog import find_model
from analysis.networks.families import FAMILIES
from analysis.networks.listing import built_in_models
from analysis.networks.settings import Network
from tests.helpers import run

ENTRIES = {entry.name: entry for entries in built_in_models().values() for entry in entries}


def test_every_name_is_listed_with_its_size_and_licence():
    lines = {line.split()[0]: line for line in run("models").splitlines() if line.startswith("  ")}
    names = {name for family in FAMILIES.values() for name in family.names}
    assert {name for name in lines if "/" not in name} == names
    assert "289 MB  non-commercial research" in lines["buffalo_l"]
    for name in lines.keys() - names:
        assert find_model(Network(model=name), Path(), "here").name == name


def test_torchvisions_sizes_are_its_own():
    for name in (*FAMILIES["torchvision"].names, *FAMILIES["video"].names):
        mebibytes = next(iter(get_model_weights(name))).meta["_file_size"]
        assert ENTRIES[name].megabytes == round(mebibytes * 2**20 / 1e6), name

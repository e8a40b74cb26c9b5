"""Turn the study's networks into sources. Those given as `rdms` are read with the other finished sources."""

from pathlib import Path

from analysis.errors import UserError
from analysis.findings import Findings
from analysis.networks.cache import model_folder, network_source
from analysis.sources import Source
from analysis.study import Study


def check_networks(study: Study) -> None:
    """Refuse what would fail later, without running or downloading anything."""
    for name, network in study.networks.items():
        if network.model and not study.stimulus_set.files:
            raise UserError(f"{study.path}: networks.{name} has no stimuli to look at. Set `stimuli.folder`.")
        if network.model and not model_folder(study, name):
            from analysis.networks.timm_models import pretrained_name

            pretrained_name(network.model, f"{study.path}: networks.{name}.model")


def run_networks(
    study: Study, stimulus_hashes: dict[str, str], cache: Path, device: str
) -> tuple[list[Source], list[Findings]]:
    names = [name for name, network in study.networks.items() if network.model]
    if names and not study.stimulus_set.files:
        check_networks(study)
    return [network_source(study, name, stimulus_hashes, cache, device) for name in names], []

"""What `best` and `final` mean in a reference such as `vgg16/best`."""

from collections.abc import Sequence

from analysis.errors import UserError, suggestion

BEST = "best"
FINAL = "final"


def require_layer(wanted: str, layers: Sequence[str], network: str, where: str) -> None:
    """Refuse a `wanted` that is not empty, `best`, `final` or one of the `layers` of `network`."""
    known = [*layers, BEST, FINAL]
    if wanted and wanted not in known:
        raise UserError(f"{where}: {network} has no layer '{wanted}'. {suggestion(wanted, known)}")


def named_layer(wanted: str, layers: Sequence[str]) -> str | None:
    """Find the layer that a reference names.

    Parameters
    ----------
    wanted : str
        What follows the slash, which `require_layer` accepted. Nothing at all stands for the best layer.
    layers : sequence of str
        The network's layers, in order. One that is really called "best" or "final" goes before those meanings.

    Returns
    -------
    str or None
        The layer. None means the best of several, which only their fits to the data can tell.
    """
    if wanted in layers:
        return wanted
    if wanted == FINAL or len(layers) == 1:
        return layers[-1]
    return None

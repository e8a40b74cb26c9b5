import pytest

from analysis import UserError
from analysis.networks.layer_names import named_layer, require_layer


@pytest.mark.parametrize(
    ("wanted", "layers", "expected"),
    [
        ("conv", ["conv", "fc"], "conv"),
        ("final", ["conv", "fc"], "fc"),
        ("best", ["conv", "fc"], None),
        ("", ["conv", "fc"], None),
        ("best", ["fc"], "fc"),
        ("best", ["best", "fc"], "best"),
        ("final", ["final", "fc"], "final"),
    ],
)
def test_a_reference_names_a_layer_or_leaves_it_to_the_data(wanted, layers, expected):
    require_layer(wanted, layers, "net", "here")
    assert named_layer(wanted, layers) == expected


def test_an_unknown_layer_is_refused():
    with pytest.raises(UserError, match=r"here: net has no layer 'finale'\. Did you mean 'final'"):
        require_layer("finale", ["conv", "fc"], "net", "here")

"""A network can be given a condition's stimuli."""

import numpy as np
import pytest
from PIL import Image

from analysis import network_rdms, read_rdms
from analysis.io.changes import Change
from analysis.io.media import first_frame
from analysis.networks.faces.crops import Crops
from analysis.networks.frames import Sampling
from analysis.networks.settings import Faces
from tests.helpers import run


def test_networks_with_the_same_weights_and_other_changes_share_no_activations(make_study, arcface_folder, tmp_path):
    network = f'model = "{arcface_folder}"\nalign = false\nlayers = ["fc1"]\n'
    study = make_study(f"[networks.plain]\n{network}[networks.turned]\n{network}change = {{ rotate = 180 }}", 4)
    run("analyze", study, "--out", study / "out", "--device", "cpu", "--no-report")
    plain, turned = (read_rdms(study / "out" / "rdms" / f"{name}.npz") for name in ("plain", "turned"))

    for file in (study / "stimuli").iterdir():
        Image.fromarray(np.asarray(first_frame(file))[::-1, ::-1]).save(tmp_path / file.name)
    files = {file.stem: file for file in sorted(tmp_path.glob("*.png"))}
    expected = network_rdms(arcface_folder, files, layers=["fc1"], align=False, device="cpu")
    np.testing.assert_allclose(turned.values, expected.values, rtol=1e-3)
    assert abs(turned.values / plain.values - 1).max() > 0.1


@pytest.mark.parametrize("sideways", [False, True])
def test_alignment_does_not_undo_a_change(shared, detector_file, tmp_path, sideways):
    file = tmp_path / "face.png"
    first_frame(shared / "london-faces" / "neutral_front" / "001_03.jpg").rotate(90 * sideways).save(file)

    def seen(**keys):
        change = Change(**keys)
        crops = Crops(Faces(detector=str(detector_file)), Sampling(change=change), tmp_path, "here", tmp_path, "cpu")
        crops.find({"face": file})
        (picture,) = crops.pictures("face", file, change)
        return np.asarray(picture)

    upright = seen()
    np.testing.assert_array_equal(seen(rotate=180), upright[::-1, ::-1])
    np.testing.assert_array_equal(seen(mirror=True), upright[:, ::-1])
    np.testing.assert_allclose(seen(grey=True)[..., 0], upright @ [0.299, 0.587, 0.114], atol=1.5)
    # A face that is too blurred to be found is cut out where the sharp one was.
    assert abs(np.diff(seen(blur=10).astype(int), axis=0)).max() < 6
    assert len(list((tmp_path / "faces").iterdir())) == 1


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ('model = "{folder}"\nchange = {{ still = true }}', "networks.net.change: `still` needs clips"),
        ('model = "features.csv"\nchange = {{ grey = true }}', "networks.net: `change` needs a network to run"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(make_study, arcface_folder, network, message):
    study = make_study("[networks.net]\n" + network.format(folder=arcface_folder), 3)
    (study / "features.csv").write_text("stimulus,a\nsecret001,1\nsecret002,2\nsecret003,4\n")
    assert message in run("check", study, succeeds=False)

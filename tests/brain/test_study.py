"""Brain patterns through `analyze`, in each format."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from nibabel.gifti import GiftiDataArray, GiftiImage
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from analysis import RDMs, UserError, analyze, load_study, read_rdms, surface_neighborhoods, write_rdms
from analysis.pipeline.brain.sources import open_brains
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import Source
from tests.brain.plain import pearson, plain_maps, subject_rdms

IDS = [f"{number:03}" for number in range(18)]
SIDE = 8
POINTS = np.array([[3.0 * x, 3.0 * y, 0.1 * x * y] for x in range(SIDE) for y in range(SIDE)], np.float32)
CORNERS = np.arange(SIDE**2).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
FACES = np.vstack([CORNERS + np.array([0, 1, SIDE]), CORNERS + np.array([1, SIDE + 1, SIDE])]).astype(np.int32)
PATCH = np.arange(2 * SIDE**2) < 24  # in the left hemisphere
RNG = np.random.default_rng(0)
CODE = RNG.normal(size=(18, 3))
PATTERNS = (RNG.normal(size=(3, 18, 128)) + PATCH * (CODE @ RNG.normal(size=(3, 128)))).astype(np.float32)
LAYERS = np.array([pdist(CODE + noise * RNG.normal(size=CODE.shape), "cosine") for noise in (3, 0, 1)])
HEMISPHERE = surface_neighborhoods(POINTS, FACES, 7)
SEARCHLIGHTS = HEMISPHERE + [own + 64 for own in HEMISPHERE]
SURFACE = 'mesh = "mesh.{hemi}.surf.gii"\nradius = 7\n'
STACKED = f'{SURFACE}patterns = "all.npy"\nstimuli = "stimuli.csv"\n'


@pytest.fixture
def study(tmp_path):
    pd.DataFrame({"stimulus": IDS, "block": np.arange(18) % 3}).to_csv(tmp_path / "stimuli.csv", index=False)
    write_rdms(RDMs(LAYERS, IDS, ["early", "planted", "late"]), tmp_path / "net.npz")
    for side in "LR":
        arrays = [GiftiDataArray(POINTS, "pointset"), GiftiDataArray(FACES, "triangle")]
        GiftiImage(darrays=arrays).to_filename(tmp_path / f"mesh.{side}.surf.gii")
    np.save(tmp_path / "all.npy", PATTERNS)
    np.save(tmp_path / "patch.npy", PATCH)

    def study(brain, permutations=0):
        (tmp_path / "study.toml").write_text(
            f'[stimuli]\ntable = "stimuli.csv"\n[networks.net]\nrdms = "net.npz"\n'
            f"[analysis]\npermutations = {permutations}\nbootstraps = {permutations}\n[brain.scan]\n{brain}"
        )
        return load_study(tmp_path)

    return study


def gifti_maps(stem):
    return np.hstack([[array.data for array in nibabel.load(f"{stem}.{side}.func.gii").darrays] for side in "LR"])


def written_maps(loaded, out):
    """Run the brain's part alone, without the report."""
    layers = Source("net", "network", {"all": read_rdms(out / "net.npz")})
    outputs = Outputs()
    open_brains(loaded).run(outputs, [layers], out / "cache", "cpu", None)
    outputs.write(out)
    return out / "maps"


def test_a_study_with_regions_groupings_and_two_radii(study, tmp_path):
    write_rdms(RDMs(pdist(CODE[:10]), IDS[:10], ["worker"]), tmp_path / "lab.npz")
    regions = """
        sets = ["block"]
        regions.patch = { mask = "patch.npy" }
        regions.rest = { outside = "patch" }
        regions.spot = { peak = 9, hemisphere = "right" }
        differences = [["patch", "rest"]]
        decoding = true
        reweighting = "net"
        [behavior.lab]
        rdms = "lab.npz"
    """
    out = tmp_path / "out"
    analyze(study(STACKED.replace("radius = 7", "radius = [7, 4]") + regions, 199), out)

    r, alpha = plain_maps(PATTERNS, SEARCHLIGHTS, LAYERS)
    assert_allclose(gifti_maps(out / "maps/scan_all_net_r"), r, atol=1e-5)
    assert_allclose(gifti_maps(out / "maps/scan_all_alpha")[0], alpha, atol=1e-5)
    blocks = [[pdist_of(layer, block) for layer in LAYERS] for block in range(3)]
    within = np.mean([plain_maps(PATTERNS[:, block::3], SEARCHLIGHTS, blocks[block])[0] for block in range(3)], 0)
    assert_allclose(gifti_maps(out / "maps/scan_block_net_r"), within, atol=1e-5)
    subset = plain_maps(PATTERNS[:, :10], SEARCHLIGHTS, [pdist(CODE[:10])])[0]
    assert_allclose(gifti_maps(out / "maps/scan_all_lab_r"), subset, atol=1e-5)
    narrow = plain_maps(PATTERNS[..., :64], surface_neighborhoods(POINTS, FACES, 4), LAYERS)[0]
    assert_allclose(gifti_maps(out / "maps/scan_4mm_all_net_r")[:, :64], narrow, atol=1e-5)
    passing = gifti_maps(out / "maps/scan_all_net_p_fwe")[0] <= 0.05
    assert passing[:16].all()
    assert not passing[64:].any()

    rsa = pd.read_csv(out / "rsa.csv").query("model == 'net' and scope == 'all'").set_index("target")
    spot = subject_rdms(PATTERNS, SEARCHLIGHTS[64 + 9])
    assert_allclose(rsa.loc["scan_patch", "r"], r[:, PATCH].mean(1), atol=1e-5)
    assert_allclose(rsa.loc["scan_spot", "r"], [pearson(spot.mean(0), layer) for layer in LAYERS], atol=1e-5)
    assert_allclose(read_rdms(out / "rdms/scan_spot.npz").values, spot, atol=1e-5)
    ceilings = pd.read_csv(out / "ceilings.csv").set_index(["target", "scope"])
    assert ceilings.loc[("scan_rest", "all"), "alpha"] == pytest.approx(alpha[~PATCH].mean(), abs=1e-5)
    difference = pd.read_csv(out / "differences.csv").query(
        "first == 'scan_patch' and scope == 'all' and layer == 'planted'"
    )
    assert_allclose(difference["difference"], r[1, PATCH].mean() - r[1, ~PATCH].mean(), atol=1e-5)
    assert difference["p_fwe"].tolist() == [1 / 200]
    assert set(pd.read_csv(out / "maps.csv").query("best and model == 'net'")["layer"]) == {"planted"}
    assert pd.read_csv(out / "decoding.csv").query("region == 'scan_patch'")["accuracy"].min() > 0.75
    assert pd.read_csv(out / "reweighting.csv").query("region == 'scan_patch'")["r"].min() > 0.5
    assert "the number of shuffles limits" in (out / "report.html").read_text()


def pdist_of(condensed, block):
    return RDMs(condensed, IDS, [""]).over(IDS[block::3]).values[0]


def test_gifti_files_name_their_own_stimuli_in_any_order(study, tmp_path):
    for subject, own in enumerate(PATTERNS):
        order = np.random.default_rng(subject).permutation(18)
        for side, half in zip(("lh", "rh"), np.split(own, 2, axis=1), strict=True):
            arrays = [GiftiDataArray(half[row], meta={"Name": f"{IDS[row]}.mp4"}) for row in order]
            GiftiImage(darrays=arrays).to_filename(tmp_path / f"sub-{subject}_{side}.func.gii")
    maps = written_maps(study(SURFACE + 'patterns = "sub-{subject}_{hemi}.func.gii"'), tmp_path)
    assert_allclose(gifti_maps(maps / "scan_all_net_r"), plain_maps(PATTERNS, SEARCHLIGHTS, LAYERS)[0], atol=1e-5)


def test_cifti_without_a_medial_wall_comes_back_as_cifti(study, tmp_path):
    kept, models = np.arange(128) % 64 > 4, nibabel.cifti2.BrainModelAxis
    axis = models.from_mask(kept[:64], "CortexLeft") + models.from_mask(kept[64:], "CortexRight")
    for subject, own in enumerate(PATTERNS):
        image = nibabel.Cifti2Image(own[:, kept], (nibabel.cifti2.ScalarAxis(IDS), axis))
        image.to_filename(tmp_path / f"{subject}.dscalar.nii")
    image = nibabel.load(
        written_maps(study(SURFACE + 'patterns = "*.dscalar.nii"'), tmp_path) / "scan_all_net_r.dscalar.nii"
    )
    expected = plain_maps(np.where(kept, PATTERNS, np.nan), SEARCHLIGHTS, LAYERS)[0]
    assert_allclose(image.get_fdata(), expected[:, kept], atol=1e-5)
    assert image.header.get_axis(0).name.tolist() == ["early", "planted", "late"]


def test_nifti_with_an_atlas_and_a_peak_comes_back_on_its_grid(study, tmp_path):
    from nilearn.image import load_img

    affine, shape = np.array([[-2, 0, 0, 9], [0, 3, 0, -8], [0, 0, 4, 1], [0, 0, 0, 1.0]]), (8, 4, 4)
    patterns = PATTERNS.copy()
    patterns[..., -5:] = 0  # air
    for subject, own in enumerate(patterns):
        nibabel.Nifti1Image(own.T.reshape(*shape, 18), affine).to_filename(tmp_path / f"sub-{subject}.nii.gz")
    nibabel.Nifti1Image((2 - PATCH).reshape(shape).astype(np.int16), affine).to_filename(tmp_path / "atlas.nii")
    brain = """
        patterns = "sub-{subject}.nii.gz"
        stimuli = "stimuli.csv"
        radius = 5
        regions.one = { atlas = "atlas.nii", labels = 1 }
        regions.corner = { peak = [9.4, -8, 1] }
    """
    analyze(study(brain), tmp_path / "out")
    points = nibabel.affines.apply_affine(affine, np.argwhere(np.ones(shape)))
    spheres = [np.flatnonzero(np.linalg.norm(points - point, axis=1) <= 5) for point in points]
    expected = plain_maps(patterns, spheres, LAYERS)[0]
    expected[:, -5:] = np.nan
    image = load_img(tmp_path / "out/maps/scan_all_net_r.nii.gz")
    assert_allclose(image.affine, affine)
    assert_allclose(image.get_fdata().reshape(128, 3).T, expected, atol=1e-5)
    rsa = pd.read_csv(tmp_path / "out/rsa.csv").set_index("target")
    assert_allclose(rsa.loc["scan_one", "r"], expected[:, PATCH].mean(1), atol=1e-5)
    assert_allclose(rsa.loc["scan_corner", "r"], expected[:, 0], atol=1e-5)


def test_empty_searchlights_are_counted_and_the_map_goes_on(study, tmp_path):
    patterns = PATTERNS[:1].copy()
    patterns[..., 64:] = np.nan
    np.save(tmp_path / "all.npy", patterns)
    results = analyze(
        study(STACKED + 'regions.right = { hemisphere = "right" }\ndecoding = true', 19), tmp_path / "out"
    )
    assert pd.read_csv(tmp_path / "out/maps.csv")["undefined"].tolist() == [64] * 3
    for words in ("64 of 128 searchlights", "scan_right was left out", "takes two subjects"):
        assert any(words in note for note in results.notes)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (PATTERNS.swapaxes(1, 2), STACKED, r"all\.npy.*transposed"),
        (PATTERNS[..., :100], STACKED, r"all\.npy.*has 128 vertices.*Set `mesh`"),
        (PATTERNS, STACKED.replace(SURFACE, ""), r"all\.npy.*fsaverage5 has 20484"),
        (PATTERNS[:, :17], STACKED, r"all\.npy.*stimuli\.csv names 18"),
        (PATTERNS, SURFACE + 'patterns = "all.npy"', r"all\.npy.*Set `stimuli`"),
        (PATTERNS, STACKED.replace("stimuli.csv", "order.csv"), r"order\.csv.*no stimulus '1'.*leading zeros"),
        (PATTERNS, STACKED.replace("all.npy", "sub-*.npy"), "no file matches"),
        (PATTERNS, STACKED.replace("all.npy", "stimuli.csv"), "holds no matrix"),
        (PATTERNS, STACKED.replace("all.npy", "study.toml"), "cannot be read"),
        (
            np.where(np.arange(18)[:, None] == 4, np.nan, PATTERNS),
            STACKED,
            "subject 1: the pattern of '004' is all NaN",
        ),
        (PATTERNS, STACKED + "regions.a = { peak = 3 }", "regions.a: set `hemisphere`"),
        (PATTERNS, STACKED + 'regions.a = { peak = "rOFA" }', "another mesh"),
        (PATTERNS, STACKED + "regions.a = { peak = [90, 0, 0] }", "mm from the data"),
        (PATTERNS, STACKED + 'regions.a = { atlas = "patch.npy", labels = 7 }', "no label '7'"),
        (PATTERNS, STACKED + 'regions.a = { outside = "b" }', "no region 'b'"),
        (PATTERNS, STACKED + 'regions.a = {}\ndifferences = [["a", "b"]]', "there is no 'b'"),
        (PATTERNS, STACKED + 'reweighting = "net"', "3 or more runs"),
        (PATTERNS, STACKED + 'rdms = "net.npz"', "give one input"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_faults_show_when_the_files_are_opened(study, tmp_path, values, settings, message):
    np.save(tmp_path / "all.npy", values)
    (tmp_path / "order.csv").write_text("stimulus\n" + "\n".join(map(str, range(1, 19))))
    with pytest.raises(UserError, match=message):
        open_brains(study(settings))

"""What `facespace models` says of each model that goes by a name."""

from dataclasses import dataclass

from analysis.networks.baselines.catalog import BASELINES


@dataclass(frozen=True)
class Entry:
    """One model. A test compares torchvision's sizes with its own records."""

    name: str  # as `model` takes it
    words: str
    megabytes: int | None = None  # to download, in millions of bytes
    licence: str = ""  # of the weights


NON_COMMERCIAL = "non-commercial research"
OF_IMAGENET = "BSD-3 code; ImageNet's terms"
OF_KINETICS = "BSD-3 code; Kinetics' terms"
APACHE = "Apache-2.0"

FACE_NETWORKS = [
    Entry("arcface", "the paper's ResNet100, to download by hand", 261, NON_COMMERCIAL),
    Entry("arcface-onnx", "the ONNX model zoo's ResNet100", 261, NON_COMMERCIAL),
    Entry("antelopev2", "InsightFace's ResNet100", 361, NON_COMMERCIAL),
    Entry("buffalo_l", "InsightFace's ResNet50", 289, NON_COMMERCIAL),
    Entry("face-alexnet", "AlexNet from `facespace train`", None, "that of your faces"),
    Entry("face-vgg16", "VGG16 from `facespace train`", None, "that of your faces"),
]
PICTURE_NETWORKS = [
    Entry("alexnet", "AlexNet", 244, OF_IMAGENET),
    Entry("vgg16", "VGG16", 553, OF_IMAGENET),
    Entry("vgg16_bn", "VGG16 with batch normalisation", 554, OF_IMAGENET),
    Entry("timm/resnet18.a1_in1k", "ResNet18", 47, APACHE),
    Entry("hf/facebook/dinov2-small", "a self-supervised transformer", 88, APACHE),
    Entry("hf/google/vit-base-patch16-224", "a transformer trained on ImageNet", 346, APACHE),
    Entry("hf/google/siglip-base-patch16-224", "a transformer trained on captions", 813, APACHE),
]
VIDEO_NETWORKS = [
    Entry("r3d_18", "ResNet18 in space and time", 134, OF_KINETICS),
    Entry("mc3_18", "the same, with time only in its first stage", 47, OF_KINETICS),
    Entry("r2plus1d_18", "the same, with space and time in turn", 126, OF_KINETICS),
    Entry("s3d", "Inception with space and time in turn", 34, OF_KINETICS),
    Entry("mvit_v1_b", "a multiscale transformer", 147, OF_KINETICS),
    Entry("mvit_v2_s", "its second version", 138, OF_KINETICS),
    Entry("swin3d_t", "Video Swin, tiny", 127, OF_KINETICS),
    Entry("swin3d_s", "Video Swin, small", 229, OF_KINETICS),
    Entry("swin3d_b", "Video Swin, base", 382, OF_KINETICS),
    Entry("hf/microsoft/xclip-base-patch32", "a transformer trained on labelled actions", 786, "MIT"),
]


def built_in_models() -> dict[str, list[Entry]]:
    """Return the models under their headings."""
    still = [Entry(name, baseline.words) for name, baseline in BASELINES.items() if not baseline.sees_motion]
    moving = [Entry(name, baseline.words) for name, baseline in BASELINES.items() if baseline.sees_motion]
    return {
        "Networks trained on faces": FACE_NETWORKS,
        "Networks trained on other pictures": PICTURE_NETWORKS,
        "Video networks, which need clips": VIDEO_NETWORKS,
        "Baselines, with no weights": still,
        "Baselines of motion, which need clips": moving,
    }

"""Hugging Face models with a few hundred random weights, saved as a user would save them."""

import torch
import transformers as tf

SIDE = 16
SQUARE = {"height": SIDE, "width": SIDE}
BLOCKS = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
PATCHES = BLOCKS | {"image_size": SIDE, "patch_size": 8, "initializer_range": 0.2}
TEXT = BLOCKS | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
CLIP = PATCHES | {"num_frames": 4}
FRAME_MIXER = {"mit_hidden_size": 8, "mit_intermediate_size": 8, "mit_num_attention_heads": 2}

MODULES = {
    "vit": lambda: tf.ViTForImageClassification(tf.ViTConfig(**PATCHES)),
    "registers": lambda: tf.Dinov2WithRegistersModel(tf.Dinov2WithRegistersConfig(**PATCHES, num_register_tokens=3)),
    "mae": lambda: tf.ViTMAEModel(tf.ViTMAEConfig(**PATCHES)),
    "clip": lambda: tf.CLIPModel(tf.CLIPConfig(text_config=TEXT, vision_config=PATCHES, projection_dim=8)),
    "siglip": lambda: tf.SiglipModel(tf.SiglipConfig(text_config=TEXT, vision_config=PATCHES)),
    "resnet": lambda: tf.ResNetModel(tf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[2, 1])),
    "swin": lambda: tf.SwinModel(
        tf.SwinConfig(image_size=SIDE, embed_dim=4, depths=[2, 1], num_heads=[1, 1], window_size=2)
    ),
    "videomae": lambda: tf.VideoMAEForVideoClassification(tf.VideoMAEConfig(**CLIP)),
    "timesformer": lambda: tf.TimesformerModel(tf.TimesformerConfig(**CLIP)),
    "vivit": lambda: tf.VivitModel(tf.VivitConfig(**BLOCKS, image_size=SIDE, num_frames=4, tubelet_size=[2, 8, 8])),
    "vjepa2": lambda: tf.VJEPA2Model(
        tf.VJEPA2Config(
            crop_size=SIDE,
            patch_size=8,
            frames_per_clip=4,
            hidden_size=12,
            num_hidden_layers=2,
            num_attention_heads=2,
            pred_hidden_size=12,
            pred_num_hidden_layers=1,
            pred_num_attention_heads=2,
        )
    ),
    "xclip": lambda: tf.XCLIPModel(
        tf.XCLIPConfig(text_config=TEXT, vision_config=CLIP | FRAME_MIXER, projection_dim=8, prompt_layers=1)
    ),
}


def processor_for(kind):
    cropping = {"size": {"shortest_edge": 20}, "crop_size": SQUARE}
    if kind == "vjepa2":
        return tf.VJEPA2VideoProcessor(**cropping)
    if kind == "vivit":
        return tf.VivitImageProcessor(**cropping)
    if kind in {"videomae", "timesformer", "xclip"}:
        return tf.VideoMAEImageProcessor(**cropping)
    return tf.BitImageProcessor(**cropping)


def save_tiny(kind, folder):
    """Return the module and its processor, after saving both in the folder."""
    torch.manual_seed(0)
    module, processor = MODULES[kind]().eval(), processor_for(kind)
    with torch.no_grad():
        for weights in module.parameters():  # some begin as zeros, which would hide the order of the tokens
            weights.add_(0.1 * torch.randn_like(weights))
    module.save_pretrained(folder)
    processor.save_pretrained(folder)
    return module, processor

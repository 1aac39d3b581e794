"""Converts public PyTorch networks, with seeded weights, for frames.py and footprint.py.

pip install '.[torch]' torchvision segmentation-models-pytorch
python benchmarks/public_networks.py FOLDER [NAME...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness  # noqa: F401  (It makes the test networks importable.)
import segmentation_models_pytorch as smp
import torch
from torch_networks import seeded
from torchvision.models import get_model

import tflite_ops


class Scores(torch.nn.Module):
    """torchvision's networks return a dictionary."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = get_model(name, weights=None, weights_backbone=None)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.network(pictures)["out"]


def decoder_on(decoder: str, encoder: str) -> Callable[[], torch.nn.Module]:
    return partial(smp.create_model, decoder, encoder, encoder_weights=None, classes=8)


NETWORKS: dict[str, Callable[[], torch.nn.Module]] = {
    "lraspp-mobilenet3": partial(Scores, "lraspp_mobilenet_v3_large"),
    "deeplab3-mobilenet3": partial(Scores, "deeplabv3_mobilenet_v3_large"),
    "unet-mobilenet2": decoder_on("unet", "mobilenet_v2"),
    "linknet-resnet18": decoder_on("linknet", "resnet18"),
    "fpn-resnet18": decoder_on("fpn", "resnet18"),
    "pspnet-resnext50": decoder_on("pspnet", "resnext50_32x4d"),
    "deeplab3plus-efficientnet": decoder_on("deeplabv3plus", "timm-efficientnet-b0"),
    "unetplusplus-regnet": decoder_on("unetplusplus", "tu-regnety_002"),
    "fcn-resnet50": partial(Scores, "fcn_resnet50"),
    "manet-mobileone": decoder_on("manet", "mobileone_s0"),
    "unet-densenet121": decoder_on("unet", "densenet121"),
    "fpn-ghostnet": decoder_on("fpn", "tu-ghostnet_100"),
    "linknet-hrnet18": decoder_on("linknet", "tu-hrnet_w18_small"),
    "deeplab3plus-mobilenet4": decoder_on("deeplabv3plus", "tu-mobilenetv4_conv_small"),
    "upernet-convnext": decoder_on("upernet", "tu-convnext_atto"),
    "segformer-b0": decoder_on("segformer", "mit_b0"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(NETWORKS)}")
    parser.add_argument("--sizes", type=int, nargs="+", default=[96, 512])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or NETWORKS:
        for size in args.sizes:
            network, picture = seeded(NETWORKS[name], (1, 3, size, size))
            path = args.folder / f"{name}-{size}.tflite"
            path.write_bytes(tflite_ops.convert(network, (picture,), channels_last=True))
            print(path)


if __name__ == "__main__":
    main()

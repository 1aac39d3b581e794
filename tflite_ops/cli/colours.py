"""The options that say how a model wants its colours."""

import argparse

from tflite_ops.metadata import Normalization


def add_colour_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "normalization",
        "the model gets (level / 255 - mean) / std; by default as its metadata says, or 0 and 1",
    )
    group.add_argument("--mean", type=_numbers, help="one number, or R,G,B")
    group.add_argument("--std", type=_numbers, help="one number, or R,G,B")
    group.add_argument("--bgr", action="store_true", help="give the colours in reverse order")


def normalization_from(args: argparse.Namespace) -> Normalization:
    return Normalization.checked(args.mean, args.std, args.bgr)


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one number, or three with commas between"
        ) from None

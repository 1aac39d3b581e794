"""A frame in, a mask out."""

from tflite_ops.segmenter.segmenter import Segmentation, Segmenter

__all__ = ["Segmentation", "Segmenter"]

"""A frame in, a mask out."""

from tflite_ops.segmenter.inputs import MAX_PIXELS, spatial_axes
from tflite_ops.segmenter.layout import LAYOUTS
from tflite_ops.segmenter.meaning import MEANINGS
from tflite_ops.segmenter.segmenter import Segmentation, Segmenter
from tflite_ops.segmenter.tensors import to_input

__all__ = ["LAYOUTS", "MAX_PIXELS", "MEANINGS", "Segmentation", "Segmenter", "spatial_axes", "to_input"]

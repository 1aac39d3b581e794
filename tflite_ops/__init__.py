"""Unpooling segmentation networks on stock TFLite and LiteRT. The import needs only NumPy."""

from tflite_ops.arrays import max_pool_with_argmax, max_unpool
from tflite_ops.convert import convert
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError, Error
from tflite_ops.graph import ModelBuilder
from tflite_ops.native import include_path, library_path
from tflite_ops.runtime import CompiledModel, Interpreter, register
from tflite_ops.segmenter import Segmentation, Segmenter

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CompiledModel",
    "ConversionError",
    "Error",
    "Interpreter",
    "ModelBuilder",
    "Segmentation",
    "Segmenter",
    "convert",
    "include_path",
    "library_path",
    "max_pool_with_argmax",
    "max_unpool",
    "register",
]

"""Writes models with no framework installed."""

from tflite_ops.graph.builder.model_builder import ModelBuilder

__all__ = ["ModelBuilder"]

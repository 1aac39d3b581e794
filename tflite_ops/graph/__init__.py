"""Reads, edits and writes .tflite models."""

from tflite_ops.graph.builder import ModelBuilder
from tflite_ops.graph.model import Graph, Model, Node, Quantization, Signature, Tensor
from tflite_ops.graph.reader import associated_files, read_model
from tflite_ops.graph.schema import table
from tflite_ops.graph.writer import write_model

__all__ = [
    "Graph",
    "Model",
    "ModelBuilder",
    "Node",
    "Quantization",
    "Signature",
    "Tensor",
    "associated_files",
    "read_model",
    "table",
    "write_model",
]

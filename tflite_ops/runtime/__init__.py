"""Puts our ops into the stock runtimes."""

from tflite_ops.runtime.compiled_model import CompiledModel
from tflite_ops.runtime.interpreter import RUNTIMES, Interpreter, interpreter_module, register
from tflite_ops.runtime.reports import Group, groups

__all__ = ["RUNTIMES", "CompiledModel", "Group", "Interpreter", "groups", "interpreter_module", "register"]

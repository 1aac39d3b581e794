"""The functions that a graph calls."""

import uuid
from typing import Any

from tensorflow.python.framework import op_def_registry


def references(node: Any) -> list[Any]:
    """The attributes of a node that name a function."""
    named = (function for value in node.attr.values() for function in (value.func, *value.list.func))
    return [function for function in named if function.name]


def rename_functions(definition: Any) -> None:
    """TensorFlow keeps one function of each name in the process, and may have others of these names."""
    functions = definition.library.function
    names = {f.signature.name: f"{f.signature.name}_{uuid.uuid4().int}" for f in functions}
    del definition.library.gradient[:]
    for function in functions:
        function.signature.name = names[function.signature.name]
    for node in *definition.node, *(node for function in functions for node in function.node_def):
        for reference in references(node):
            reference.name = names.get(reference.name, reference.name)
        if not op_def_registry.get(node.op):
            node.op = names.get(node.op, node.op)

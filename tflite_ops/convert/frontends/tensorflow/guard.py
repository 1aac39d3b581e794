"""A graph is a program, and the check runs it. This refuses one that would do more than compute."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tensorflow.python.framework import op_def_registry

from tflite_ops.convert.frontends.tensorflow.library import references
from tflite_ops.errors import ConversionError

# Of the ops that TensorFlow calls stateful, those whose state stays within the graph.
_CONTAINED = re.compile(
    r"StatefulPartitionedCall|If|While|Case|Assert|CheckNumerics(V2)?|Random.*|TruncatedNormal|Multinomial"
    r"|Variable(V2)?|VarHandleOp|VarIsInitializedOp|(Read|Assign(Add|Sub)?)VariableOp|DisableCopyOnRead"
    r"|Resource(Gather|Apply|SparseApply|Scatter).*|Rng(ReadAnd)?Skip|Tensor(Array|List).*|Stack.*"
)
# Those that it calls stateless, but that read files, call Python, send tensors away or end the process.
_REACHING_OUT = re.compile(
    r".*File.*|ImmutableConst|GenerateVocabRemapping|Debug.*|.*PyFunc.*|Abort|.*Dataset.*"
)
_RESTORING = {"RestoreV2"}
_INITIALISER = "__saved_model_init_op"


def refuse_side_effects(name: str, definition: Any) -> None:
    _refuse(name, _with_calls(definition.node, definition.library))


def refuse_side_effects_of_loading(name: str, meta: Any) -> None:
    """Loading a SavedModel runs what restores and initialises it, and nothing else."""
    nodes = {node.name: node for node in meta.graph_def.node}
    roots = [meta.saver_def.restore_op_name]
    if _INITIALISER in meta.signature_def:
        roots += [y.name for y in meta.signature_def[_INITIALISER].outputs.values()]
    for key in ("saved_model_main_op", "legacy_init_op", "table_initializer"):
        roots += meta.collection_def[key].node_list.value if key in meta.collection_def else ()
    reached = {}
    while roots:
        root = roots.pop().lstrip("^").partition(":")[0]
        if root in nodes and root not in reached:
            reached[root] = nodes[root]
            roots += nodes[root].input
    # TensorFlow 2 calls the functions of its objects directly. The saver's own belongs to none.
    called = meta.object_graph_def.concrete_functions
    found = _with_calls(reached.values(), meta.graph_def.library, called)
    _refuse(name, (node for node in found if node.op not in _RESTORING))


def _with_calls(nodes: Iterable[Any], library: Any, called: Iterable[str] = ()) -> Iterator[Any]:
    """The nodes, and those of every function that they call or that is `called`."""
    bodies = {function.signature.name: function.node_def for function in library.function}
    functions = set(bodies)
    pending = [*nodes, *(node for name in called for node in bodies.pop(name, ()))]
    for node in pending:
        for name in node.op, *(f.name for f in references(node)):
            pending += bodies.pop(name, ())
        if node.op not in functions or op_def_registry.get(node.op):
            yield node


def _refuse(name: str, nodes: Iterable[Any]) -> None:
    for node in nodes:
        is_stateful = getattr(op_def_registry.get(node.op), "is_stateful", False)
        if _REACHING_OUT.fullmatch(node.op) or (is_stateful and not _CONTAINED.fullmatch(node.op)):
            raise ConversionError(
                f"{name}: {node.name!r} is a {node.op}, which acts outside the graph and is never run"
            )

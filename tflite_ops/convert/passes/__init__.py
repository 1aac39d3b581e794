"""The rewrites that every source goes through. Each keeps what the graph computes."""

from collections.abc import Callable

from tflite_ops.convert.passes.activations import fuse_activations, join_prelus, shape_slopes
from tflite_ops.convert.passes.biases import fuse_biases
from tflite_ops.convert.passes.constants import fold_constants, remove_reshapes
from tflite_ops.convert.passes.detours import skip_detours
from tflite_ops.convert.passes.dilations import join_dilations
from tflite_ops.convert.passes.indices import fix_output_sizes, narrow_indices
from tflite_ops.convert.passes.neutral import remove_neutral
from tflite_ops.convert.passes.repeats import share_pools, share_transposes
from tflite_ops.convert.passes.rows import keep_rows
from tflite_ops.convert.passes.transposes import cancel_transposes
from tflite_ops.graph import Graph

PASSES: list[Callable[[Graph], None]] = [
    fold_constants,
    remove_neutral,
    join_dilations,
    keep_rows,
    skip_detours,
    remove_reshapes,
    cancel_transposes,
    share_transposes,
    share_pools,
    fuse_biases,
    join_prelus,
    shape_slopes,
    fuse_activations,
    fix_output_sizes,
    narrow_indices,
]


def simplify(graph: Graph) -> None:
    for rewrite in PASSES:
        rewrite(graph)
        graph.prune()

"""Makes the StableHLO ops that a converter left in a file run."""

from tflite_ops.graph import Model

_COMBINING = {
    "ADD": "STABLEHLO_ADD",
    "MUL": "STABLEHLO_MULTIPLY",
    "MAXIMUM": "STABLEHLO_MAXIMUM",
    "MINIMUM": "STABLEHLO_MINIMUM",
}


def mend_scatters(model: Model) -> None:
    """A scatter's kernel knows the op that combines two writes only by its StableHLO name."""
    for scatter in (node for graph in model.graphs for node in graph.nodes if node.op == "STABLEHLO_SCATTER"):
        for node in model.graphs[scatter.options.updateComputationSubgraphIndex].nodes:
            if node.op in _COMBINING:
                node.op, node.options, node.version = _COMBINING[node.op], None, 1

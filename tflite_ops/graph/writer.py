"""Turns a `Model` into the bytes of a .tflite file."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import schema
from tflite_ops.graph.model import Graph, Model, Node, Tensor
from tflite_ops.graph.schema import table

_ALIGNMENT = 16
_SCHEMA_VERSION = 3
_MAX_CONSTANT_BYTES = (2 << 30) - (16 << 20)
_LARGEST_OLD_CODE = 127


def write_model(model: Model) -> bytes:
    """Only tensors, buffers and op codes that are in use are written, and equal constants share a buffer."""
    flatbuffer = _Writer().pack(model)
    if not model.associated_files:
        return flatbuffer
    file = io.BytesIO(flatbuffer)
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in model.associated_files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


@dataclass
class _AlignedBuffer:
    """Stands in for the schema's BufferT, whose data is aligned to four bytes only."""

    data: bytes

    def Pack(self, builder: Any) -> Any:
        generated = schema.generated()
        if self.data:
            builder.Prep(_ALIGNMENT, len(self.data))
            vector = builder.CreateByteVector(self.data)
        generated.BufferStart(builder)
        if self.data:
            generated.BufferAddData(builder, vector)
        return generated.BufferEnd(builder)


class _Writer:
    def __init__(self) -> None:
        self._buffers = {b"": 0}
        self._codes: dict[tuple[str, bool, int], int] = {}
        self._signatures: list[Any] = []

    def pack(self, model: Model) -> bytes:
        import flatbuffers

        subgraphs = [self._graph(graph, number) for number, graph in enumerate(model.graphs)]
        metadata = [
            table("Metadata", name=n, buffer=self._buffer(data)) for n, data in model.metadata.items()
        ]
        size = sum(map(len, self._buffers))
        if size > _MAX_CONSTANT_BYTES:
            raise ArgumentError(f"the model's constants take {size} bytes; a .tflite file holds under 2 GB")
        root = table(
            "Model",
            version=_SCHEMA_VERSION,
            description=model.description,
            subgraphs=subgraphs,
            operatorCodes=[_operator_code(*key) for key in self._codes],
            buffers=[_AlignedBuffer(data) for data in self._buffers],
            metadata=metadata,
            signatureDefs=self._signatures,
        )
        builder = flatbuffers.Builder(size + (1 << 16))
        builder.Finish(root.Pack(builder), schema.IDENTIFIER)
        return bytes(builder.Output())

    def _graph(self, graph: Graph, number: int) -> Any:
        tensors = graph.tensors()
        numbers = {tensor: n for n, tensor in enumerate(tensors)} | {Node.ABSENT: -1}
        inputs, outputs = ([numbers[tensor] for tensor in side] for side in (graph.inputs, graph.outputs))
        self._signatures += [
            table(
                "SignatureDef",
                signatureKey=signature.key,
                subgraphIndex=number,
                inputs=[
                    table("TensorMap", name=n, tensorIndex=inputs[i]) for n, i in signature.inputs.items()
                ],
                outputs=[
                    table("TensorMap", name=n, tensorIndex=outputs[i]) for n, i in signature.outputs.items()
                ],
            )
            for signature in graph.signatures
        ]
        return table(
            "SubGraph",
            name=graph.name,
            tensors=[self._tensor(tensor, n) for n, tensor in enumerate(tensors)],
            operators=[self._operator(node, numbers) for node in graph.nodes],
            inputs=inputs,
            outputs=outputs,
        )

    def _tensor(self, tensor: Tensor, number: int) -> Any:
        made = table(
            "Tensor",
            name=tensor.name or f"t{number}",
            shape=tensor.shape,
            shapeSignature=tensor.shape_signature,
            hasRank=True,
            type=schema.type_code(tensor.dtype),
            buffer=0 if tensor.data is None else self._buffer(_constant_bytes(tensor, tensor.data)),
            **tensor.extras,
        )
        if given := tensor.quantization:
            made.quantization = table(
                "QuantizationParameters",
                scale=given.scale,
                zeroPoint=given.zero_point,
                quantizedDimension=given.axis,
            )
        return made

    def _operator(self, node: Node, numbers: dict[Tensor, int]) -> Any:
        made = table(
            "Operator",
            opcodeIndex=self._codes.setdefault((node.op, node.is_custom, node.version), len(self._codes)),
            inputs=[numbers[tensor] for tensor in node.inputs],
            outputs=[numbers[tensor] for tensor in node.outputs],
            intermediates=[numbers[tensor] for tensor in node.intermediates] or None,
            customOptions=np.frombuffer(node.custom_options, np.uint8) if node.custom_options else None,
        )
        if node.options is not None:
            name = type(node.options).__name__.removesuffix("T")
            # The first union ran out of codes, so later tables are in a second.
            union = "" if hasattr(schema.generated().BuiltinOptions, name) else "2"
            setattr(made, f"builtinOptions{union}", node.options)
            setattr(made, f"builtinOptions{union}Type", schema.enum_code(f"BuiltinOptions{union}", name))
        return made

    def _buffer(self, data: bytes) -> int:
        return self._buffers.setdefault(data, len(self._buffers))


def _operator_code(op: str, is_custom: bool, version: int) -> Any:
    code = schema.enum_code("BuiltinOperator", "CUSTOM" if is_custom else op)
    return table(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, _LARGEST_OLD_CODE),
        customCode=op if is_custom else None,
        version=version,
    )


def _constant_bytes(tensor: Tensor, data: np.ndarray[Any, Any]) -> bytes:
    is_raw = tensor.dtype.names or "sparsity" in tensor.extras
    if not is_raw and (data.dtype, data.shape) != (tensor.dtype, tuple(tensor.shape)):
        raise ArgumentError(
            f"the constant {tensor.name!r} is declared {tensor.dtype} {tensor.shape} "
            f"but holds {data.dtype} {data.shape}"
        )
    return data.tobytes()

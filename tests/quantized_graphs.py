"""Quantizes a float graph with seeded, often unkind choices: tight ranges, odd zero points, full weights."""

import numpy as np

from tflite_ops.graph import Graph, Model, Node, Quantization, Tensor, read_model, write_model

# For each op with weights, the places of its image and its bias, and its weights' axis of output channels.
WEIGHTED = {
    "CONV_2D": (0, 2, 0),
    "FULLY_CONNECTED": (0, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 2, 3),
    "TRANSPOSE_CONV": (2, 3, 0),
}
KEEP_SCALE = ("POOL", "Pool", "Unpool", "RESIZE", "PAD", "SLICE", "RESHAPE", "DEPTH_TO_SPACE")
PROBABILITIES = ("LOGISTIC", "SOFTMAX")


def computed(graph):
    return [tensor for node in graph.nodes for tensor in node.outputs]


def written(graph, outputs):
    return write_model(Model([Graph(graph.inputs, outputs, graph.nodes)]))


class Quantizer:
    def __init__(self, seed, dtype):
        self.random = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)
        self.lowest = int(np.iinfo(dtype).min)

    def input_for(self, graph):
        """Noise, and stretches of the lowest and the highest level."""
        shape = graph.inputs[0].shape
        if graph.inputs[0].dtype == np.float32:
            return self.random.normal(size=shape).astype(np.float32) * self.random.choice(
                [1, 1, 1, 1e3], shape
            )
        levels = self.random.integers(256, size=shape)
        levels[:, : shape[1] // 4] = self.random.choice([0, 255])
        levels[:, :, : shape[2] // 4] = self.random.choice([0, 255], shape[3])
        return (levels + self.lowest).astype(self.dtype)

    def quantize(self, graph, values):
        """In place. `values` has those of the graph's input, and of each float result."""
        self.store(graph.inputs[0], self.spanning(values[graph.inputs[0]]))
        for node in list(graph.nodes):
            result = node.outputs[0]
            if result in values:
                self.store(result, self.of_result(node, values[result]))
            if node.op in WEIGHTED:
                self.store_weights(node)
            for constant in (tensor for tensor in node.inputs if tensor.dtype == np.float32):
                is_fill = node.op == "PADV2"
                self.store(constant, result.quantization if is_fill else self.spanning(constant.data))
            if node.op == "RELU" and self.random.random() < 0.5:
                node.op = "QUANTIZE"
            if node.op == "CONCATENATION" and (self.dtype == np.int8 or self.random.random() < 0.5):
                self.requantize_inputs(graph, node)

    def requantize_inputs(self, graph, node):
        """The runtime joins int8 tensors only if they are quantized alike."""
        for place, given in enumerate(node.inputs):
            node.inputs[place] = Tensor(given.shape, self.dtype, quantization=node.outputs[0].quantization)
            added = Node("QUANTIZE", [given], [node.inputs[place]], version=2)
            graph.nodes.insert(graph.nodes.index(node), added)

    def add_ends(self, graph):
        """Floats, or the other type of levels, at either end or both."""
        given, result = graph.inputs[0], graph.outputs[0]
        if self.random.random() < 0.5:
            graph.inputs[0] = Tensor(given.shape)
            graph.nodes.insert(0, Node("QUANTIZE", graph.inputs[:1], [given]))
        if self.random.random() < 0.5:
            graph.nodes.append(Node("DEQUANTIZE", [result], [Tensor(result.shape)], version=2))
        else:
            other = np.dtype("uint8" if self.lowest else "int8")
            zero = int(np.iinfo(other).min) + 100
            scale = result.quantization.scale[0] * self.random.choice([1, 0.7, 2])
            twin = Tensor(result.shape, other, quantization=Quantization((scale,), (zero,)))
            graph.nodes.append(Node("QUANTIZE", [result], [twin], version=2))
        graph.outputs[0] = graph.nodes[-1].outputs[0]

    def of_result(self, node, values):
        if node.op in PROBABILITIES:
            return Quantization((1 / 256,), (self.lowest,))
        if any(word in node.op for word in KEEP_SCALE):
            return node.inputs[0].quantization
        if node.op == "HARD_SWISH":
            # The runtime refuses a much finer scale than the input's.
            least = node.inputs[0].quantization.scale[0] / 64
            return max(self.spanning(values), Quantization((least,), (0,)), key=lambda given: given.scale)
        return self.spanning(values)

    def spanning(self, values):
        low, high = min(values.min(), 0), max(values.max(), 1e-3)
        tightness = self.random.choice([1, 1, 1, 1, 1, 0.6, 0.3, 0.02, 2])
        zero = self.random.choice([round(255 * low / (low - high))] * 5 + [0, 255, 128])
        return Quantization((float(np.float32((high - low) / 255 * tightness)),), (int(zero) + self.lowest,))

    def store(self, tensor, quantization):
        tensor.dtype, tensor.quantization = self.dtype, quantization
        if tensor.data is not None:
            levels = np.rint(tensor.data / quantization.scale[0]) + quantization.zero_point[0]
            tensor.data = levels.clip(self.lowest, self.lowest + 255).astype(self.dtype)

    def store_weights(self, node):
        image, bias, axis = WEIGHTED[node.op]
        weights, bias = node.inputs[1], node.inputs[bias]
        if self.dtype == np.uint8:
            self.store(weights, self.spanning(weights.data))
        else:
            is_per_channel = node.op != "FULLY_CONNECTED" and self.random.random() < 0.8
            others = tuple(n for n in range(weights.data.ndim) if n != axis or not is_per_channel)
            scales = np.abs(weights.data).max(others, keepdims=True) / self.random.choice([127, 127, 1000, 3])
            weights.data = np.rint(weights.data / scales).clip(-128, 127).astype(np.int8)
            weights.dtype = self.dtype
            weights.quantization = Quantization(tuple(scales.ravel().tolist()), (0,) * scales.size, axis)
        steps = np.array(weights.quantization.scale) * node.inputs[image].quantization.scale[0]
        bias.dtype, bias.data = np.dtype("int32"), np.rint(bias.data / steps).clip(-1e6, 1e6).astype(np.int32)
        bias.quantization = Quantization(tuple(steps.tolist()), (0,) * len(steps))


def apart(graph):
    """A model in which each node has inputs of its own, and the tensors of the graph that those stand for."""
    twin = read_model(written(graph, computed(graph))).main
    sources, inputs = [], []
    for node, copy in zip(graph.nodes, twin.nodes, strict=True):
        for place, tensor in enumerate(node.inputs):
            if tensor.data is None:
                sources.append(tensor)
                copy.inputs[place] = Tensor(tensor.shape, tensor.dtype, quantization=tensor.quantization)
                inputs.append(copy.inputs[place])
    return write_model(Model([Graph(inputs, twin.outputs, twin.nodes)])), sources

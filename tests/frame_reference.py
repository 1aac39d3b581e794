"""A frame's way to a mask, written with Pillow and NumPy."""

import numpy as np
from PIL import Image

from tflite_ops.runtime import interpreter_module


def resized(levels, size, method=Image.Resampling.BILINEAR, box=None):
    """Of [H, W, C], one channel at a time."""
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(levels, -1, 0)]
    return np.stack([np.asarray(plane.resize(size[::-1], method, box)) for plane in planes], -1)


def resized_in_order(levels, size, down_first=None):
    """Pillow 13 scales a tall frame down first, and older versions never do."""
    lost_rows, lost_pixels = np.subtract(levels.shape[:2], size)
    if down_first is None:
        down_first = lost_rows > max(0, 2 * lost_pixels)
    return resized(
        resized(levels, (size[0], levels.shape[1]) if down_first else (len(levels), size[1])), size
    )


def foreground(scores, meaning):
    """The probability of not being class 0, from [H, W, C]."""
    scores = scores.astype(np.float64)
    if meaning == "probabilities":
        return np.clip(scores[..., 0] if scores.shape[2] == 1 else 1 - scores[..., 0], 0, 1)
    if scores.shape[2] == 1:
        scores = np.concatenate([0 * scores, scores], -1)
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return 1 - powers[..., 0] / powers.sum(-1)


def stock_labels(model, frame, mean, std):
    """For a channels-last model whose output has the size of its input, and is no lone logit."""
    module = interpreter_module("litert")
    try:
        interpreter = module.Interpreter(model_content=model)
        interpreter.allocate_tensors()
    except RuntimeError:
        resolver = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = module.Interpreter(model_content=model, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
    [image], [result] = interpreter.get_input_details(), interpreter.get_output_details()
    size = tuple(image["shape"][1:3])
    x = np.zeros(image["shape"])
    x[0, ..., :3] = (resized_in_order(frame, size) / 255 - mean) / std
    scale, zero_point = image["quantization"]
    if scale:
        x = np.clip(np.rint(x / scale) + zero_point, 0, 255)
    interpreter.set_tensor(image["index"], x.astype(image["dtype"]))
    interpreter.invoke()
    y = interpreter.get_tensor(result["index"]).reshape(*size, -1)
    if y.dtype.kind == "i":
        return resized(y.astype(np.int32), frame.shape[:2], Image.Resampling.NEAREST)[..., 0]
    scores = resized(y, frame.shape[:2])
    return scores.argmax(-1) if y.shape[2] > 1 else scores[..., 0] > 0.5

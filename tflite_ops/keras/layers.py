"""What the layers do, apart from the Keras whose `Layer` they are mixed with."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tflite_ops.errors import ArgumentError
from tflite_ops.graph.builder.base import Ints, per_axis
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions
from tflite_ops.graph.slicing import crop_offsets
from tflite_ops.keras import functions
from tflite_ops.keras.marker import call_marked

if TYPE_CHECKING:
    from keras.layers import Layer
else:
    Layer = object

Shape = tuple[int | None, ...]


class _Window(Layer):
    def __init__(
        self, pool_size: Ints = 2, strides: Ints | None = None, padding: str = "same", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.pool_size = per_axis("pool_size", pool_size)
        self.strides = per_axis("strides", pool_size if strides is None else strides)
        self.padding = str(padding).lower()
        if self.padding not in ("same", "valid"):
            raise ArgumentError(f"padding is {padding!r}; it must be 'same' or 'valid'")

    def get_config(self) -> dict[str, Any]:
        window = {"pool_size": self.pool_size, "strides": self.strides, "padding": self.padding}
        return {**super().get_config(), **window}


class Pooling(_Window):
    """Max pooling of [batch, height, width, channels] that gives `values, indices`.

    An index is the int32 row-major position of the maximum within its window. The first maximum wins a tie.
    """

    def call(self, x: Any) -> Any:
        options = self._options()
        shapes = self.compute_output_shape(x.shape)
        return tuple(call_marked(OWN_POOL, options, functions.max_pool, [x], shapes))

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[Shape, Shape]:
        shape = _resized(self.name, input_shape, self._options().pooled_size)
        return shape, shape

    def _options(self) -> MaxPoolOptions:
        return MaxPoolOptions(self.pool_size, self.strides, padding=self.padding)


class Unpooling(_Window):
    """Puts values back where a MaxPoolingWithArgmax2D of the same window found its maxima.

    Call it on `[values, indices]`, or on `[values, indices, like]` to take the height and width of `like`,
    the tensor that was pooled. Where windows overlap, `overlap` is "last" or "sum".
    """

    def __init__(
        self,
        pool_size: Ints = 2,
        strides: Ints | None = None,
        padding: str = "same",
        overlap: str = "last",
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, **kwargs)
        self.overlap = overlap
        self._options()

    def call(self, inputs: Sequence[Any]) -> Any:
        shape = self.compute_output_shape(_shapes(inputs))
        return call_marked(OWN_UNPOOL, self._options(), functions.max_unpool, inputs, [shape])[0]

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        values, indices, *like = _listed(
            self.name, input_shape, "[values, indices] or [values, indices, like]", 3
        )
        if len(values) != len(indices) or any(
            len({a, b} - {None}) > 1 for a, b in zip(values, indices, strict=True)
        ):
            raise ArgumentError(f"{self.name}: the values have shape {values} and the indices {indices}")
        shape = _resized(self.name, values, self._options().unpooled_size)
        return (shape[0], *_image(self.name, like[0])[1:3], shape[3]) if like else shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "overlap": self.overlap}

    def _options(self) -> MaxUnpoolOptions:
        return MaxUnpoolOptions(self.pool_size, self.strides, padding=self.padding, overlap=self.overlap)


class Cropping(Layer):
    """Called on `[x, like]`, crops x to the sizes of `like`, as OpenCV's Crop layer does.

    The axes from `axis` on are cropped; by default, all but the batch and the channels. `offset` is where the
    window starts: one number, or one for each cropped axis.
    """

    def __init__(self, axis: int | None = None, offset: Ints = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis
        self.offset = tuple(offset) if isinstance(offset, Sequence) else offset

    def call(self, inputs: Sequence[Any]) -> Any:
        shape = self.compute_output_shape(_shapes(inputs))
        x, like = inputs
        return functions.crop(x, like, crop_offsets(x.shape, like.shape, self.axis, self.offset), shape)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        x, like = _listed(self.name, input_shape, "[x, like]", 2)
        cropped = crop_offsets(x, like, self.axis, self.offset)
        return tuple(like[axis] if axis in cropped else size for axis, size in enumerate(x))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "axis": self.axis, "offset": self.offset}


def _shapes(inputs: Any) -> Any:
    return [tensor.shape for tensor in inputs] if isinstance(inputs, list | tuple) else inputs.shape


def _listed(layer: str, shapes: Sequence[Any], usage: str, most: int) -> list[Shape]:
    if not 2 <= len(shapes) <= most or any(shape is None or isinstance(shape, int) for shape in shapes):
        raise ArgumentError(f"{layer} must be called on {usage}")
    return [tuple(shape) for shape in shapes]


def _image(layer: str, shape: Sequence[int | None]) -> Shape:
    if len(shape) != 4:
        raise ArgumentError(f"{layer} takes [batch, height, width, channels], not the shape {tuple(shape)}")
    return tuple(shape)


def _resized(
    layer: str, shape: Sequence[int | None], rule: Callable[[tuple[int, ...]], tuple[int, ...]]
) -> Shape:
    batch, *sizes, channels = _image(layer, shape)
    results = rule(tuple(size or 0 for size in sizes))
    resized = [None if size is None else result for size, result in zip(sizes, results, strict=True)]
    if any(size is not None and size < 1 for size in resized):
        raise ArgumentError(f"{layer}: the window does not fit the shape {tuple(shape)}")
    return (batch, *resized, channels)

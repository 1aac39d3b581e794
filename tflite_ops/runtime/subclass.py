"""What we add to a runtime's interpreter: the check of a resize, and a second try without XNNPACK."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

_XNNPACK_FAILED = "(TfLiteXNNPackDelegate) failed to prepare"


@functools.cache
def interpreter_class(module: ModuleType) -> Any:
    """A subclass of the module's interpreter. Its maker gives each instance a `tflite_ops_guard`."""

    class SignatureRunner(module.SignatureRunner):  # type: ignore[misc,name-defined]
        # The stock runner keeps its own reference, which would be stale after a second try.
        _interpreter_wrapper = property(lambda self: self._interpreter._interpreter, lambda self, _: None)

        def __call__(self, /, **arrays: Any) -> Any:
            # The stock runner resizes to whatever it is given, past `resize_tensor_input`.
            for name in arrays.keys() & self._inputs.keys():
                guard = self._interpreter.tflite_ops_guard
                guard.check_tensor(self._subgraph_index, self._inputs[name], np.shape(arrays[name]))
            return _with_a_second_try(self._interpreter, functools.partial(super().__call__, **arrays))

    class Interpreter(module.Interpreter):  # type: ignore[misc,name-defined]
        tflite_ops_without_xnnpack: Callable[[], Any] | None = None  # Loads the model anew.

        def allocate_tensors(self) -> Any:
            return _with_a_second_try(self, super().allocate_tensors)

        def resize_tensor_input(self, input_index: int, tensor_size: Any, strict: bool = False) -> None:
            shape = np.array(tensor_size, np.int32)
            # The runtime refuses anything else itself.
            if shape.ndim == 1:
                self.tflite_ops_guard.check_tensor(0, input_index, shape.tolist())
            super().resize_tensor_input(input_index, shape, strict)

        def get_signature_runner(self, signature_key: str | None = None) -> Any:
            return SignatureRunner(self, super().get_signature_runner(signature_key)._signature_key)

    return Interpreter


def _with_a_second_try(interpreter: Any, action: Callable[[], Any]) -> Any:
    """XNNPACK claims some nodes that it then cannot run. The runtime's own kernels can."""
    try:
        return action()
    except RuntimeError as error:
        if _XNNPACK_FAILED not in str(error) or not interpreter.tflite_ops_without_xnnpack:
            raise
    spare = interpreter.tflite_ops_without_xnnpack()
    for details in interpreter.get_input_details():
        spare.resize_tensor_input(details["index"], details["shape"])
    _swap(interpreter, spare)
    try:
        return action()
    except BaseException:
        # The fault was not XNNPACK's, so it must not cost later runs their speed.
        _swap(interpreter, spare)
        raise


def _swap(first: Any, second: Any) -> None:
    first.__dict__, second.__dict__ = second.__dict__, first.__dict__

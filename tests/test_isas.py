"""The kernel tests again, on each instruction set that is not the default here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tflite_ops import native

TESTS = Path(__file__).parent

# These improve only the 8-bit kernels of the row before them.
FOR_INTEGERS = {"avx512vnni": "avx512", "neondot": "neon"}


def python(*arguments, isa):
    environment = os.environ | {"TFLITE_OPS_ISA": isa}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, cwd=TESTS.parent
    )


@pytest.mark.parametrize("isa", native.isas()[:-1])
def test_kernels(runtime, isa):
    names = ["quantized"]
    if isa != FOR_INTEGERS.get(native.isas()[-1]):
        names += ["array_properties", "fusion", "layers", "frame_ends"]
    files = [TESTS / f"test_{name}.py" for name in names]
    result = python("-m", "pytest", "-qx", f"--runtime={runtime}", "-k", "not 48_mega", *files, isa=isa)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_instruction_set_that_the_processor_lacks_is_refused():
    result = python("-c", "import tflite_ops; tflite_ops.max_pool_with_argmax([[[1.0]]], 1)", isa="mmx")
    assert f'TFLITE_OPS_ISA is "mmx", but this processor runs: {" ".join(native.isas())}' in result.stderr

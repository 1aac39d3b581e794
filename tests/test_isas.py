"""The kernel tests again, on each instruction set that is not the default here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tflite_ops import native

TESTS = Path(__file__).parent

# Those left out have these kernels from the instruction set before them.
FLOAT_ISAS = [isa for isa in native.isas() if isa not in ("avx512vnni", "neondot")]
INTEGER_ISAS = [isa for isa in native.isas() if isa != "avx512"]


def python(*arguments, isa):
    environment = os.environ | {"TFLITE_OPS_ISA": isa}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, cwd=TESTS.parent
    )


@pytest.mark.parametrize("isa", INTEGER_ISAS[:-1])
def test_quantized_kernels(runtime, isa):
    file = TESTS / "test_quantized.py"
    result = python("-m", "pytest", "-qx", f"--runtime={runtime}", "-k", "within_a_step", file, isa=isa)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("isa", FLOAT_ISAS[:-1])
def test_kernels(runtime, isa):
    files = [TESTS / f"test_{name}.py" for name in ("array_properties", "fusion", "layers", "frame_ends")]
    result = python("-m", "pytest", "-qx", f"--runtime={runtime}", "-k", "not 48_mega", *files, isa=isa)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_instruction_set_that_the_processor_lacks_is_refused():
    result = python("-c", "import tflite_ops; tflite_ops.max_pool_with_argmax([[[1.0]]], 1)", isa="mmx")
    assert f'TFLITE_OPS_ISA is "mmx", but this processor runs: {" ".join(native.isas())}' in result.stderr

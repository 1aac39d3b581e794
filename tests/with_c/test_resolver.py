"""The C++ header, found through `include_path`."""

import subprocess
from pathlib import Path

import tflite_ops


def test_the_subclass_answers_our_names_and_passes_on_the_others(tmp_path):
    source, program = Path(__file__).with_name("resolver.cc"), tmp_path / "resolver"
    library = Path(tflite_ops.library_path())
    options = ["-std=c++14", "-Wall", "-Wextra", "-Woverloaded-virtual", "-Werror", "-O2", "-flto"]
    paths = [f"-I{tflite_ops.include_path()}", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["c++", *options, source, *paths, "-o", program], check=True)
    names = subprocess.check_output(program, text=True).split()
    assert names == ["tflite_ops.MaxUnpooling2D", "theirs", "theirs"]

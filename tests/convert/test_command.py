import subprocess
import sys

import pytest
from convert.helpers import custom_ops, pair
from PIL import Image

from tflite_ops.cli import main
from tflite_ops.graph import read_model, write_model


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tflite_ops.cli", "convert", *arguments], capture_output=True, text=True
    )


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source.tflite"
    path.write_bytes(pair((1, None, None, 3), padding="same"))
    return path


def test_it_shows_progress_and_no_other_logs(source, tmp_path):
    output = tmp_path / "new/out.tflite"
    result = command(source, "-o", output, "--target", "builtin", "--input-shape", "1,9,7,3")
    assert result.returncode == 0
    assert result.stdout == f"Wrote {output} ({output.stat().st_size:,} bytes)\n"
    assert result.stderr.splitlines() == [
        "Reading the source",
        "Rewriting the graph",
        "Comparing the result with the source",
    ]
    assert not custom_ops(output.read_bytes())


def test_verbose_lets_the_runtimes_logs_through(source, tmp_path):
    assert "XNNPACK" in command(source, "-o", tmp_path / "out.tflite", "--target", "builtin", "-v").stderr


def test_a_failure_leaves_the_old_output_and_prints_names_as_text(source, tmp_path, capfd):
    model = read_model(source.read_bytes())
    model.main.nodes[0].outputs[0].name = "pool\x1b[2J"
    source.write_bytes(write_model(model))
    output = tmp_path / "out.tflite"
    output.write_bytes(b"old")
    assert main(["convert", str(source), "-o", str(output), "--target", "mediapipe"]) == 1
    error = capfd.readouterr().err
    assert "not fixed" in error
    assert "\x1b" not in error
    assert output.read_bytes() == b"old"
    assert sorted(tmp_path.iterdir()) == [output, source]


def test_the_python_call_prints_nothing(source):
    code = "import sys, tflite_ops; tflite_ops.convert(sys.argv[1], target='builtin'); print('after')"
    result = subprocess.run([sys.executable, "-c", code, source], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "after\n", "")


@pytest.mark.parametrize("alias", ["itself", "symbolic link", "hard link", "picture"])
def test_an_input_is_never_overwritten(source, tmp_path, capfd, alias):
    picture, output = tmp_path / "a.png", tmp_path / "alias.tflite"
    Image.new("RGB", (8, 8)).save(picture)
    if alias == "symbolic link":
        output.symlink_to(source)
    elif alias == "hard link":
        output.hardlink_to(source)
    else:
        output = source if alias == "itself" else picture
    before = output.read_bytes()
    assert main(["convert", str(source), "-o", str(output), "--check-on", str(picture)]) == 1
    assert "never overwritten" in capfd.readouterr().err
    assert output.read_bytes() == before


@pytest.mark.parametrize(
    ("given", "part"),
    [("saved", "saved/saved_model.pb"), ("saved/saved_model.pb", "saved/index"), ("m.onnx", "m.onnx.data")],
)
def test_nor_is_a_file_that_belongs_to_the_source(tmp_path, capfd, given, part):
    (tmp_path / "saved").mkdir()
    for name in ("saved/saved_model.pb", "saved/index", "m.onnx", "m.onnx.data"):
        (tmp_path / name).write_bytes(b"location m.onnx.data")
    assert main(["convert", str(tmp_path / given), "-o", str(tmp_path / part)]) == 1
    assert "never overwritten" in capfd.readouterr().err


def test_it_checks_on_the_users_pictures(source, tmp_path, capfd):
    (tmp_path / "broken.png").write_bytes(b"no picture")
    assert (
        main(["convert", str(source), "-o", str(tmp_path / "out.tflite"), "--check-on", str(tmp_path)]) == 1
    )
    assert "broken.png" in capfd.readouterr().err

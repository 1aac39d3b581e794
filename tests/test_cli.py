"""The run, inspect and bench commands."""

import json
import os
import subprocess
import sys

import networks
import numpy as np
import pytest
import skimage.data
from PIL import Image

from tflite_ops import ModelBuilder
from tflite_ops.cli import main
from tflite_ops.graph import Quantization, Tensor, read_model, table
from tflite_ops.timing import time_interleaved

# Bright on the left quarter of the top half, so that every turn and mirror image differs.
BRIGHT = np.zeros((40, 64), bool)
BRIGHT[:20, :16] = True


@pytest.fixture
def cli(runtime, capfd, tmp_path, monkeypatch):
    """Runs a command in a folder that holds in.png and a model, bright.tflite, that finds bright pixels."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(BRIGHT).convert("RGB").save("in.png")
    save_model(lambda b, x: b.conv2d(x, np.full((1, 1, 1, 3), 1 / 3), [-0.5]), name="bright.tflite")

    def cli(*arguments, status=0):
        assert main([*map(str, arguments), "--runtime", runtime]) == status
        out, err = capfd.readouterr()
        assert len(err.splitlines()) == (status != 0)
        return err or out

    return cli


def save_model(make, shape=(1, None, None, 3), name="m.tflite", **options):
    builder = ModelBuilder()
    with open(name, "wb") as file:
        file.write(builder.build(make(builder, builder.input(shape, **options))))
    return name


def pixels(path):
    return np.asarray(Image.open(path))


def rotated_jpeg():
    picture = Image.fromarray(BRIGHT).convert("RGB").transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture, {"exif": exif, "quality": 95}


PICTURES = {
    "rotated.jpg": rotated_jpeg(),
    "cmyk.jpg": (Image.fromarray(BRIGHT).convert("CMYK"), {"quality": 95}),
    "bilevel.png": (Image.fromarray(BRIGHT), {}),
    "grey.bmp": (Image.fromarray(BRIGHT).convert("L"), {}),
    "palette.gif": (Image.fromarray(BRIGHT).convert("RGB").quantize(2), {}),
    "transparent.png": (Image.fromarray(np.uint8(~BRIGHT[..., None] * [0, 0, 0, 255])), {}),
    "deep.png": (Image.fromarray(np.where(BRIGHT, 40000, 25000).astype(np.uint16)), {}),
    "float.tiff": (Image.fromarray(np.where(BRIGHT, 0.6, 0.4).astype(np.float32)), {}),
}


@pytest.mark.parametrize("name", PICTURES)
def test_run_takes_pictures_as_people_have_them(cli, name):
    picture, options = PICTURES[name]
    picture.save(name, **options)
    cli("run", "bright.tflite", name, "-o", "mask.png", "--overlay")
    np.testing.assert_array_equal(pixels("mask.png"), BRIGHT * 255)
    overlay = pixels("mask_overlay.png").astype(int)
    np.testing.assert_array_equal(np.ptp(overlay, axis=2) > 50, BRIGHT)


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (2500, 1800)])
def test_the_mask_has_the_size_of_the_picture(cli, size):
    Image.new("L", size, 200).save("plain.png", compress_level=1)
    cli("run", "bright.tflite", "plain.png", "-o", "out", "--threshold", 0)
    np.testing.assert_array_equal(pixels("out/plain_mask.png"), np.full(size[::-1], 255))


def argmax(b, x):
    scores = b.conv2d(x, np.reshape([0, 0, 0, 1, 1, 1], (2, 1, 1, 3)), [1.5, 0])
    labels = Tensor(x.shape[:3], np.dtype("int32"))
    return b.builtin(
        "ARG_MAX", [scores, b.constant([3], "int32")], [labels], table("ArgMaxOptions", outputType=2)
    )[0]


@pytest.mark.parametrize(
    ("make", "shape", "options", "label"),
    [
        (lambda b, x: b.relu(x), (2, 80, 128, 1), {}, 255),
        (lambda b, x: b.split(x, 1, parts=3)[0], (1, 3, 20, 32), {}, 255),
        (lambda b, x: b.add(x, [-1, -1, -0.5, 0]), (1, 40, 64, 4), {}, None),
        (lambda b, x: b.add(b.mul(x, [0, 0, 1]), [0.5, 0, 0]), (1, 20, None, 3), {}, 2),
        (
            lambda b, x: b.conv2d(x, np.eye(300)[-1].reshape(300, 1, 1, 1), np.eye(300)[0] / 2),
            (1, 40, 64, 1),
            {},
            299,
        ),
        (
            lambda b, x: b.max_pool(x, 1),
            (1, 40, 64, 1),
            {"dtype": "int8", "quantization": Quantization((1 / 255,), (-128,))},
            255,
        ),
        (lambda b, x: b.mul(b.cast(x, "float32"), [1 / 256]), (1, 40, 64, 1), {"dtype": "uint8"}, 255),
        (argmax, (1, 40, 64, 3), {}, 1),
    ],
    ids=["grey", "channels-first", "fourth-channel", "classes", "many-classes", "int8", "uint8", "argmax"],
)
def test_run_fits_itself_to_the_model(cli, make, shape, options, label):
    cli("run", save_model(make, shape, **options), "in.png", "-o", "mask.png", "--overlay")
    expected = np.where(BRIGHT, 2, 3) if label is None else BRIGHT * label
    # Scaling may round the corner.
    assert (pixels("mask.png") != expected).sum() <= 1


@pytest.mark.parametrize(
    ("flags", "label"),
    [([], 0), (["--bgr"], 2), (["--mean", "0.5,0,0"], 1), (["--std", "1,1,0.1"], 2), (["--std=-1"], 2)],
)
def test_normalisation(cli, flags, label):
    Image.new("RGB", (4, 4), (200, 100, 50)).save("orange.png")
    cli("run", save_model(lambda b, x: b.add(x, [0])), "orange.png", "-o", "mask.png", *flags)
    assert (pixels("mask.png") == label).all()


def test_a_folder_goes_on_past_a_broken_picture(cli, tmp_path):
    Image.new("RGB", (8, 8)).save("in.jpg")
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:80])
    assert "cut.png" in cli("run", "bright.tflite", ".", "in.png", "-o", "out", status=1)
    assert sorted(os.listdir("out")) == ["in.jpg_mask.png", "in.png_mask.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run none.tflite in.png -o out", "none.tflite: No such file"),
        ("run in.png in.png -o out", "in.png: not a .tflite model"),
        ("run cut.tflite in.png -o out", "cut.tflite: "),
        ("run flat.tflite in.png -o out", "shape [1, 7]"),
        ("run bright.tflite none.png -o out", "none.png: no such file"),
        ("run bright.tflite cut.tflite -o out", "not a picture"),
        ("run bright.tflite empty -o out", "holds no pictures"),
        ("run bright.tflite in.png -o in.png", "would be overwritten"),
        ("run bright.tflite in.png -o link.png", "would be overwritten"),
        ("run bright.tflite in.png other/in_mask.png -o other", "would be overwritten"),
        ("run bright.tflite in.png other/IN.png -o out", "would both write"),
        ("run bright.tflite other -o one.png", "give a folder"),
        ("run bright.tflite in.png -o mask.jpg", "written as .png"),
        ("run bright.tflite in.png -o bright.tflite", "neither a folder nor"),
        ("run bright.tflite in.png -o in.png/below", "in.png/below"),
        ("run bright.tflite in.png -o out --std 0", "must not be 0"),
        ("run bright.tflite in.png -o out --result 1", "no output 1"),
        ("inspect none.tflite", "No such file"),
        ("inspect cut.tflite", "cut.tflite: broken"),
        ("bench cut.tflite", "cut.tflite: "),
        ("bench empty", "Is a directory"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(cli, tmp_path, arguments, message):
    (tmp_path / "cut.tflite").write_bytes((tmp_path / "bright.tflite").read_bytes()[:200])
    save_model(lambda b, x: b.relu(x), (1, 7), "flat.tflite")
    os.mkdir("empty"), os.mkdir("other"), os.symlink("in.png", "link.png")
    for name in ("IN.png", "in_mask.png"):
        Image.new("L", (2, 2)).save(f"other/{name}")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()
    assert message in cli(*arguments.split(), status=1)
    assert files() == before


def test_run_needs_no_schema_and_prints_no_log(cli, runtime):
    absent = "ai_edge_litert.schema_py_generated" if runtime == "litert" else "ai_edge_litert"
    hidden = f"import sys; sys.modules['{absent}'] = None"
    program = f"{hidden}; from tflite_ops.cli import main; sys.exit(main())"
    arguments = ["run", "bright.tflite", "in.png", "-o", "mask.png", "--runtime", runtime]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "wrote mask.png\n", "")


@pytest.mark.parametrize(
    ("model", "inside", "outside"),
    [
        ("hair_segmentation", [(40, 225), (90, 165)], [(120, 225), (350, 200), (100, 450)]),
        ("selfie_segmentation", [(120, 225), (350, 200)], [(30, 450), (30, 30)]),
        ("selfie_segmentation_landscape", [(120, 225), (350, 200)], [(30, 450), (30, 30)]),
    ],
)
def test_the_published_models_need_no_flags(cli, shared, model, inside, outside):
    Image.fromarray(skimage.data.astronaut()).save("astronaut.bmp")
    cli("run", shared / "models" / f"{model}.tflite", "astronaut.bmp", "-o", "mask.png")
    mask = pixels("mask.png")
    assert [mask[place] for place in inside + outside] == [255] * len(inside) + [0] * len(outside)


def test_inspect_decodes_options_and_places_every_node(cli, tmp_path):
    (tmp_path / "enet.tflite").write_bytes(model := networks.enet((36, 32), width=8))
    report = json.loads(cli("inspect", "enet.tflite", "--json"))
    assert report["inputs"] == [{"name": "image", "type": "float32", "shape": [1, 36, 32, 3]}]
    pool = report["custom_ops"][0]
    assert pool["op"] == "MaxPoolingWithArgmax2D"
    assert pool["options"] == {"kernel": [2, 2], "stride": [2, 2], "padding": "same", "activation": "none"}
    ours = [number for group in report["placement"]["groups"] for number in group["nodes"]]
    assert {node["node"] for node in report["custom_ops"]} <= set(ours)
    assert sorted(ours + report["placement"]["runtime"]["nodes"]) == list(
        range(len(read_model(model).main.nodes))
    )
    text = cli("inspect", "enet.tflite", "--no-fuse")
    assert "kernel=2,2 stride=2,2 padding=same" in text
    assert "Nodes run by tflite-ops: 4\n" in text


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_inspect_prints_names_as_text(cli, flags):
    name = "a\x1b[2J\x9b\r\u202eb"
    builder = ModelBuilder()
    x = builder.input((1, 2, 2, 1), name=name)
    [y] = builder.custom(name, [x], [Tensor(x.shape)])
    with open("m.tflite", "wb") as file:
        file.write(builder.build(*builder.custom("MaxUnpooling2D", [y, y], [Tensor(x.shape)], b"short")))
    text = cli("inspect", "m.tflite", *flags)
    assert text.replace("\n", "").isprintable()
    assert "[2J" in text
    assert "5 bytes; at least 24" in text


def test_bench_compares_with_the_stock_runtime(cli):
    report = json.loads(cli("bench", "bright.tflite", "--seconds", 0, "--size", "8x6", "--json"))
    assert report["inputs"] == [[1, 8, 6, 3]]
    assert all(0 < report[name]["best_ms"] <= report[name]["median_ms"] for name in ("tflite-ops", "stock"))
    assert "speed-up" in cli("bench", "bright.tflite", "--seconds", 0)


def test_bench_times_groups_of_a_model_that_only_we_run(cli):
    model = save_model(lambda b, x: b.max_unpool(*b.max_pool_with_argmax(x)))
    report = json.loads(cli("bench", model, "--seconds", 0, "--json"))
    assert "TfliteOpsMaxPool" in report["stock"]["error"]
    assert [number for group in report["groups"] for number in group["nodes"]] == [0, 1]
    assert all(group["mean_ms"] > 0 for group in report["groups"])
    assert "cannot run this model" in cli("bench", model, "--seconds", 0)


def test_contenders_take_turns():
    order = []
    timings = time_interleaved({name: lambda name=name: order.append(name) for name in "ab"}, 0, rounds=2)
    assert [name for n, name in enumerate(order) if n == 0 or name != order[n - 1]] == list("abab")
    assert timings["a"].calls == order.count("a") - 2

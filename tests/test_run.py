"""The run command on pictures."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from commands import pixels, save_model
from heads import BRIGHT, FRAME, argmax, linear, scores, unary
from PIL import Image

from tflite_ops.graph import Quantization, Tensor, table


def rotated_jpeg():
    picture = Image.fromarray(BRIGHT).convert("RGB").transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture, {"exif": exif, "quality": 95}


PICTURES = {
    "rotated.jpg": rotated_jpeg(),
    "cmyk.jpg": (Image.fromarray(BRIGHT).convert("CMYK"), {"quality": 95}),
    "phone.avif": rotated_jpeg(),
    "web.jfif": (Image.fromarray(BRIGHT).convert("RGB"), {"quality": 95}),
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
    cli("run", "bright.tflite", "plain.png", "-o", "out", "--threshold", 0, messages=size[0] > 2048)
    np.testing.assert_array_equal(pixels("out/plain_mask.png"), np.full(size[::-1], 255))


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
        (lambda b, x: argmax(b, scores(b, x, 2)), (1, 40, 64, 3), {}, 1),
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
        ("run bright.tflite in.png -o in.png", "never overwritten"),
        ("run bright.tflite in.png -o link.png", "never overwritten"),
        ("run bright.tflite in.png other/in_mask.png -o other", "never overwritten"),
        ("run bright.tflite in.png other/IN.png -o out", "would both write"),
        ("run bright.tflite other -o one.png", "give a folder"),
        ("run bright.tflite in.png -o mask.jpg", "written as .png"),
        ("run bright.tflite in.png -o bright.tflite", "neither a folder nor"),
        ("run bright.tflite in.png -o in.png/below", os.path.join("in.png", "below")),
        ("run bright.tflite in.png -o out --std 0", "must not be 0"),
        ("run bright.tflite in.png -o out --threshold nan", "must be a finite number"),
        ("run bright.tflite in.png -o out --tint-background", "no effect without --overlay"),
        ("run bright.tflite other -o out --guide in.png", "guide has no effect"),
        ("run bright.tflite in.png -o out --size 8 --max-pixels 9", "max_pixels has no effect"),
        ("run bright.tflite in.png -o out --result 1", "no output 1"),
        ("inspect none.tflite", "No such file"),
        ("inspect cut.tflite", "cut.tflite: broken"),
        ("bench cut.tflite", "cut.tflite: "),
        ("bench empty", "tflite-ops: empty: "),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(cli, tmp_path, arguments, message):
    (tmp_path / "cut.tflite").write_bytes((tmp_path / "bright.tflite").read_bytes()[:200])
    save_model(lambda b, x: b.relu(x), (1, 7), "flat.tflite")
    os.mkdir("empty"), os.mkdir("other"), os.link("in.png", "link.png")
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


def test_heic_is_turned_upright(cli):
    """The file holds FRAME on its side with a rotation, as pillow-heif 1.9 writes it."""
    cli("run", "bright.tflite", Path(__file__).parent / "data" / "rotated.heic", "-o", "mask.png")
    np.testing.assert_array_equal(pixels("mask.png"), BRIGHT * 255)


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        (np.uint8(255 - 255 * BRIGHT), {"photometric": "miniswhite"}),
        (np.uint16(40000 - 15000 * BRIGHT), {"photometric": "miniswhite"}),
        (np.float32(0.6 - 0.2 * BRIGHT), {"photometric": "miniswhite"}),
        (np.uint16(25000 + 15000 * BRIGHT), {"byteorder": ">"}),
        (np.uint16(32700 + 100 * BRIGHT), {}),
    ],
    ids=["8 inverted", "16 inverted", "float inverted", "big-endian", "less than a level apart"],
)
def test_grey_tiffs_that_say_what_white_is(cli, levels, options):
    tifffile.imwrite("grey.tif", levels, **options)
    cli("run", "bright.tflite", "grey.tif", "-o", "mask.png")
    np.testing.assert_array_equal(pixels("mask.png"), BRIGHT * 255)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (np.int8(BRIGHT), "signed 8-bit grey has no agreed white"),
        (np.int16(BRIGHT), "signed 16-bit"),
        (np.int32(255 * BRIGHT), "signed 32-bit"),
        (np.uint32(BRIGHT), "unsigned 32-bit"),
        (np.float32(255 * BRIGHT), "floats run from 0 to 255"),
        (np.float32(np.where(BRIGHT, np.nan, 0)), "holds NaN"),
        (np.float32(FRAME), "a kind of TIFF that is not read"),
    ],
)
def test_a_tiff_with_no_agreed_white_is_refused_and_the_rest_are_done(cli, levels, message):
    tifffile.imwrite("a.tif", levels, photometric="rgb" if levels.ndim == 3 else "minisblack")
    assert message in cli("run", "bright.tflite", ".", "-o", "out", status=1).partition("a.tif: ")[2]
    assert os.listdir("out") == ["in_mask.png"]


def test_a_picture_on_which_the_model_fails_is_named_and_the_rest_are_done(cli):
    save_model(
        lambda b, x: scores(b, b.builtin("DIV", [x, x], [Tensor(x.shape)], table("DivOptions"))[0]),
        (1, 8, 8, 3),
    )
    for name in "az":
        Image.new("L", (8, 8), 9).save(f"{name}.png")
    assert "in.png: the model's output holds NaN" in cli("run", "m.tflite", ".", "-o", "out", status=1)
    assert sorted(os.listdir("out")) == ["a_mask.png", "z_mask.png"]


def test_nothing_like_a_picture_is_passed_over(cli, tmp_path):
    picture = Image.fromarray(FRAME)
    picture.save("no_suffix", "PNG")
    picture.save("raw.NEF", "TIFF")
    picture.save("old.tga")
    (tmp_path / "cut.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    for name in ("._in.png", "notes.txt", "clip.mp4"):
        (tmp_path / name).write_text("no picture")
    messages = cli("run", "bright.tflite", ".", "-o", "out", status=1, messages=4)
    assert [line.split(": ")[1] for line in messages.splitlines()] == [
        "clip.mp4",
        "cut.HEIC",
        "old.tga",
        "raw.NEF",
    ]
    assert sorted(os.listdir("out")) == ["in_mask.png", "no_suffix_mask.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="a symbolic link takes a privilege there")
def test_a_link_that_leads_nowhere_gets_its_error(cli):
    os.symlink("gone.png", "link.png")
    assert "link.png" in cli("run", "bright.tflite", ".", "-o", "out", status=1)
    assert os.listdir("out") == ["in_mask.png"]


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_each_page_gets_a_mask(cli, suffix):
    pages = [BRIGHT, ~BRIGHT, BRIGHT[::-1]]
    first, *rest = (Image.fromarray(page).convert("RGB") for page in pages)
    first.save(f"book.{suffix}", save_all=True, append_images=rest, lossless=True)
    assert cli("run", "bright.tflite", f"book.{suffix}", "-o", "out") == "wrote 3 masks to out\n"
    for name, page in zip(["book", "book_page2", "book_page3"], pages, strict=True):
        np.testing.assert_array_equal(pixels(f"out/{name}_mask.png"), 255 * page)


def test_previews_are_no_pages(cli):
    picture = Image.fromarray(FRAME)
    picture.save("phone.jpg", "MPO", save_all=True, append_images=[picture.resize((8, 5))])
    with tifffile.TiffWriter("scan.tif") as file:
        file.write(FRAME)
        file.write(FRAME[::8, ::8], subfiletype=1)
    cli("run", "bright.tflite", "phone.jpg", "scan.tif", "-o", "out")
    assert sorted(os.listdir("out")) == ["phone_mask.png", "scan_mask.png"]


def test_alpha_and_cutout(cli):
    ramp = np.tile(np.arange(0, 256, 8, np.uint8), (4, 1))
    Image.fromarray(ramp).save("ramp.png")
    cli(
        "run", save_model(lambda b, x: linear(b, x, [1], [0])), "ramp.png", "-o", "out", "--alpha", "--cutout"
    )
    np.testing.assert_array_equal(pixels("out/ramp_alpha.png"), ramp)
    np.testing.assert_array_equal(pixels("out/ramp_cutout.png"), np.dstack([ramp] * 4))


def test_a_guide_reaches_the_fourth_channel(cli):
    save_model(
        lambda b, x: unary(b, "LOGISTIC", b.conv2d(x, np.reshape([0, 0, 0, 20], (1, 1, 1, 4)), [-10])),
        (1, 40, 64, 4),
    )
    Image.fromarray(~BRIGHT).convert("RGB").save("trimap.png")
    cli("run", "m.tflite", "in.png", "-o", "mask.png", "--guide", "trimap.png")
    np.testing.assert_array_equal(pixels("mask.png"), 255 * ~BRIGHT)


def test_an_overlay_gets_a_legend_and_can_tint_class_0(cli):
    Image.fromarray(FRAME[::-1, ::-1].repeat(4, 0).repeat(4, 1)).save("large.png")

    def overlay(*flags, **options):
        cli("run", save_model(scores, **options), "large.png", "-o", "mask.png", "--overlay", *flags)
        return pixels("mask_overlay.png").astype(int)

    plain, tinted = overlay(), overlay("--tint-background")
    is_background = pixels("mask.png") == 0
    assert not plain[is_background].any()
    assert tinted[is_background].all()
    np.testing.assert_array_equal(plain[~is_background], tinted[~is_background])
    # Only the class that is there has a line, with its colour and white letters.
    legend = overlay(notes={"labels": ["dark", "unseen", "bright"]})
    rows, _ = np.nonzero((legend != plain).any(2))
    assert 0 < rows.max() < 14
    assert (legend[7, 7] == Image.open("mask.png").getpalette()[6:9]).all()
    assert (legend[:14, 14:60].min(2) > 128).any()


def test_a_picture_that_is_scaled_down_gets_a_note_and_the_limit_can_go(cli):
    fine = np.indices((2100, 2100)).sum(0) % 2 == 1
    Image.fromarray(fine).save("fine.png")
    note = cli("run", "bright.tflite", "fine.png", "-o", "mask.png", messages=1)
    assert "fine.png: scaled down from 2100x2100 to 2048x2048" in note
    cli("run", "bright.tflite", "fine.png", "-o", "mask.png", "--max-pixels", "inf")
    np.testing.assert_array_equal(pixels("mask.png") > 0, fine)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_a_lack_of_memory_is_named(cli, runtime):
    save_model(lambda b, x: scores(b, x, 1024))
    Image.new("L", (2048, 2048)).save("large.png")
    program = (
        "import resource, sys; from tflite_ops.cli import main; "
        "resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30)); sys.exit(main())"
    )
    arguments = ["run", "m.tflite", "large.png", "in.png", "-o", "out", "--runtime", runtime]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert "large.png: there is not enough memory" in done.stderr
    assert os.listdir("out") == ["in_mask.png"]

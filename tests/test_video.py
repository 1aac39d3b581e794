"""The run command on video files."""

import os
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from commands import save_model
from heads import BRIGHT, linear, scores, unary

# A bright block that moves to the right, at uneven times in milliseconds.
MOVING = [np.roll(BRIGHT, 8 * step, 1) for step in range(6)]
TIMES = [0, 40, 80, 200, 240, 280]


def save_video(name, masks=MOVING, rotation=0, **options):
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"})
        stream.codec_context.height, stream.codec_context.width = masks[0].shape
        stream.codec_context.pix_fmt = "yuv444p"
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for mask, time in zip(masks, TIMES, strict=True):
            frame = av.VideoFrame.from_ndarray(np.uint8(mask[..., None] * [255, 255, 255]), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return name


def frames(name, form):
    with av.open(name) as container:
        decoded = list(container.decode(video=0))
    assert [round(1000 * frame.time) for frame in decoded] == TIMES
    return np.array([frame.to_ndarray(format=form) for frame in decoded])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mov"])
def test_labels_are_exact_and_keep_their_times(cli, suffix):
    cli("run", save_model(scores), save_video(f"clip.{suffix}"), "-o", f"labels.{suffix}")
    np.testing.assert_array_equal(frames(f"labels.{suffix}", "gray"), 2 * np.array(MOVING))


@pytest.mark.parametrize("size", [(40, 64), (39, 63)])
def test_every_kind_of_result(cli, size):
    masks = np.array(MOVING)[:, : size[0], : size[1]]
    save_model(lambda b, x: linear(b, x, [1], [0]))
    cli("run", "m.tflite", save_video("clip.mp4", masks), "-o", "out", "--overlay", "--alpha", "--cutout")
    np.testing.assert_array_equal(frames("out/clip_mask.mp4", "gray"), 255 * masks)
    np.testing.assert_array_equal(frames("out/clip_alpha.mp4", "gray"), 255 * masks)
    np.testing.assert_array_equal(frames("out/clip_cutout.mov", "rgba"), np.stack([255 * masks] * 4, -1))
    is_tinted = np.ptp(frames("out/clip_overlay.mp4", "rgb24").astype(int), axis=3) > 75
    assert np.mean(is_tinted == masks) > 0.98


def test_a_phone_video_is_turned_upright(cli):
    save_video("phone.mov", [np.rot90(mask) for mask in MOVING], rotation=-90)
    cli("run", "bright.tflite", "phone.mov", "-o", "mask.mp4")
    np.testing.assert_array_equal(frames("mask.mp4", "gray"), 255 * np.array(MOVING))


def test_the_previous_mask_is_fed_within_a_video_only(cli):
    def trail(b, x):
        return unary(b, "LOGISTIC", b.conv2d(x, np.reshape([20, 0, 0, 20], (1, 1, 1, 4)), [-10]))

    cli("run", save_model(trail, (1, 40, 64, 4)), save_video("a.mp4"), save_video("b.mp4"), "-o", "out")
    for name in "ab":
        np.testing.assert_array_equal(
            frames(f"out/{name}_mask.mp4", "gray"), 255 * np.maximum.accumulate(MOVING)
        )


def test_a_broken_video_leaves_no_file_and_stops_no_other(cli, tmp_path):
    noise = np.random.default_rng(0).random((6, 40, 64)) > 0.5
    whole = (tmp_path / save_video("whole.mp4", noise, movflags="faststart")).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    assert "cut.mp4: " in cli("run", "bright.tflite", "cut.mp4", "whole.mp4", "-o", "out", status=1)
    assert os.listdir("out") == ["whole_mask.mp4"]


def test_a_playlist_is_not_followed(cli, tmp_path):
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {save_video('clip.mp4')}\n")
    assert "list.mp4: " in cli("run", "bright.tflite", "list.mp4", "-o", "out", status=1)


@pytest.mark.parametrize(
    ("out", "message"), [("mask.png", "one of .mp4, .mov, .mkv"), ("clip.mp4", "overwritten")]
)
def test_a_wrong_destination(cli, out, message):
    assert message in cli("run", "bright.tflite", save_video("clip.mp4"), "-o", out, status=1)


def test_the_extra_is_named(cli, monkeypatch):
    save_video("clip.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    assert "needs the video extra" in cli("run", "bright.tflite", "clip.mp4", "-o", "out", status=1)

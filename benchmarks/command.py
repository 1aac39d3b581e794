"""`tflite-ops run` against only decoding the pictures and writing their masks: python benchmarks/command.py

Each side is a new process, timed from start to end. It needs scikit-image.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import skimage.data
from harness import SHARED_MODELS, describe_machine
from networks import enet
from PIL import Image

ROUNDS = 7
FOLDER_PICTURES = 30
# A program that only decodes and writes, as quickly as `run` does each. It prints the seconds that went to
# reading the masks, which are not its job.
FLOOR = """
import sys, time, zlib
from pathlib import Path
from PIL import Image
seconds = 0
for path in sorted(Path(sys.argv[1]).iterdir()):
    start = time.perf_counter()
    mask = Image.open(Path(sys.argv[2], f"{path.stem}_mask.png"))
    mask.load()
    seconds += time.perf_counter() - start
    Image.open(path).load()
    mask.save(Path(sys.argv[2], "floor.png"), compress_level=1, compress_type=zlib.Z_RLE)
print(seconds)
"""
SAVE = """
import sys
from PIL import Image, ImageChops
size = int(sys.argv[3]), int(sys.argv[4])
picture = Image.open(sys.argv[1]).resize(size)
# A camera's grain, which a JPEG pays for.
ImageChops.add(picture, Image.effect_noise(size, 3).convert("RGB"), offset=-128).save(sys.argv[2], quality=90)
"""


def python(*arguments: object) -> tuple[float, float, str]:
    """The seconds, the peak megabytes and the output. A child inherits the peak, so ours stays small."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000, output


def compare(title: str, model: bytes, size: tuple[int, int], count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pictures, masks = folder / "pictures", folder / "masks"
        pictures.mkdir()
        (folder / "model.tflite").write_bytes(model)
        Image.fromarray(skimage.data.astronaut()).save(folder / "source.png")
        python("-c", SAVE, folder / "source.png", pictures / "0.jpg", *size)
        for number in range(1, count):
            (pictures / f"{number}.jpg").write_bytes((pictures / "0.jpg").read_bytes())
        runs, floors = [], []
        for _ in range(ROUNDS):
            runs.append(python("-m", "tflite_ops.cli", "run", folder / "model.tflite", pictures, "-o", masks))
            seconds, _, reading = python("-c", FLOOR, pictures, masks)
            floors.append(seconds - float(reading))
    ours, floor = statistics.median(run[0] for run in runs), statistics.median(floors)
    print(f"{title:>40} {floor:9.2f} {ours:6.2f} {ours / floor:5.2f}x {max(run[1] for run in runs):8.0f}")


def main() -> None:
    print(describe_machine())
    print(f"{'':>40} {'floor s':>9} {'run s':>6} {'ratio':>6} {'peak MB':>8}")
    twenty_classes = enet(512, classes=20)
    deeplab = (SHARED_MODELS / "zoo" / "deeplabv3_257_mv_gpu.tflite").read_bytes()
    hair = (SHARED_MODELS / "hair_segmentation.tflite").read_bytes()
    compare("48 megapixels, ENet of 20 classes", twenty_classes, (8000, 6000), 1)
    compare("48 megapixels, DeepLab", deeplab, (8000, 6000), 1)
    compare(f"{FOLDER_PICTURES} of 12 megapixels, hair", hair, (4000, 3000), FOLDER_PICTURES)
    compare(
        f"{FOLDER_PICTURES} of 1280x720, ENet of 20 classes", twenty_classes, (1280, 720), FOLDER_PICTURES
    )


if __name__ == "__main__":
    main()

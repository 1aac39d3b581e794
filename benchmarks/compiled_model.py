"""CompiledModel against the interpreter, on one thread: python benchmarks/compiled_model.py"""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import SHARED_MODELS, describe_machine, random_array, ready
from networks import enet
from PIL import Image

import tflite_ops
from tflite_ops.streams import discarding
from tflite_ops.timing import time_interleaved

C_PROCESSES, C_RUNS = 5, 30


def ready_compiled(content: bytes) -> Callable[[], object]:
    model = tflite_ops.CompiledModel(model_content=content)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        details = buffer.get_tensor_details()
        buffer.write(random_array(details["shape"], details["dtype"]))
    return lambda: model.run_by_index(0, inputs, outputs)


def milliseconds_from_c(example: str, content: bytes) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model, picture, mask = (Path(folder, name) for name in ("model.tflite", "in.ppm", "mask.pgm"))
        model.write_bytes(content)
        Image.fromarray(random_array((512, 512, 3), "uint8")).save(picture)
        command = [example, str(model), "logits", str(picture), str(mask), str(C_RUNS)]
        return statistics.median(
            float(subprocess.check_output(command).split()[0]) for _ in range(C_PROCESSES)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="further float32 models")
    parser.add_argument("--example", help="the program that docs/example builds, to time the models from C")
    args = parser.parse_args()
    models = {"hair": (SHARED_MODELS / "hair_segmentation.tflite").read_bytes(), "ENet": enet()}
    models |= {path.stem: path.read_bytes() for path in args.models}
    print(describe_machine())
    for name, content in models.items():
        with discarding(2):
            contenders = {
                "Interpreter": ready(tflite_ops.Interpreter(model_content=content)),
                "CompiledModel": ready_compiled(content),
            }
            times = {way: timing.median * 1e3 for way, timing in time_interleaved(contenders).items()}
            if args.example:
                times["from C"] = milliseconds_from_c(args.example, content)
            contenders.clear()  # LiteRT logs its end too.
        columns = (f"{way} {time:.2f} ms ({time / times['Interpreter']:.2f}x)" for way, time in times.items())
        print(f"{name:>5}:", ", ".join(columns))


if __name__ == "__main__":
    main()

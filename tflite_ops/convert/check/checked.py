"""A float conversion that has passed the check, as the yardstick for what is made from it."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import Runner
from tflite_ops.convert.base.int8 import real_values, stored_values
from tflite_ops.convert.base.masks import Mask, find_mask, guess_mask
from tflite_ops.convert.check.agreement import Agreement
from tflite_ops.convert.check.candidate import Candidate
from tflite_ops.graph import Graph, read_model
from tflite_ops.metadata import Normalization
from tflite_ops.segmenter import to_input


@dataclass(frozen=True)
class Checked:
    general: bytes
    """In our own ops, before the target's rewrites."""

    result: Candidate
    example: Arrays
    normalization: Normalization
    """As the caller, or else the source's metadata, states it."""

    @cached_property
    def masks(self) -> list[Mask | None]:
        """For each output."""
        model, x = read_model(self.general), self.example[0]
        outputs = self.result.run(self.example)

        def mask(number: int) -> Mask | None:
            def run(frame: Array) -> Array:
                given = stored_values(model.main.inputs[0], to_input(frame, x.shape, self.normalization))
                return real_values(model.main.outputs[number], self.result.run((given,))[number])

            return find_mask(model, number, x, outputs[number], run) or guess_mask(outputs[number])

        return [mask(number) for number in range(len(outputs))]

    def measure(
        self, graph: Graph, runner: Runner, samples: Iterable[Arrays]
    ) -> tuple[list[Agreement], Arrays]:
        """The agreement of each output of another file, and the sample on which it is lowest."""
        totals: list[Agreement] = []
        worst: Arrays = ()
        lowest = np.inf
        for sample in samples:
            got = map(real_values, graph.outputs, runner(tuple(map(stored_values, graph.inputs, sample))))
            expected = map(real_values, self.result.graph.outputs, self.result.run(sample))
            own = list(map(Agreement.of, got, expected, self.masks))
            totals = list(map(operator.add, totals, own)) if totals else own
            if (score := min(agreement.score for agreement in own)) < lowest:
                lowest = score
                worst = sample
        return totals, worst

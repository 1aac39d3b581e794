"""Compares a converted graph with what its source computed from one example.

Two correct programs round differently, so a near-tie in a pool can go either way, and the moved value then
spoils a whole region. A softmax or an argmax does the opposite: it hides a wrong score, or magnifies a
rounded one. Rather than allow a share of wrong cells, the check pins the graph's pools, and then its heads,
to the source's own tensors. Every stretch between two such places must then agree in every cell.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import RunError, stock
from tflite_ops.convert.check import matching
from tflite_ops.convert.check.candidate import Candidate
from tflite_ops.convert.check.cells import Fault, differences, fault_in, fault_in_scores
from tflite_ops.convert.check.examples import Example
from tflite_ops.convert.frontends import Trace
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Tensor

log = logging.getLogger("tflite_ops.convert")

# An output of labels jumps at a near-tie between classes, so this share of its cells may differ.
_LABEL_ALLOWANCE = 1e-3


@dataclass(frozen=True)
class _Place:
    """A tensor of the source."""

    name: str
    pick: Callable[[Trace], Array]
    """Takes it from a trace, in the shape that it has in the converted graph."""


def compare(candidate: Candidate, example: Example) -> None:
    """Raises ConversionError, which says where, unless the two agree."""
    expected = example.source.outputs
    if len(candidate.graph.outputs) != len(expected):
        raise ConversionError(
            f"the result has {len(candidate.graph.outputs)} outputs and its source {len(expected)}"
        )
    if any(wanted.size and np.isnan(wanted).all() for wanted in expected):
        raise ConversionError(f"the source gives only NaN on {example.name}, so nothing can be checked")
    try:
        _Comparison(candidate, example).run()
    except RunError as error:
        runtime = "stock LiteRT" if candidate.load is stock else "this library"
        raise ConversionError(f"the result fails on {example.name}, with {runtime}: {error}") from error


class _Comparison:
    def __init__(self, candidate: Candidate, example: Example) -> None:
        self._candidate = candidate
        self._example = example
        self._pinned: dict[Tensor, Array] = {}
        self._values: dict[Tensor, Array] = {}
        self._start = "the model's input"
        heads = example.source.heads
        # The numbers of the source's heads whose scores have not been found in the graph yet.
        self._sought = [
            n for n, head in enumerate(heads) if head.scores.dtype.kind == "f" and head.scores.size
        ]

    def run(self) -> None:
        outputs_agree = not any(self._output_faults(self._candidate.run(self._example.inputs)))
        if outputs_agree and not self._sought:
            return
        self._observe()
        if outputs_agree and not any(self._score_faults(self._find_scores())):
            return
        self._pin_pools()
        self._pin_heads()
        outputs = tuple(self._values[tensor] for tensor in self._candidate.graph.outputs)
        for place, fault in self._output_faults(outputs):
            self._refuse(place, fault)
        log.debug(
            "Rounding decided some near-ties on %s; with those as in the source, all cells agree",
            self._example.name,
        )

    def _observe(self) -> None:
        self._values = self._candidate.observe(self._example.inputs, self._pinned)

    def _pin(self, values: dict[Tensor, Array]) -> None:
        if values:
            self._pinned |= values
            self._observe()

    def _pin_pools(self) -> None:
        candidate, source = self._candidate, self._example.source
        computed = {tensor: self._values[tensor] for tensor in candidate.pooled}
        located = matching.locate_landmarks(computed, [value for _, value in source.landmarks])
        places = {
            tensor: self._landmark(number, computed[tensor].shape) for tensor, number in located.items()
        }
        self._pin({tensor: place.pick(source) for tensor, place in places.items()})
        if places:
            seen = self._values | self._pinned
            self._pin({x: matching.without_ties(seen[x], tile) for x, tile in candidate.stock_pools.items()})
        for tensor, place in places.items():
            if fault := fault_in(self._values[tensor], place.pick(source), candidate.tolerance):
                self._refuse(place, fault)
            self._start = place.name

    def _pin_heads(self) -> None:
        """One head may follow another, so each round of pins can bring further scores into agreement."""
        found: dict[Tensor, int] = {}
        while new := {t: number for t, number in self._find_scores().items() if t not in found}:
            found |= new
            source = self._example.source
            self._pin({t: self._scores(n, t).pick(source) for t, n in new.items() if t not in self._pinned})
        for number, tensor, fault in list(self._score_faults(found)):
            place = self._scores(number, tensor)
            self._refuse(place, fault)
            self._pin({tensor: place.pick(self._example.source)})
        if found:
            self._start = self._scores(next(reversed(found.values())), next(reversed(found))).name

    def _find_scores(self) -> dict[Tensor, int]:
        """The tensors that agree with the scores of one of the source's heads, and that head's number."""
        found: dict[Tensor, int] = {}
        for number in self._sought:
            alike = (tensor for tensor in self._candidate.tail_tensors if self._has_size_of(number, tensor))
            if match := next((tensor for tensor in alike if not self._score_fault(number, tensor)), None):
                found.setdefault(match, number)
        return found

    def _score_faults(self, found: dict[Tensor, int]) -> Iterator[tuple[int, Tensor, Fault]]:
        """Converters fuse and split heads, so it is a fault only if both sides have one left over."""
        heads = self._candidate.heads
        matched = {heads[tensor] for tensor in found if tensor in heads}
        for number in self._sought:
            spare = [t for t, head in heads.items() if head not in matched and self._has_size_of(number, t)]
            for tensor in found:
                if self._has_size_of(number, tensor) and not self._score_fault(number, tensor):
                    # The scores are there. What is left to find is an op that has crept in before the head.
                    later = () if tensor in heads else self._candidate.whole_heads_after(tensor)
                    spare = [t for t in spare if heads[t] in later]
            if not spare or any(self._is_equivalent(number, tensor) for tensor in spare):
                continue
            faults = {t: fault for t in spare if (fault := self._score_fault(number, t))}
            if len(faults) == len(spare):
                nearest = min(faults, key=lambda t: np.count_nonzero(np.asarray(faults[t].errors)))
                yield number, nearest, faults[nearest]

    def _is_equivalent(self, number: int, tensor: Tensor) -> bool:
        head, node = self._example.source.heads[number], self._candidate.heads[tensor]
        got, tolerance = self._values[tensor], self._candidate.tolerance
        if node.op == "SOFTMAX" and tensor in node.inputs:
            return matching.agree_under_softmax(got * node.options.beta, head.scores, tolerance)
        return head.may_be_rescaled and matching.agree_when_rescaled(got, head.scores, tolerance)

    def _has_size_of(self, number: int, tensor: Tensor) -> bool:
        return self._values[tensor].size == self._example.source.heads[number].scores.size

    def _score_fault(self, number: int, tensor: Tensor) -> Fault | None:
        expected = self._scores(number, tensor).pick(self._example.source)
        return fault_in_scores(self._values[tensor], expected, self._candidate.tolerance)

    def _output_faults(self, outputs: Arrays) -> Iterator[tuple[_Place, Fault]]:
        candidate = self._candidate
        for number, (tensor, got) in enumerate(zip(candidate.graph.outputs, outputs, strict=True)):
            place = self._output(number)
            allowance = max(_LABEL_ALLOWANCE, candidate.tolerance) if candidate.is_decision(tensor) else 0
            if fault := fault_in(got, place.pick(self._example.source), candidate.tolerance, allowance):
                yield place, fault

    def _landmark(self, number: int, shape: tuple[int, ...]) -> _Place:
        name, _ = self._example.source.landmarks[number]
        return _Place(f"the input of {name}", lambda trace: trace.landmarks[number][1].reshape(shape))

    def _scores(self, number: int, tensor: Tensor) -> _Place:
        head, got = self._example.source.heads[number], self._values[tensor]
        order = matching.nearest_order(got, head.scores)
        return _Place(
            f"the input of {head.layer}",
            lambda trace: matching.arranged(trace.heads[number].scores, order, got.shape),
        )

    @staticmethod
    def _output(number: int) -> _Place:
        return _Place(f"output {number}", lambda trace: np.asarray(trace.outputs[number]))

    def _refuse(self, place: _Place, fault: Fault) -> None:
        """Unless rounding alone moves the source as far, which it can on inputs far from its own range."""
        example = self._example
        result = "float16 result" if self._candidate.precision == "float16" else "result"
        if fault.is_rounding(lambda: differences(place.pick(example.nudged), place.pick(example.source))):
            log.debug("On %s the source itself is unsteady at %s", example.name, place.name)
            return
        raise ConversionError(
            f"the {result} disagrees with its source on "
            f"{example.name}, starting between {self._start} and {place.name}, where {fault.text}"
        )

"""Fits one graph's INT8 ranges, and finds by measurement the layers that must stay out."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ...engines.cpu.runner import CpuEngine
from ...engines.engine import Tensors
from ...engines.errors import PalmEdgeError
from ...engines.graph.edit import read_graph, with_outputs
from ...engines.graph.int8 import LEVELS, candidates, to_int8
from ...engines.graph.ranges import Ranges
from ...engines.graph.roi_align import standard_form
from ...engines.graph.variants import on_cpu, ranges_needed
from ...engines.parity import deviations, limit, load_probes
from ..progress import progress

DRIFT_SAMPLES = 48
# Shares of the parity gate's limits: for the mean sample, and for the worst probe, which leaves a GPU room.
MEAN_SHARE, PROBE_SHARE = 0.2, 0.6
# FP16's finite positive bit patterns: histogram bins that span any range at three digits.
MAGNITUDES = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)


def fit_ranges(graph: Path, inputs: Sequence[Tensors], tolerance: float = 1.0) -> Ranges:
    """As many layers as keep the drift within `tolerance`, the most harmless first."""
    model = standard_form(read_graph(graph))
    peaks = measure_peaks(model, inputs)
    samples = [inputs[index] for index in spread(len(inputs), DRIFT_SAMPLES)]
    tried = [*samples, *load_probes(graph)]
    reference = CpuEngine(graph)
    expected = [reference.run(sample) for sample in tried]

    def drift(layers: Collection[str]) -> float:
        engine = on_cpu(to_int8(model, layers, peaks), "int8")
        found = [deviations(right, engine.run(sample)) for sample, right in zip(tried, expected, strict=True)]
        shares = np.array([[value / limit(name, "int8") for name, value in row.items()] for row in found])
        # Capped, because a peak that jumps between two equal hands is no measure of precision.
        mean = np.minimum(shares[: len(samples)], 1).mean(0).max()
        return float(max(mean / MEAN_SHARE, min(shares[len(samples) :].max(), 100) / PROBE_SHARE))

    alone = {layer: drift([layer]) for layer in progress(candidates(model), f"Measuring the {graph.stem}")}
    layers = sorted((layer for layer in alone if alone[layer] <= tolerance), key=alone.__getitem__)
    while layers and drift(layers) > tolerance:
        layers.pop()
    if not layers:
        raise PalmEdgeError(f"no layer of the {graph.stem} keeps its accuracy in INT8; use fp16")
    rounded = {layer: round(value, 3) for layer, value in alone.items()}
    return Ranges([layer for layer in alone if layer in layers], peaks, rounded, len(inputs))


def spread(count: int, most: int) -> list[int]:
    """Up to `most` indices from all over a list, with no stride to fall in step with its order."""
    return sorted(np.random.default_rng(0).permutation(count)[:most].tolist())


def measure_peaks(model: onnx.ModelProto, inputs: Sequence[Tensors]) -> dict[str, float]:
    names = ranges_needed(model)
    engine = CpuEngine(with_outputs(model, names).SerializeToString())
    counts = {name: np.zeros(len(MAGNITUDES), np.int64) for name in names}
    for sample in inputs:
        for name, values in engine.run(sample).items():
            bins = np.abs(values).astype(np.float16).view(np.uint16).ravel()
            if bins.max() >= len(MAGNITUDES):
                raise PalmEdgeError(f"{name} overflows FP16, so this model cannot run in INT8; use fp32")
            counts[name] += np.bincount(bins, minlength=len(MAGNITUDES))
    return {name: best_peak(counts[name]) for name in names}


def best_peak(counts: NDArray[np.int64]) -> float:
    """The peak with the least squared error, from rounding below it and clipping above it."""
    if not counts[1:].any():
        return 0.0
    counts = np.r_[0, counts[1:]]  # Zeros are exact at any scale.
    above, first, second = (np.cumsum((counts * MAGNITUDES**power)[::-1])[::-1] for power in range(3))
    clipping = second - 2 * MAGNITUDES * first + MAGNITUDES**2 * above
    rounding = (above[0] - above) * (MAGNITUDES / LEVELS) ** 2 / 12
    return float(MAGNITUDES[np.argmin(clipping + rounding)])

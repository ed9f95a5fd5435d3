"""The work that a model's ROIAlign nodes are given, taken out of its graphs so that it can be timed alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cpu.runner import CpuEngine
from ..graph.edit import attributes, read_graph, with_outputs
from ..graph.roi_align import is_roi_align, standard_form
from ..parity import load_probes
from ..tensorrt.plugin import FIELDS


class Example(NamedTuple):
    """`grid` is the standard form's: `pooled` is the mean of its rows' samples."""

    features: NDArray[np.float32]
    boxes: NDArray[np.float32]
    grid: NDArray[np.float32]
    pooled: NDArray[np.float32]


@dataclass(frozen=True)
class RoiAlignCase:
    """One node's plugin fields, and its tensors on each probe."""

    settings: list[float]
    examples: list[Example]

    def __str__(self) -> str:
        shape, (side, samples, _) = self.examples[0].features.shape, self.settings
        return f"{'x'.join(map(str, shape[1:]))} to {side:g}x{side:g}, {samples**2:g} per bin"


def find_cases(graphs: Iterable[Path]) -> list[RoiAlignCase]:
    """One of each size."""
    cases: dict[str, RoiAlignCase] = {}
    for graph in graphs:
        model = read_graph(graph)
        standard, probes = standard_form(model), load_probes(graph)
        for node in filter(is_roi_align, model.graph.node):
            steps = with_outputs(standard, node.output).graph.node
            grid = [step for step in steps if step.op_type == "GridSample"][-1].input[1]
            engine = CpuEngine(with_outputs(standard, [*node.input, grid, *node.output]).SerializeToString())
            fields = attributes(node)
            examples = [Example(*engine.run(probe).values()) for probe in probes]
            case = RoiAlignCase([float(fields[name]) for name in FIELDS], examples)
            cases.setdefault(str(case), case)
    return list(cases.values())

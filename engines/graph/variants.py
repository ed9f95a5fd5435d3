"""From a model's FP32 graph to the graph of one precision."""

from pathlib import Path

import onnx

from ..cpu.int8 import for_cpu, results_to_measure
from ..cpu.runner import CpuEngine
from ..errors import PalmEdgeError
from .edit import body_layers, label, read_graph
from .fp16 import rounded_like_fp16, to_fp16
from .int8 import activations_to_measure, candidates, to_int8
from .ranges import Ranges, ranges_path
from .roi_align import plugin_form, standard_form
from .rules import broken_rules


def at_precision(graph: Path, precision: str, plugin: bool = False) -> onnx.ModelProto:
    """The graph to build, known to obey TensorRT's rules. What INT8 leaves out runs as in FP16."""
    model = read_graph(graph)
    layers = {label(node) for node in body_layers(model)}
    if precision == "int8":
        ranges = _whole_ranges(graph, model)
        model = to_int8(model, ranges.layers, ranges.peaks)
    if precision != "fp32":
        model = to_fp16(model, layers)
    standard = standard_form(model)
    if faults := broken_rules(standard, precision):
        raise PalmEdgeError(
            f"{graph} breaks a TensorRT rule ({faults[0]}); fix the network and export it again"
        )
    return plugin_form(model) if plugin else standard


def int8_for_cpu(graph: Path) -> onnx.ModelProto:
    model = read_graph(graph)
    ranges = _whole_ranges(graph, model)
    return for_cpu(model, ranges.layers, ranges.peaks)


def ranges_needed(model: onnx.ModelProto) -> list[str]:
    """Every tensor that some back end quantises."""
    return list(dict.fromkeys([*activations_to_measure(model), *results_to_measure(model)]))


def _whole_ranges(graph: Path, model: onnx.ModelProto) -> Ranges:
    ranges = Ranges.load(graph)
    if set(ranges.layers) - set(candidates(model)) or set(ranges_needed(model)) - set(ranges.peaks):
        raise PalmEdgeError(f"{ranges_path(graph)} is incomplete; run `palm-edge calibrate int8` again")
    return ranges


def on_cpu(model: onnx.ModelProto, precision: str) -> CpuEngine:
    """Loses what a GPU would lose at this precision. It is slow, and for measuring."""
    return CpuEngine(rounded_like_fp16(model).SerializeToString(), precision)

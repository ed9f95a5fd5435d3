"""Explicit INT8: symmetric Q/DQ pairs on the inputs and weights of chosen convolutions."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.helper import make_node

from .edit import body_layers, constants, is_sensitive, label, rebuilt

LEVELS = 127
SMALLEST_SCALE = 2.0**-14  # Scales are stored in FP16, and this is its smallest normal number.


def candidates(model: onnx.ModelProto) -> list[str]:
    """The layers that may run in INT8."""
    return [label(node) for node in body_layers(model) if node.op_type == "Conv"]


def quantised_inputs(model: onnx.ModelProto, layers: Collection[str]) -> dict[tuple[int, int], str]:
    """The activations to quantise for these layers, by (node index, input index).

    TensorRT fuses a residual sum into the convolution before it only if the shortcut is INT8 too.
    """
    slots: dict[tuple[int, int], str] = {}
    activations = {name for node in model.graph.node for name in node.output}
    branches = {node.output[0] for node in model.graph.node if label(node) in layers}
    for index, node in enumerate(model.graph.node):
        if label(node) in layers:
            slots[index, 0] = node.input[0]
        elif is_residual_sum(node, branches, activations):
            shortcut = int(node.input[0] in branches)
            slots[index, shortcut] = node.input[shortcut]
    return slots


def is_residual_sum(node: onnx.NodeProto, branches: set[str], activations: set[str]) -> bool:
    """Whether the node adds another activation to one of the `branches`."""
    return (
        node.op_type == "Add"
        and not is_sensitive(node)
        and activations.issuperset(node.input)
        and not branches.isdisjoint(node.input)
    )


def activations_to_measure(model: onnx.ModelProto) -> list[str]:
    """Every tensor that some choice of layers quantises."""
    names = (name for layer in candidates(model) for name in quantised_inputs(model, [layer]).values())
    return list(dict.fromkeys(names))


def to_int8(model: onnx.ModelProto, layers: Collection[str], peaks: Mapping[str, float]) -> onnx.ModelProto:
    """`peaks` holds, for each quantised activation, the magnitude that becomes 127."""
    weights = constants(model)
    slots = quantised_inputs(model, layers)
    added: dict[str, NDArray[Any]] = {}
    nodes: list[onnx.NodeProto] = []

    def quantised(name: str, peak: Any, **axis: Any) -> str:
        scale, zero, levels, result = (f"{name}/{part}" for part in ("scale", "zero", "int8", "quantised"))
        if scale not in added:
            added[scale] = np.array(np.maximum(peak / LEVELS, SMALLEST_SCALE), np.float32)
            added[zero] = np.zeros(added[scale].shape, np.int8)
            nodes.append(make_node("QuantizeLinear", [name, scale, zero], [levels], levels, **axis))
            nodes.append(make_node("DequantizeLinear", [levels, scale, zero], [result], result, **axis))
        return result

    for index, node in enumerate(model.graph.node):
        converted = onnx.NodeProto()
        converted.CopyFrom(node)
        for slot, name in enumerate(node.input):
            if (index, slot) in slots:
                converted.input[slot] = quantised(name, peaks[name])
        if label(node) in layers:
            kernel = weights[node.input[1]]
            channel_peaks = np.abs(kernel).reshape(len(kernel), -1).max(1)
            converted.input[1] = quantised(node.input[1], channel_peaks, axis=0)
        nodes.append(converted)
    return rebuilt(model, nodes, added)

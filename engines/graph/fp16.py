"""Puts FP16 into the graph itself, the only way to ask for it that every TensorRT release honours."""

from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.helper import make_node

from ..engine import ROI_ALIGN
from .edit import QUANTISERS, constants, is_sensitive, label, rebuilt, tensor_types

HALF, FLOAT = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT

# Operators that are safe in FP16, and how many of their leading inputs hold data (None: all).
# Sums over many values, roots and divisions are not here, nor are a ROIAlign's boxes.
DATA_INPUTS: dict[str, int | None] = {
    **dict.fromkeys(("Add", "BatchNormalization", "Clip", "Concat", "Conv", "ConvTranspose", "Mul", "PRelu")),
    **dict.fromkeys(("GlobalMaxPool", "LeakyRelu", "MaxPool", "Relu", "Resize", ROI_ALIGN), 1),
    **dict.fromkeys(QUANTISERS, 2),
}


def to_fp16(model: onnx.ModelProto, layers: Collection[str]) -> onnx.ModelProto:
    """Run the named layers in FP16, and the plain operators that follow them.

    All that comes before the first of them stays FP32, as do the sensitive nodes, inputs and outputs.
    """
    weights = constants(model)
    added: dict[str, NDArray[Any]] = {}
    nodes: list[onnx.NodeProto] = []
    halves: dict[str, str] = {}
    made_in_half: set[str] = set()

    def half_of(name: str) -> str:
        if name and name not in halves:
            halves[name] = f"{name}/fp16"
            if name in weights:
                added[halves[name]] = weights[name].astype(np.float16)
            else:
                nodes.append(make_node("Cast", [name], [halves[name]], f"{name}/to_fp16", to=HALF))
        return halves.get(name, name)

    for node in model.graph.node:
        data = node.input[: DATA_INPUTS.get(node.op_type, 0)]
        follows = made_in_half.intersection(data) and not is_sensitive(node)
        if not (follows or label(node) in layers or node.op_type in QUANTISERS):
            nodes.append(node)
            continue
        converted = onnx.NodeProto()
        converted.CopyFrom(node)
        converted.input[: len(data)] = [half_of(name) for name in data]
        output = node.output[0]
        if node.op_type == "QuantizeLinear":
            halves[output] = output
            nodes.append(converted)
        else:
            converted.output[0] = halves[output] = f"{output}/fp16"
            made_in_half.add(output)
            # `rebuilt` drops this cast wherever nothing reads the FP32 tensor.
            nodes += [converted, make_node("Cast", [halves[output]], [output], f"{output}/to_fp32", to=FLOAT)]
    return rebuilt(model, nodes, added)


def rounded_like_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph for the CPU: FP32 arithmetic, with every FP16 tensor rounded as a GPU stores it.

    Left alone, ONNX Runtime carries FP32 from one FP16 node to the next and hides that loss.
    """
    halves = {name for name, tensor in tensor_types(model).items() if tensor.elem_type == HALF}
    weights = constants(model)
    added = {f"{name}/wide": weights[name].astype(np.float32) for name in halves.intersection(weights)}
    nodes = []
    for node in model.graph.node:
        wide = onnx.NodeProto()
        wide.CopyFrom(node)
        wide.input[:] = [f"{name}/wide" if name in halves else name for name in node.input]
        nodes.append(wide)
        if (output := node.output[0]) in halves:
            if node.op_type != "Cast":
                wide.output[0] = f"{output}/exact"
                nodes.append(make_node("Cast", wide.output, [output], to=HALF))
            nodes.append(make_node("Cast", [output], [f"{output}/wide"], to=FLOAT))
    return rebuilt(model, nodes, added)

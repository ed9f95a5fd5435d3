"""What a graph must obey to give right answers on TensorRT 10.3 to 11.x.

TensorRT-RTX builds most of these mistakes without a word, so a successful build proves little.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto

from .edit import QUANTISERS, constants, is_sensitive, label, static_shape, tensor_types
from .int8 import is_residual_sum
from .roi_align import OPSET

Types = dict[str, onnx.TypeProto.Tensor]


def broken_rules(model: onnx.ModelProto, precision: str) -> list[str]:
    """One line for each fault of a graph in standard operators."""
    types = tensor_types(model)
    return [*_whole_graph(model, types, precision), *_operators(model, types), *_quantisation(model, types)]


def _whole_graph(model: onnx.ModelProto, types: Types, precision: str) -> Iterator[str]:
    if [opset.version for opset in model.opset_import if not opset.domain] != [OPSET]:
        yield f"the opset must be {OPSET}: FP16 Q/DQ needs it, and GridSample is wrong at 20"
    for value in (*model.graph.input, *model.graph.output):
        if static_shape(types[value.name]) is None:
            yield f"{value.name} has no static shape"
        if types[value.name].elem_type not in (TensorProto.FLOAT, TensorProto.UINT8):
            yield f"{value.name} is neither float32 nor uint8"
    quantised = any(node.op_type in QUANTISERS for node in model.graph.node)
    half = any(tensor.elem_type == TensorProto.FLOAT16 for tensor in types.values())
    if (found := "int8" if quantised else "fp16" if half else "fp32") != precision:
        yield f"the graph is {found}, not {precision}"


def _operators(model: onnx.ModelProto, types: Types) -> Iterator[str]:
    for node in model.graph.node:
        kinds = [types[name].elem_type for name in node.input if name in types]
        if node.op_type == "AffineGrid":
            yield f"{label(node)}: TensorRT has no AffineGrid"
        if node.op_type == "ArgMax" and len(types[node.input[0]].shape.dim) < 2:
            yield f"{label(node)}: ArgMax needs two dimensions or more"
        if TensorProto.UINT8 in kinds and node.op_type != "Cast":
            yield f"{label(node)}: uint8 may only be cast"
        if node.op_type in ("GridSample", "Sin", "Cos") and TensorProto.FLOAT16 in kinds:
            yield f"{label(node)}: box coordinates and the sampling grid must stay FP32"


def _quantisation(model: onnx.ModelProto, types: Types) -> Iterator[str]:
    stored = constants(model)
    dequantised = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    activations = {name for node in model.graph.node for name in node.output}
    branches = set()
    for node in model.graph.node:
        inputs = [name in dequantised for name in node.input]
        if node.op_type in QUANTISERS:
            scale, zero = (stored.get(name) for name in [*node.input, ""][1:3])
            axis = next((field.i for field in node.attribute if field.name == "axis"), 1)
            shape = static_shape(types.get(node.input[0])) or []
            if zero is None or zero.dtype != np.int8 or zero.any():
                yield f"{label(node)}: the zero point must be an int8 0"
            elif scale is None or not (np.isfinite(scale) & (scale > 0)).all():
                yield f"{label(node)}: scales must be positive constants"
            elif scale.size > 1 and (axis, shape[:1]) != (0, [scale.size]):
                yield f"{label(node)}: only weights have several scales, one for each output channel (axis 0)"
        elif any(inputs) and (is_sensitive(node) or node.op_type not in ("Conv", "Add")):
            yield f"{label(node)} must stay out of INT8"
        elif any(inputs) and node.op_type == "Conv":
            branches.add(node.output[0])
            if inputs[:2] != [True, True] or any(inputs[2:]):
                yield f"{label(node)}: quantise its input and its weights, and not its bias"
        elif not any(inputs) and is_residual_sum(node, branches, activations):
            yield f"{label(node)}: its shortcut must be quantised too"

"""Reading and editing ONNX graphs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from ..cpu.runner import CpuEngine
from ..errors import PalmEdgeError

QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
SENSITIVE = ("head", "selection", "attention")


def read_graph(path: Path) -> onnx.ModelProto:
    data = path.read_bytes()
    try:
        onnx.checker.check_model(data)
    except (ValueError, onnx.checker.ValidationError) as error:
        raise PalmEdgeError(f"{path} is damaged; export the model again or reinstall palm-edge") from error
    return onnx.load_model_from_string(data)


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    result = onnx.ModelProto()
    result.CopyFrom(model)
    return result


def replace_all(field: Any, items: Iterable[Any]) -> None:
    """Protobuf's repeated fields cannot be assigned to."""
    kept = [type(item).FromString(item.SerializeToString()) for item in items]
    del field[:]
    field.extend(kept)


def label(node: onnx.NodeProto) -> str:
    return str(node.name or node.output[0])


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {field.name: onnx.helper.get_attribute_value(field) for field in node.attribute}


def is_sensitive(node: onnx.NodeProto) -> bool:
    """Whether the node decides something (a box, a peak, a channel) and so stays in FP32."""
    return any(word in node.name for word in SENSITIVE)


def constants(model: onnx.ModelProto) -> dict[str, NDArray[Any]]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def body_layers(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The learned convolutions that may lose precision. One with a single output channel is a filter."""
    channels = {tensor.name: tensor.dims[0] for tensor in model.graph.initializer if tensor.dims}
    return [
        node
        for node in model.graph.node
        if node.op_type in ("Conv", "ConvTranspose")
        and channels.get(node.input[1], 0) > 1
        and not is_sensitive(node)
    ]


def tensor_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto.Tensor]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    stored = [onnx.helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer]
    values = (*graph.input, *graph.output, *graph.value_info, *stored)
    return {value.name: value.type.tensor_type for value in values}


def static_shape(tensor: onnx.TypeProto.Tensor | None) -> list[int] | None:
    if tensor and tensor.HasField("shape") and all(side.HasField("dim_value") for side in tensor.shape.dim):
        return [side.dim_value for side in tensor.shape.dim]
    return None


def rebuilt(
    model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto], added: dict[str, NDArray[Any]]
) -> onnx.ModelProto:
    """`model` with these nodes and further constants, less whatever its outputs do not need."""
    needed = {output.name for output in model.graph.output}
    kept = []
    for node in reversed(list(nodes)):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    result = copy_of(model)
    replace_all(result.graph.node, reversed(kept))
    stored = [*model.graph.initializer, *(numpy_helper.from_array(v, name) for name, v in added.items())]
    replace_all(result.graph.initializer, [tensor for tensor in stored if tensor.name in needed])
    del result.graph.value_info[:]
    return result


def with_outputs(model: onnx.ModelProto, names: Iterable[str]) -> onnx.ModelProto:
    """The part of `model` that computes these tensors."""
    result = copy_of(model)
    replace_all(result.graph.output, [onnx.ValueInfoProto(name=name) for name in names])
    return rebuilt(result, model.graph.node, {})


def fold_constants(model: onnx.ModelProto) -> onnx.ModelProto:
    """Compute now all that depends on no input. Q/DQ nodes stay: TensorRT reads the scales from them."""
    while True:
        types = tensor_types(model)
        known = {"", *(tensor.name for tensor in model.graph.initializer)}
        values: dict[str, NDArray[Any]] = {}
        fixed, rest = [], []
        for node in model.graph.node:
            whole_shape = node.op_type == "Shape" and not node.attribute
            if whole_shape and (shape := static_shape(types.get(node.input[0]))):
                values[node.output[0]] = np.array(shape, np.int64)
                known.update(node.output)
            elif known.issuperset(node.input) and node.op_type not in QUANTISERS:
                fixed.append(node)
                known.update(node.output)
            else:
                rest.append(node)
        if not fixed and not values:
            return model
        if fixed:
            part = copy_of(model)
            del part.graph.input[:]
            outputs = [onnx.ValueInfoProto(name=name) for node in fixed for name in node.output]
            replace_all(part.graph.output, outputs)
            values |= CpuEngine(rebuilt(part, fixed, values).SerializeToString()).run({})
        model = rebuilt(model, rest, values)

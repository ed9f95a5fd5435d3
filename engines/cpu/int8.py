"""A graph rewritten for speed on a CPU: ONNX Runtime's integer kernels, and ROIs that OpenCV cuts."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.helper import make_node

from ..graph.edit import attributes, constants, label, rebuilt, replace_all, static_shape, tensor_types
from ..graph.int8 import SMALLEST_SCALE, candidates
from ..graph.roi_align import is_roi_align, standard_form
from .roi_align import CUTS_KEY, ImageCut

RUNTIME_DOMAIN = "com.microsoft"
# Seven bits, because AVX2 adds pairs of products in 16, and eight would saturate there.
WEIGHT_LEVELS = 63
# Below these, converting costs more than integer arithmetic saves.
FEWEST_CHANNELS, FEWEST_PRODUCTS_PER_VALUE, FEWEST_MATRIX_WEIGHTS = 8, 80, 200_000


def for_cpu(model: onnx.ModelProto, layers: Collection[str], peaks: Mapping[str, float]) -> onnx.ModelProto:
    result = IntegerGraph(standard_form(without_image_cuts(model)), layers, peaks).finish()
    result.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
    return result


def without_image_cuts(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each ROIAlign on a grey input becomes an input itself, and a note says how to make it."""
    types, inputs = tensor_types(model), {value.name for value in model.graph.input}
    casts = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "Cast"}
    weights, products = (
        constants(model),
        {n.output[0]: n.input for n in model.graph.node if n.op_type == "Mul"},
    )
    cuts: dict[str, ImageCut] = {}
    for node in filter(is_roi_align, model.graph.node):
        image, box, factors = casts.get(node.input[0], node.input[0]), node.input[1], np.ones(4)
        if box in products and products[box][1] in weights:
            box, factors = products[box][0], factors * weights[products[box][1]].ravel()
        shape = static_shape(types.get(image))
        if inputs.issuperset((image, box)) and shape and shape[:2] == [1, 1]:
            settings = attributes(node)
            factors[:3] *= settings["spatial_scale"]
            cuts[node.output[0]] = ImageCut(
                image, box, factors.tolist(), settings["output_size"], settings["samples"]
            )
    result = rebuilt(model, [node for node in model.graph.node if node.output[0] not in cuts], {})
    made = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, 1, cut.side, cut.side))
        for name, cut in cuts.items()
    ]
    used = {name for node in result.graph.node for name in node.input}
    replace_all(result.graph.input, [value for value in (*result.graph.input, *made) if value.name in used])
    result.metadata_props.add(key=CUTS_KEY, value=json.dumps(cuts))
    return result


def results_to_measure(model: onnx.ModelProto) -> list[str]:
    """What an integer layer may write. Unlike TensorRT's, these kernels cannot write floats."""
    rectified, layers = _rectified(model), set(candidates(model))
    branches = {node.output[0] for node in model.graph.node if label(node) in layers}
    sums = [n.output[0] for n in model.graph.node if n.op_type == "Add" and branches.intersection(n.input)]
    return [rectified.get(name, name) for name in (*sorted(branches), *sums)]


def _rectified(model: onnx.ModelProto) -> dict[str, str]:
    """For each tensor that only a ReLU reads, that ReLU's result."""
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            readers[name].append(node)
    return {name: own[0].output[0] for name, own in readers.items() if [n.op_type for n in own] == ["Relu"]}


def weight_levels(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """With a scale for each index of the first axis."""
    scales = np.maximum(np.abs(weights).reshape(len(weights), -1).max(1) / WEIGHT_LEVELS, 1e-8)
    return np.rint(weights.T / scales).T.astype(np.int8), scales.astype(np.float32)


class IntegerGraph:
    """Walks a graph once. An activation stays in 8 bits for as long as the next layer can take it so."""

    def __init__(self, model: onnx.ModelProto, layers: Collection[str], peaks: Mapping[str, float]) -> None:
        self._model, self._layers, self._peaks = model, layers, peaks
        self._weights, self._rectified = constants(model), _rectified(model)
        self._unsigned = {node.output[0] for node in model.graph.node if node.op_type == "Relu"}
        self._nodes: list[onnx.NodeProto] = []
        self._added: dict[str, NDArray[Any]] = {}
        # By a float tensor's name: those of its levels, scale and zero point.
        self._integers: dict[str, list[str]] = {}

    def finish(self) -> onnx.ModelProto:
        for node in self._model.graph.node:
            if node.output[0] in self._integers:
                continue  # A ReLU, which the layer before it has done by clipping at zero.
            if label(node) in self._layers and self._gains(node):
                self._convolve(node)
            elif node.op_type == "Add" and self._can_add(node):
                operands = [name for operand in node.input for name in self._integers[operand]]
                self._emit("QLinearAdd", node, operands, [], domain=RUNTIME_DOMAIN)
            elif node.op_type in ("Gemm", "MatMul") and self._is_large_product(node):
                self._multiply(node)
            else:
                self._nodes.append(node)
        return rebuilt(self._model, self._nodes, self._added)

    def _gains(self, convolution: onnx.NodeProto) -> bool:
        kernel = self._weights[convolution.input[1]]
        outputs, inputs = kernel.shape[:2]
        is_heavy = inputs >= FEWEST_CHANNELS and kernel.size >= FEWEST_PRODUCTS_PER_VALUE * (inputs + outputs)
        return is_heavy or convolution.input[0] in self._integers

    def _can_add(self, node: onnx.NodeProto) -> bool:
        return set(node.input) <= self._integers.keys() and self._result(node) in self._peaks

    def _is_large_product(self, node: onnx.NodeProto) -> bool:
        plain = {"alpha": 1.0, "beta": 1.0, "transA": 0}
        is_plain = all(attributes(node).get(name, value) == value for name, value in plain.items())
        matrix = self._weights.get(node.input[1], np.empty(0))
        return is_plain and matrix.ndim == 2 and matrix.size >= FEWEST_MATRIX_WEIGHTS

    def _convolve(self, node: onnx.NodeProto) -> None:
        source, kernel, *bias = node.input
        if source not in self._integers:
            levels, *grid = self._name_integers(source)
            self._nodes.append(make_node("QuantizeLinear", [source, *grid], [levels]))
        weights, scales = weight_levels(self._weights[kernel])
        stored = self._store(node, weights=weights, scales=scales, zeros=np.zeros(len(scales), np.int8))
        if bias:
            step = scales.astype(np.float64) * self._added[self._integers[source][1]]
            sums = np.rint(self._weights[bias[0]] / step).clip(-(2**30), 2**30)
            bias = self._store(node, bias=sums.astype(np.int32))
        self._emit("QLinearConv", node, [*self._integers[source], *stored], bias, **attributes(node))

    def _multiply(self, node: onnx.NodeProto) -> None:
        """These wait on memory, so what helps is that the weights shrink to a quarter."""
        source, matrix, *bias = node.input
        by_output = self._weights[matrix] if attributes(node).get("transB") else self._weights[matrix].T
        weights, scales = weight_levels(by_output)
        inputs = [source, *self._store(node, weights=weights.T, scales=scales), "", *bias]
        self._nodes.append(make_node("DynamicQuantizeMatMul", inputs, node.output, domain=RUNTIME_DOMAIN))

    def _emit(
        self, kind: str, node: onnx.NodeProto, before: list[str], after: list[str], **rest: Any
    ) -> None:
        """`rebuilt` drops the way back to floats wherever nothing reads them."""
        levels, *grid = self._name_integers(result := self._result(node))
        self._nodes.append(make_node(kind, [*before, *grid, *after], [levels], label(node), **rest))
        self._nodes.append(make_node("DequantizeLinear", [levels, *grid], [result]))

    def _result(self, node: onnx.NodeProto) -> str:
        return self._rectified.get(node.output[0], node.output[0])

    def _name_integers(self, name: str) -> list[str]:
        zero = 0 if name in self._unsigned else 128
        _, scale, offset = self._integers[name] = [f"{name}/{part}" for part in ("uint8", "scale", "zero")]
        self._added[scale] = np.array(max(self._peaks[name] / (255 - zero), SMALLEST_SCALE), np.float32)
        self._added[offset] = np.array(zero, np.uint8)
        return self._integers[name]

    def _store(self, node: onnx.NodeProto, **values: NDArray[Any]) -> list[str]:
        named = {f"{node.output[0]}/{name}": value for name, value in values.items()}
        self._added |= named
        return list(named)

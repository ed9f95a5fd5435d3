"""The FP16 and INT8 passes, TensorRT's graph rules, the ranges file and the parity gate."""

import json

import numpy as np
import onnx
import pytest
from gpu_support.toy import toy_inputs, toy_model, with_ranges, write_toy

from palm_edge.engines.cpu.runner import CpuEngine
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.graph.edit import constants, label, tensor_types, with_outputs
from palm_edge.engines.graph.fp16 import FLOAT, HALF
from palm_edge.engines.graph.ranges import ranges_path
from palm_edge.engines.graph.rules import broken_rules
from palm_edge.engines.graph.variants import at_precision, on_cpu
from palm_edge.engines.load import EMULATED, load_engine
from palm_edge.engines.parity import check_parity, deviations, probes_path


def node_named(model, name):
    return next(node for node in model.graph.node if label(node) == name)


def test_fp16_covers_the_body_and_nothing_else(toy):
    model = at_precision(toy, "fp16")
    types = tensor_types(model)
    halves = {node.op_type for node in model.graph.node if types[node.output[0]].elem_type == HALF}
    assert halves == {"Cast", "Conv", "Relu", "Add"}
    assert types[node_named(model, "code_head/Conv").input[1]].elem_type == FLOAT
    assert sum(node.op_type == "Cast" and node.name.endswith(("16", "32")) for node in model.graph.node) == 2


def test_feature_maps_reach_the_plugin_in_fp16_and_boxes_in_fp32(tmp_path):
    model = at_precision(write_toy(tmp_path, "maps"), "fp16", plugin=True)
    (node,) = (node for node in model.graph.node if node.domain)
    assert [tensor_types(model)[name].elem_type for name in node.input] == [HALF, FLOAT]
    assert not model.functions


def test_the_cpu_rounds_each_fp16_tensor(toy):
    model = with_outputs(at_precision(toy, "fp16"), ["maps"])
    (values,) = on_cpu(model, "fp16").run(toy_inputs(1)[0]).values()
    (exact,) = (
        CpuEngine(with_outputs(toy_model(), ["maps"]).SerializeToString()).run(toy_inputs(1)[0]).values()
    )
    assert np.array_equal(values, np.float16(values))
    assert 0 < np.abs(values - exact).max() < 0.01
    assert (values != np.float16(exact)).mean() > 0.05, "only the last tensor was rounded"


@pytest.mark.parametrize("cut", ["image", "maps"])
def test_each_precision_loses_more_and_passes_the_gate(tmp_path, cut):
    graph = with_ranges(write_toy(tmp_path, cut))
    engines = [
        load_engine(graph, precision=precision, backend=EMULATED) for precision in ("fp32", "fp16", "int8")
    ]
    none, little, some = (check_parity(engine, graph)["descriptor"] for engine in engines)
    assert none < 1e-10 < little < some / 10 < 1e-4


def test_int8_takes_only_the_chosen_layers(toy):
    model = at_precision(with_ranges(toy, ["branch"]), "int8")
    sources = [node.input[0] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    assert sources == ["skip/fp16", "w2/fp16"]
    assert node_named(model, "sum").input[1] == node_named(model, "branch").input[0]


def set_constant(model, name, change):
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == name)
    tensor.CopyFrom(onnx.numpy_helper.from_array(change(constants(model)[name]), name))


def rewire(model, name, slot, source):
    node_named(model, name).input[slot] = source


def add_node(model, operator, inputs, **attributes):
    model.graph.node.append(onnx.helper.make_node(operator, inputs, ["extra"], **attributes))


MISTAKES = {
    "opset must be 19": lambda model: setattr(model.opset_import[0], "version", 20),
    "no static shape": lambda model: setattr(
        model.graph.input[1].type.tensor_type.shape.dim[0], "dim_param", "n"
    ),
    "no AffineGrid": lambda model: add_node(model, "AffineGrid", ["box", "box"]),
    "two dimensions": lambda model: add_node(model, "ArgMax", ["floor"]),
    "uint8 may only be cast": lambda model: add_node(model, "Transpose", ["window"]),
    "grid must stay FP32": lambda model: add_node(model, "GridSample", ["grey", "skip/fp16"]),
    "must be an int8 0": lambda model: set_constant(model, "skip/zero", np.uint8),
    "zero point": lambda model: set_constant(model, "skip/zero", lambda zero: zero + np.int8(1)),
    "positive constants": lambda model: set_constant(model, "skip/scale/fp16", np.zeros_like),
    "axis 0": lambda model: setattr(node_named(model, "w2/int8").attribute[0], "i", 1),
    "shortcut must be quantised": lambda model: rewire(model, "sum", 1, "skip/fp16"),
    "its input and its weights": lambda model: rewire(model, "branch", 1, "w2/fp16"),
    "stay out of INT8": lambda model: setattr(node_named(model, "branch"), "op_type", "ConvTranspose"),
    "head must stay out": lambda model: setattr(node_named(model, "branch"), "name", "head"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_each_rule_catches_its_mistake(toy, words):
    model = at_precision(with_ranges(toy), "int8")
    MISTAKES[words](model)
    assert any(words in fault for fault in broken_rules(model, "int8"))


def test_a_graph_that_stayed_fp32_does_not_pass_for_fp16(toy):
    model = toy_model()
    for name in ("stem", "branch"):
        node_named(model, name).name += "_head"
    onnx.save(model, toy)
    with pytest.raises(PalmEdgeError, match="the graph is fp32, not fp16"):
        at_precision(toy, "fp16")


def test_ranges_of_another_graph_are_refused_and_fp32_is_untouched(toy):
    with pytest.raises(PalmEdgeError, match="no INT8 ranges"):
        load_engine(toy, precision="int8", backend="cpu")
    with_ranges(toy)
    onnx.save(toy_model(seed=1), toy)
    probes_path(toy).unlink()
    with pytest.raises(PalmEdgeError, match="belong to another graph"):
        load_engine(toy, precision="int8", backend="cpu")
    assert load_engine(toy, backend="cpu").run(toy_inputs(1)[0])["descriptor"].shape == (1, 32)


@pytest.mark.parametrize(
    "change",
    [
        {"peaks": {"skip": float("nan")}},
        {"peaks": {}},
        {"peaks": 3},
        {"layers": ["x"]},
        {"layers": 1},
        {"x": 1},
    ],
)
def test_damaged_ranges_are_refused(toy, change):
    path = ranges_path(with_ranges(toy))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(PalmEdgeError, match="calibrate int8"):
        at_precision(toy, "int8")


def test_bad_ranges_fail_the_gate(toy):
    with pytest.raises(PalmEdgeError, match="int8 embedder fails the parity gate"):
        load_engine(with_ranges(toy, stretch=300), precision="int8", backend=EMULATED)


@pytest.mark.parametrize("keep", [0, 30, -30])
def test_no_engine_passes_without_whole_probes(toy, keep):
    probes_path(toy).write_bytes(probes_path(toy).read_bytes()[:keep])
    with pytest.raises(PalmEdgeError, match="missing or damaged"):
        load_engine(toy, precision="fp16", backend="cpu")


class Spoiled(CpuEngine):
    def __init__(self, graph, spoil):
        super().__init__(graph, "int8")
        self.spoil = spoil

    def run(self, inputs):
        outputs = super().run(inputs)
        return outputs | {"descriptor": self.spoil(outputs["descriptor"])}


@pytest.mark.parametrize(
    "spoil", [np.zeros_like, lambda d: d * np.nan, lambda d: d * 2, lambda d: d[:, :5], lambda d: d[:, ::-1]]
)
def test_the_gate_refuses_wrong_descriptors(toy, spoil):
    with pytest.raises(PalmEdgeError, match="descriptor is off"):
        check_parity(Spoiled(toy, spoil), toy)


def test_the_gate_refuses_an_engine_that_draws_palms_together(toy):
    first = CpuEngine(toy).run(toy_inputs(1)[0])["descriptor"]
    with pytest.raises(PalmEdgeError, match="separation is off"):
        check_parity(Spoiled(toy, lambda descriptor: descriptor + 0.2 * first), toy)


def test_boxes_are_compared_in_their_own_size_and_round_the_circle():
    def detection(x, degrees, score=0.9):
        turn = np.radians(degrees)
        return {"box": np.float32([[x, 50, 40, np.sin(turn), np.cos(turn)]]), "score": np.float32([[score]])}

    assert deviations(detection(80, 0), detection(84, 0))["box"] == pytest.approx(0.1)
    assert deviations(detection(80, 179), detection(80, -179))["box"] == pytest.approx(
        np.radians(2), rel=1e-3
    )
    assert deviations(detection(80, 0, 0.1), detection(10, 90, 0.8)) == {
        "box": 0,
        "score": pytest.approx(0.7),
    }


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("keep", [0, 2000])
def test_a_damaged_graph_gets_one_line(toy, precision, keep):
    toy.write_bytes(toy.read_bytes()[:keep])
    with pytest.raises(PalmEdgeError, match=r"^[^\n]*export the model again[^\n]*$"):
        load_engine(toy, precision=precision, backend="cpu")

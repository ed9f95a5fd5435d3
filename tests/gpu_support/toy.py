"""A small graph built like the real ones: ROIAlign, normalisation, a residual body, ROIAlign again, heads."""

import numpy as np
import onnx
import onnx.parser

from palm_edge.calib.int8.ranges import measure_peaks
from palm_edge.engines.graph.edit import read_graph
from palm_edge.engines.graph.ranges import Ranges
from palm_edge.engines.graph.roi_align import attach_standard_form
from palm_edge.engines.parity import save_probes

HEADER = '<ir_version: 9, opset_import: ["" : 19, "palm_edge" : 1]>'
EMBEDDER = """
embedder (uint8[1,1,40,48] window, float[1,4] box) => (float[1,32] descriptor, float[1,8,8,8] print_code) {{
    grey = Cast <to = 1> (window)
    {cut_image}
    mean = AveragePool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (roi)
    detail = Sub (roi, mean)
    power = Mul (detail, detail)
    spread = GlobalAveragePool (power)
    floored = Add (spread, floor)
    deviation = Sqrt (floored)
    lines = Div (detail, deviation)
    stem = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (lines, w1, b1)
    skip = Relu (stem)
    branch = Conv <pads = [1, 1, 1, 1]> (skip, w2)
    sum = Add (branch, skip)
    maps = Relu (sum)
    {cut_maps}
    print_code = Conv (features, w3)
    flat = Flatten (features)
    raw = MatMul (flat, w4)
    length = ReduceL2 (raw)
    guarded = Add (length, tiny)
    descriptor = Div (raw, guarded)
}}
"""
CUT = "{} = palm_edge.RotatedRoiAlign <output_size = {}, samples = {}, spatial_scale = {}> ({}, box)"
# By output. The parser of the oldest onnx that we support has no syntax for names.
NAMES = {
    "stem": "stem",
    "branch": "branch",
    "sum": "sum",
    "print_code": "code_head/Conv",
    "raw": "head/MatMul",
}
SHAPES = {"w1": (8, 1, 3, 3), "b1": (8,), "w2": (8, 8, 3, 3), "w3": (8, 8, 1, 1), "w4": (512, 32)}


def toy_model(cut="image", seed=0):
    """`cut` is where the ROIAlign sits: on the FP32 image, or on feature maps that FP16 reaches."""
    on_image = cut == "image"
    text = EMBEDDER.format(
        cut_image=CUT.format("roi", 16, 2, 1.0, "grey") if on_image else "roi = Identity (grey)",
        cut_maps="features = Identity (maps)" if on_image else CUT.format("features", 8, 2, 0.5, "maps"),
    )
    model = onnx.parser.parse_model(HEADER + text)
    for node in model.graph.node:
        node.name = NAMES.get(node.output[0], "")
    rng = np.random.default_rng(seed)
    weights = {name: rng.normal(0, 0.2, shape) for name, shape in SHAPES.items()} | {
        "floor": [4],
        "tiny": [1e-6],
    }
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    return attach_standard_form(model)


def toy_inputs(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {
            "window": rng.integers(0, 256, (1, 1, 40, 48), np.uint8),
            "box": np.float32([[24, 20, rng.uniform(20, 28), rng.uniform(-180, 180)]]),
        }
        for _ in range(count)
    ]


def write_toy(folder, cut="image", seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    graph = folder / "embedder.onnx"
    onnx.save(toy_model(cut, seed), graph)
    save_probes(graph, toy_inputs(4))
    return graph


def with_ranges(graph, layers=("stem", "branch"), stretch=1):
    peaks = measure_peaks(read_graph(graph), toy_inputs(16, seed=1))
    Ranges(list(layers), {name: peak * stretch for name, peak in peaks.items()}, {}, 16).save(graph)
    return graph

"""The bundled models at each precision. After a retraining, these fail until `calibrate int8` is run."""

import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu_support.machine import run_body

from palm_edge.engines.cache import StoredEngine
from palm_edge.engines.engine import PRECISIONS
from palm_edge.engines.graph.edit import read_graph
from palm_edge.engines.graph.ranges import Ranges
from palm_edge.engines.graph.rules import broken_rules
from palm_edge.engines.parity import load_probes
from palm_edge.engines.tensorrt import builder
from palm_edge.engines.tensorrt.spec import EngineSpec
from palm_edge.runtime import Recognizer
from palm_edge.runtime.model.files import BUNDLED, ModelFiles
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

MODELS = sorted(path.parent.name for path in BUNDLED.glob("*/model.json"))


@pytest.mark.parametrize("model", ["bpfnet", "bpfnet-0.1"])  # Each lpcanet's graphs are among these.
def test_tensorrt_rtx_builds_every_precision(model, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    program = Path(sys.executable).with_name("export-engine")
    weight = []
    for precision in PRECISIONS:
        options = ["--model", model, "--precision", precision, "--target", "sm86", "--out", tmp_path]
        done = subprocess.run([program, *options], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "unchecked until it first loads" in done.stdout
        weight.append(0)
        for graph in ModelFiles.find(tmp_path).graphs.values():
            assert broken_rules(read_graph(graph.with_suffix(f".{precision}.onnx")), precision) == []
            stored = StoredEngine.load(graph.with_suffix(f".{precision}.engine"))
            assert (stored.built_for, stored.checked_on) == (["sm86"], None)
            weight[-1] += len(stored.plan)
    assert weight[0] > weight[1], "FP16 did not reach the engines"


def count_int8_convolutions(graph, precision, folder):
    """An engine loads only on a GPU, so this reads the compiler's log of each convolution that it scales."""
    logging.basicConfig(level=logging.DEBUG, filename=(log := folder / f"{precision}.log"))
    builder._build(EngineSpec(graph, precision, "tensorrt-rtx"), None, ["sm86"], folder / "timings")
    expected = len(Ranges.load(graph).layers) if precision == "int8" else 0
    assert log.read_text().count("Converting conv weight scales") == expected


def test_tensorrt_rtx_compiles_exactly_the_chosen_convolutions_in_int8(tmp_path):
    pytest.importorskip("tensorrt_rtx")
    graph = min(ModelFiles.find("bpfnet").graphs.values(), key=lambda path: path.stat().st_size)
    assert Ranges.load(graph).layers
    for precision in ("int8", "fp16"):
        run_body(count_int8_convolutions, graph, precision, tmp_path)


@pytest.mark.parametrize("model", MODELS)
def test_a_palm_enrolled_at_one_precision_matches_at_every_other(model):
    rig, rng = SimulatedRig(), np.random.default_rng(1)
    shots = [rig.shoot(SimulatedHand(person), rig.pose(rng), seed) for seed, person in enumerate((1, 1, 2))]
    templates = []
    for precision in PRECISIONS:
        with Recognizer(model, precision, "cpu") as recognizer:
            assert recognizer.precision == precision
            templates.append([recognizer.embed(shot.rgb, shot.ir) for shot in shots])
    for enrolled, _, _ in templates:
        for _, same, other in templates:
            threshold = recognizer.threshold(enrolled, same)
            assert recognizer.compare(enrolled, same) >= threshold > recognizer.compare(enrolled, other)


@pytest.mark.parametrize("model", MODELS)
def test_probes_show_each_embedder_both_kinds_of_template(model):
    graphs = ModelFiles.find(model).graphs
    for name in graphs.keys() & {"embedder", "small"}:
        assert {probe["has_veins"].item() for probe in load_probes(graphs[name])} == {0, 1}

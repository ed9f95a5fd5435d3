"""The CPU's own INT8 engine: what it runs, its cache, and when it steps down."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from gpu_support.toy import toy_inputs, with_ranges, write_toy
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.engines.cache import cache_folder
from palm_edge.engines.cpu.roi_align import ImageCut
from palm_edge.engines.cpu.runner import CpuEngine
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.graph.edit import constants, read_graph, with_outputs
from palm_edge.engines.graph.ranges import Ranges
from palm_edge.engines.graph.variants import int8_for_cpu
from palm_edge.engines.load import load_engine
from palm_edge.engines.parity import check_parity, load_probes, probes_path
from palm_edge.runtime.model.files import ModelFiles

GRAPHS = ModelFiles.find("bpfnet").graphs


@pytest.fixture
def aligner(tmp_path, monkeypatch):
    """A copy to spoil, with an empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for path in GRAPHS["aligner"].parent.glob("aligner.*"):
        shutil.copy(path, tmp_path)
    return tmp_path / "aligner.onnx"


@pytest.mark.parametrize("name", GRAPHS)
def test_bundled_graphs_run_in_integers_by_default(name):
    model = int8_for_cpu(GRAPHS[name])
    operators = Counter(node.op_type for node in model.graph.node)
    assert operators["QLinearConv"] >= (7 if name == "detector" else 10) and not operators["GridSample"]
    engine = load_engine(GRAPHS[name], backend="cpu")
    assert engine.precision == "int8"
    assert max(check_parity(engine, GRAPHS[name]).values()) > 0


def test_no_pair_of_products_can_overflow_sixteen_bits():
    weights = [
        values for values in constants(int8_for_cpu(GRAPHS["embedder"])).values() if values.dtype == np.int8
    ]
    assert 30_000 < 2 * 255 * max(np.abs(values.astype(int)).max() for values in weights) < 2**15


def test_a_cut_of_feature_maps_stays_in_the_graph(tmp_path):
    graph = with_ranges(write_toy(tmp_path, "maps"))
    assert any(node.op_type == "GridSample" for node in int8_for_cpu(graph).graph.node)
    assert load_engine(graph, precision="int8", backend="cpu").run(toy_inputs(1)[0])["descriptor"].any()


@pytest.fixture(scope="module")
def standard_cut(tmp_path_factory):
    graph = write_toy(tmp_path_factory.mktemp("toy"))
    return CpuEngine(with_outputs(read_graph(graph), ["roi"]).SerializeToString())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-30, 80), st.floats(-30, 70), st.floats(0.5, 90), st.floats(-180, 180))
def test_opencv_cuts_as_the_standard_form_does(standard_cut, x, y, size, angle):
    inputs = toy_inputs(1)[0] | {"box": np.float32([[x, y, size, angle]])}
    found = ImageCut("window", "box", [1, 1, 1, 1], side=16, samples=2).make(inputs)
    # OpenCV 4 rounds each sample's place to 1/32 of a pixel, and this picture is pure noise.
    assert found == pytest.approx(standard_cut.run(inputs)["roi"], abs=255 / 32)


def test_a_later_start_builds_nothing(aligner):
    load_engine(aligner, backend="cpu")
    probes_path(aligner).unlink()
    program = (
        "import sys, pathlib; from palm_edge.engines.load import load_engine;"
        "print(load_engine(pathlib.Path(sys.argv[1]), backend='cpu').precision, 'onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, aligner], text=True) == "int8 False\n"


@pytest.mark.parametrize("keep", [0, 1000])
def test_a_truncated_engine_is_made_again(aligner, keep):
    probe = load_probes(aligner)[0]
    expected = load_engine(aligner, backend="cpu").run(probe)["points"]
    (cached,) = cache_folder().glob("*.onnx")
    whole = cached.read_bytes()
    cached.write_bytes(whole[:keep])
    assert np.array_equal(load_engine(aligner, backend="cpu").run(probe)["points"], expected)
    assert cached.read_bytes() == whole


def test_it_runs_with_no_cache_to_write_to(aligner, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert load_engine(aligner, backend="cpu").precision == "int8"


def test_ranges_that_fail_the_gate_are_refused_or_step_down_aloud(aligner, caplog):
    load_engine(aligner, backend="cpu")
    ranges = Ranges.load(aligner)
    replace(ranges, peaks={name: 300 * peak for name, peak in ranges.peaks.items()}).save(aligner)
    with pytest.raises(PalmEdgeError, match="fails the parity gate"):
        load_engine(aligner, precision="int8", backend="cpu")
    assert load_engine(aligner, backend="cpu").precision == "fp32"
    assert "Using fp32 for the aligner" in caplog.text
    (record,) = cache_folder().glob("*.json")
    assert json.loads(record.read_text())["parity"]["points"] < 0.08

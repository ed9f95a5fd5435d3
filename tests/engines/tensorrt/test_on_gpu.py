"""The real thing, wherever there is a GPU: `pytest -m gpu`."""

import os
from dataclasses import astuple
from importlib.util import find_spec

import numpy as np
import pytest
from gpu_support.machine import run_body
from gpu_support.toy import write_toy

from palm_edge.calib.bench import measure_on_gpu
from palm_edge.cli.commands.bench import time_roi_align
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.load import usable_gpu
from palm_edge.engines.profiling.survey import survey
from palm_edge.runtime import Recognizer
from palm_edge.runtime.model.files import BUNDLED, ModelFiles
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

pytestmark = pytest.mark.gpu


@pytest.fixture
def found():
    try:
        return usable_gpu() or pytest.skip("there is no NVIDIA GPU")
    except PalmEdgeError as error:
        pytest.skip(str(error))


def test_every_bundled_engine_passes_the_gate_and_replays(found):
    graphs = [graph for folder in BUNDLED.iterdir() for graph in ModelFiles.find(folder).graphs.values()]
    findings = list(survey(graphs, found[1], found[0]))
    assert [finding for finding in findings if finding.error] == []
    assert all(finding.trial.cuda_graph for finding in findings) or not find_spec("cuda")
    assert all(min(astuple(finding.trial.events)) > 0 for finding in findings)


@pytest.mark.parametrize("sampler", ["plugin", "grid_sample"])
def test_roi_align_is_timed_alone(found, sampler):
    if not find_spec("cuda"):
        pytest.skip("cuda-bindings is not installed")
    if sampler == "grid_sample" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this PyTorch sees no GPU")
    times = time_roi_align(ModelFiles.find("bpfnet").graphs.values())[sampler]
    assert times.error is None
    assert min(times.microseconds.values()) > 0


def test_roi_align_runs_on_fp16_feature_maps(found, tmp_path):
    findings = survey([write_toy(tmp_path, "maps")], found[1], found[0])
    assert [finding for finding in findings if finding.error and finding.precision != "int8"] == []


def recognise_across_back_ends(backend):
    rig, rng = SimulatedRig(), np.random.default_rng(1)
    shots = [rig.shoot(SimulatedHand(person), rig.pose(rng), seed) for seed, person in enumerate((1, 1, 2))]
    with Recognizer(backend="cpu") as cpu, Recognizer() as gpu:
        assert {(engine.backend, engine.precision) for engine in gpu.engines.values()} == {(backend, "fp16")}
        assert all(min(astuple(times)) > 0 for times in measure_on_gpu(gpu, 10).values())
        enrolled = cpu.embed(shots[0].rgb, shots[0].ir)
        same, other = (gpu.embed(shot.rgb, shot.ir) for shot in shots[1:])
        assert cpu.compare(enrolled, same) >= cpu.threshold(enrolled, same) > cpu.compare(enrolled, other)


@pytest.mark.parametrize(("layer", "package"), [("cuda-bindings", "cuda"), ("pycuda", "pycuda")])
def test_a_palm_enrolled_on_the_cpu_matches_on_the_gpu(found, layer, package):
    if not find_spec(package):
        pytest.skip(f"{layer} is not installed")
    run_body(recognise_across_back_ends, found[1], env=os.environ | {"PALM_EDGE_CUDA": layer})

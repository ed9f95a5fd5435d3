"""Fitting INT8 ranges, and the check of what a precision costs."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from gpu_support.toy import toy_inputs, toy_model, write_toy
from typer.testing import CliRunner

from palm_edge.calib.accuracy.scoring import score_pairs
from palm_edge.calib.int8 import precision_check, ranges
from palm_edge.calib.int8.calibration import gather_samples
from palm_edge.calib.int8.precision_check import Outcome, rescore
from palm_edge.calib.int8.ranges import MAGNITUDES, best_peak, fit_ranges
from palm_edge.calib.manifest import Sample
from palm_edge.calib.simulated_data import write_simulated_dataset
from palm_edge.cli.commands.calibrate.int8 import app
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.graph.edit import constants
from palm_edge.engines.graph.ranges import Ranges
from palm_edge.runtime.model.files import ModelFiles


def histogram(values):
    return np.bincount(np.float16(np.abs(values)).view(np.uint16), minlength=len(MAGNITUDES))


def test_the_peak_has_the_least_squared_error():
    values = np.random.default_rng(0).laplace(size=200_000)

    def error(peak):
        return np.square(np.clip(np.round(values / peak * 127), -127, 127) * peak / 127 - values).mean()

    peak = best_peak(histogram(values))
    assert peak < np.abs(values).max()
    assert error(peak) < 1.02 * min(map(error, np.linspace(4, 16, 25)))
    assert best_peak(histogram(np.zeros(5))) == 0


def test_a_layer_that_int8_hurts_is_kept_out(tmp_path):
    graph, model = write_toy(tmp_path), toy_model()
    assert fit_ranges(graph, toy_inputs(16)).layers == ["stem", "branch"]
    # One huge channel that nothing reads leaves the branch's input no levels for the others.
    weights = {name: value.copy() for name, value in constants(model).items()}
    weights["b1"][0], weights["w2"][:, 0], weights["w3"][:, 0], weights["w4"][:64] = 500, 0, 0, 0
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name], tensor.name))
    onnx.save(model, graph)
    ranges = fit_ranges(graph, toy_inputs(16))
    assert ranges.layers == ["stem"]
    assert ranges.drift["branch"] > 1 > ranges.drift["stem"]
    with pytest.raises(PalmEdgeError, match="no layer"):
        fit_ranges(graph, toy_inputs(16), tolerance=1e-6)


@pytest.mark.parametrize("noise", [0.001, 0.2])
def test_rescoring_few_pairs_gives_the_figures_of_rescoring_all(monkeypatch, noise):
    monkeypatch.setattr(precision_check, "FEWEST_RESCORED", 10)
    rng = np.random.default_rng(0)
    samples = [Sample(str(index // 4), "1", "frame", Path()) for index in range(160)]
    exact = rng.normal(size=(40, 16)).repeat(4, 0) + rng.normal(0, 0.6, (160, 16))
    fp32, rough = (
        [tuple(row) for row in rows] for rows in (exact, exact + rng.normal(0, noise, exact.shape))
    )
    fp32[3] = rough[9] = None
    calls = []

    def compare(a, b):
        calls.append(1)
        return float(np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))

    baseline, whole = (score_pairs(samples, templates, compare) for templates in (fp32, rough))
    thresholds = np.full(baseline.matrix.shape, 0.6)
    calls.clear()
    thrifty = rescore(baseline, rough, rough, compare, thresholds)
    found, expected = (precision_check._outcome("", "", scores, thresholds) for scores in (thrifty, whole))
    assert replace(found, impostor=0) == replace(expected, impostor=0)
    assert expected.false_matches > 0
    assert len(calls) < expected.impostor / 4


def test_losses_are_faults():
    fp32 = Outcome("fp32", "fp32", 0.98, 9700, 9, 10_000, 990_000)
    assert replace(fp32, tar=0.976, false_matches=12).faults(fp32) == []
    assert replace(fp32, tar=0.974).faults(fp32) == ["loses TAR"]
    assert replace(fp32, matches=9500).faults(fp32) == ["refuses more palms"]
    assert replace(fp32, false_matches=14).faults(fp32) == ["lets more strangers in"]


def test_folders_must_pair_up(tmp_path):
    for name in ("rgb/1.PNG", "rgb/2.png", "ir/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(PalmEdgeError, match="must pair up"):
        gather_samples([tmp_path / "rgb"], tmp_path / "ir", 100)
    shutil.copy(tmp_path / "ir/1.png", tmp_path / "ir/2.png")
    pairs = [
        (sample.rgb.name, sample.ir.name)
        for sample in gather_samples([tmp_path / "rgb"], tmp_path / "ir", 100)
    ]
    assert pairs == [("1.PNG", "1.png"), ("2.png", "2.png")]


def test_the_command_fits_checks_and_writes_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "DRIFT_SAMPLES", 4)
    monkeypatch.setattr("palm_edge.calib.int8.calibration.FEWEST_INPUTS", 4)
    manifest, out = write_simulated_dataset(tmp_path / "data", 3, 2), tmp_path / "out"
    result = CliRunner().invoke(
        app, [str(manifest), "--check", str(manifest), "--out", str(out)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    assert "3 genuine and 12 impostor pairs" in result.output
    assert "fp32      gpu int8" in result.output and "fp32      cpu int8" in result.output
    assert Ranges.load(ModelFiles.find(out).graphs["embedder"]).samples == 6

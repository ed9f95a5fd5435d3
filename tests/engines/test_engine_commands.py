"""`export-engine` and `palm-edge doctor`."""

import json
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from palm_edge.cli.commands.doctor import app as doctor
from palm_edge.cli.export_engine import app as export_engine
from palm_edge.engines import export
from palm_edge.engines.cache import StoredEngine
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.parity import load_probes
from palm_edge.runtime import Recognizer
from palm_edge.runtime.model.files import BUNDLED, ModelFiles, write_facts
from palm_edge.runtime.model.thresholds import Tail


def invoke(app, *arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def toy_folder(toy):
    write_facts(ModelFiles(toy.parent, "toy", False, {}))
    return toy.parent


@pytest.fixture
def no_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr("palm_edge.engines.cuda.gpu.DRIVER", "no-such-driver.so")
    monkeypatch.setattr("palm_edge.engines.cuda.gpu.has_nvidia_hardware", lambda: False)
    monkeypatch.setattr(export, "installed_backends", list)
    monkeypatch.chdir(tmp_path)


def test_with_no_tensorrt_it_makes_the_cpu_model(no_gpu, tmp_path):
    assert "Made the CPU model for ONNX Runtime, in exports/bpfnet" in invoke(export_engine).output
    out = tmp_path / "exports" / "bpfnet"
    assert not list(out.glob("*.engine"))
    with Recognizer(out) as recognizer:
        assert recognizer.files == replace(ModelFiles.find("bpfnet"), folder=out)


def test_a_folder_with_no_probes_gets_them(no_gpu, tmp_path):
    folder = shutil.copytree(BUNDLED / "bpfnet", tmp_path / "own", ignore=shutil.ignore_patterns("*.npz"))
    invoke(export_engine, "--model", folder, "--precision", "fp16")
    assert {len(load_probes(graph)) for graph in ModelFiles.find(folder).graphs.values()} == {4}


def test_exporting_again_loses_neither_a_model_nor_its_thresholds(no_gpu, toy_folder, tmp_path):
    out = tmp_path / "out"
    assert "no thresholds yet" in invoke(export_engine, "--model", toy_folder, "--out", out).output
    write_facts(replace(ModelFiles.find(out), thresholds={"print": Tail(0.5, 0.1)}))
    invoke(export_engine, "--model", toy_folder, "--out", out)
    with pytest.raises(PalmEdgeError, match="holds another model"):
        invoke(export_engine, "--out", out)
    assert ModelFiles.find(out) == ModelFiles(out, "toy", False, {"print": Tail(0.5, 0.1)})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--precision", "fp8"], "choose from fp32"),
        (["--model", "nothing"], "there is no model"),
        (["--weights", "nothing"], "there is no checkpoint"),
        (["--backend", "tensorrt"], "needs an NVIDIA GPU"),
        (["--backend", "cpu", "--target", "sm86"], "only tensorrt-rtx builds for a --target"),
        (["--target", "sm87"], "as a Jetson must|install the rtx extra"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(no_gpu, tmp_path, options, words):
    with pytest.raises(PalmEdgeError, match=words):
        invoke(export_engine, *options)
    assert not list(tmp_path.iterdir())


def test_on_a_gpu_it_installs_a_checked_engine_and_tries_a_refused_one_again(machine, toy_folder):
    device = machine()
    failed = device.command("export-engine", "--model", toy_folder, STAND_IN_FAULTS="build")
    assert failed.returncode == 2
    assert failed.stderr.splitlines()[-1].startswith(
        "error: TensorRT cannot build the fp16 embedder (no tactic"
    )
    assert not list(toy_folder.glob("*.engine"))
    done = device.command("export-engine", "--model", toy_folder)
    assert "embedder.fp16.engine: fp16 engine with the plugin, passed the parity gate" in done.stdout
    (cached,) = device.cache.glob("*.engine")
    assert StoredEngine.load(cached) == StoredEngine.load(toy_folder / "embedder.fp16.engine")


def test_doctor_finds_a_healthy_cpu_machine(no_gpu):
    result = invoke(doctor)
    assert result.exit_code == 0, result.output
    for words in ("onnxruntime", "no NVIDIA GPU", "OpenCV", "Cameras", "detector", "safe to delete"):
        assert words in result.output


def test_doctor_names_each_problem_with_its_cure(no_gpu, toy_folder, monkeypatch):
    monkeypatch.setattr("palm_edge.engines.cuda.gpu.has_nvidia_hardware", lambda: True)
    (toy_folder / "embedder.probes.npz").unlink()
    result = invoke(doctor, "--model", toy_folder, "--gpu", "--report", "report.json")
    problems = [line for line in result.output.splitlines() if line.startswith("problem")]
    assert result.exit_code == 1
    assert "driver does not load" in problems[0]
    assert "export-engine" in problems[1]


def test_doctor_tries_every_engine_and_writes_one_report(machine, toy_folder, tmp_path):
    report = tmp_path / "report.json"
    done = machine().command("palm-edge", "doctor", "--gpu", "--model", toy_folder, "--report", report)
    assert done.returncode == 1, done.stderr
    engines = json.loads(report.read_text())["engines"]
    kinds = [(precision, plugin) for precision in ("fp32", "fp16", "int8") for plugin in (True, False)]
    assert [(engine["precision"], engine["plugin"]) for engine in engines] == kinds
    assert all(engine["trial"]["cuda_graph"] and engine["trial"]["median_ms"] > 0 for engine in engines[:4])
    assert "24.000 ms with transfers, 22.000 without" in done.stdout
    assert json.loads(report.read_text())["roi_align"]["plugin"]["microseconds"]
    assert all("no INT8 ranges" in engine["error"] for engine in engines[4:])

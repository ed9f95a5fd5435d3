"""The runner's whole life, over the stand-in driver and each release's real bindings."""

import ast
import atexit
import json
import os
import sys
import threading
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pytest
from gpu_support import driver
from gpu_support.machine import VERSIONS, side_folder
from gpu_support.toy import toy_inputs, write_toy

from palm_edge.cli.commands.bench import grid_sample
from palm_edge.engines.cpu.runner import CpuEngine
from palm_edge.engines.cuda.gpu import find_gpu
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.parity import check_parity
from palm_edge.engines.profiling.kernel_timing import (
    LAUNCHES,
    plugin_sampler,
    side_by_side,
    time_cases,
    time_kernels,
)
from palm_edge.engines.profiling.roi_align_cases import find_cases
from palm_edge.engines.profiling.timing import EventTimes, time_with_events
from palm_edge.engines.tensorrt import builder
from palm_edge.engines.tensorrt.libraries import import_tensorrt
from palm_edge.engines.tensorrt.runner import TensorRtEngine
from palm_edge.engines.tensorrt.spec import EngineSpec
from palm_edge.engines.tensorrt.trial import try_engine

LAYERS = ("cuda-bindings", "pycuda")


def plan_for(spec):
    return builder._build(spec, find_gpu(), (), spec.graph.with_name("timings"))


def opener(graph, precision="fp32", backend="tensorrt", plugin=False):
    spec = EngineSpec(graph, precision, backend, plugin)
    plan = plan_for(spec)
    return lambda: TensorRtEngine(plan, spec, find_gpu())


def use_every_call(folder, backend):
    """The stand-in holds each call that it gets against the real signature."""
    for cut, precision in (("image", "fp32"), ("maps", "fp16")):
        graph = write_toy(folder / cut, cut)
        for plugin in {False, backend == "tensorrt"}:
            engine = opener(graph, precision, backend, plugin)()
            assert check_parity(engine, graph)["descriptor"] < (1e-9 if precision == "fp32" else 1e-5)
            engine.close()
    assert ("cuLaunchKernel" in driver.calls()) == (backend == "tensorrt")
    for fault, words in (("parse", "In node 3: no importer"), ("build", "no tactic fits in memory")):
        os.environ["STAND_IN_FAULTS"] = fault
        with pytest.raises(PalmEdgeError, match=words):
            opener(graph, backend=backend)
    driver.assert_all_released()

    trt = import_tensorrt(backend).trt
    rtx_only = {"trt.ComputeCapability", "trt.BuilderFlag.REQUIRE_USER_ALLOCATION"}
    for source in Path(builder.__file__).parents[1].rglob("*.py"):
        if backend == "tensorrt" or source.name != "plugin.py":
            names = {
                ast.unparse(node)
                for node in ast.walk(ast.parse(source.read_text()))
                if isinstance(node, ast.Attribute)
            }
            for name in names - (rtx_only if backend == "tensorrt" else set()):
                if name.startswith("trt.") and "(" not in name:
                    reduce(getattr, name.split(".")[1:], trt)


@pytest.mark.parametrize("bindings", [*VERSIONS, "rtx"])
def test_every_name_and_signature_is_in_the_real_bindings(machine, tmp_path, bindings):
    machine(bindings).run(use_every_call, tmp_path, "tensorrt-rtx" if bindings == "rtx" else "tensorrt")


def misuse_the_bindings():
    trt = import_tensorrt("tensorrt")
    config = trt.IBuilderConfig()
    with pytest.raises(AssertionError, match="fits no signature"):
        config.set_flag(3)
    with pytest.raises(AttributeError):
        config.set_compute_capability(0, 0)
    with pytest.raises(AttributeError):
        config.max_workspace_size = 1


def test_the_signature_check_catches_mistakes(machine):
    machine("11.4").run(misuse_the_bindings)


def live_a_life(graph, layer):
    reference, engine = CpuEngine(graph), opener(graph, plugin=True)()
    assert engine.replays_graph == (layer == "cuda-bindings")
    before = len(driver.calls())
    inputs = toy_inputs(3)
    outputs = [engine.run(sample) for sample in inputs[:2]]
    other = threading.Thread(target=lambda: outputs.append(engine.run(inputs[2])))
    other.start()
    other.join()
    for sample, output in zip(inputs, outputs, strict=True):
        for name, value in reference.run(sample).items():
            np.testing.assert_allclose(output[name], value, atol=1e-4)
    frame = [
        "cuMemcpyHtoDAsync",
        "cuLaunchHostFunc",
        "cuLaunchKernel",
        "cuLaunchHostFunc",
        "cuMemcpyDtoHAsync",
    ]
    frame = ["cuGraphLaunch"] if engine.replays_graph else frame
    assert driver.calls()[before:] == [*frame, "cuStreamSynchronize"] * 3

    with pytest.raises(PalmEdgeError, match=r"box must be float32\[1, 4\], not float64\[1, 4\]"):
        engine.run(inputs[0] | {"box": np.zeros((1, 4))})
    with pytest.raises(PalmEdgeError, match="not nothing"):
        engine.run({})

    before = len(driver.calls())
    closer = threading.Thread(target=engine.close)
    closer.start()
    closer.join()
    engine.close()
    graphs = ["cuGraphExecDestroy", "cuGraphDestroy"] if layer == "cuda-bindings" else []
    buffers = ["cuMemFree", "cuMemFreeHost"] * 2
    order = ["cuStreamSynchronize", *graphs, "~context", *buffers, "~engine", "~runtime", "cuStreamDestroy"]
    assert driver.calls()[before:] == order
    with pytest.raises(PalmEdgeError, match="closed"):
        engine.run(inputs[0])
    driver.assert_all_released()


@pytest.mark.parametrize("layer", LAYERS)
def test_frames_allocate_nothing_and_shutdown_is_ordered(machine, toy, layer):
    assert machine(cuda=layer).run(live_a_life, toy, layer) == ""


def live_on_cuda_12(graph):
    import cuda.bindings

    assert cuda.bindings.__version__.startswith("12.")
    live_a_life(graph, "cuda-bindings")
    time_an_engine(graph)


def test_the_same_with_jetpack_6s_cuda_bindings(machine, toy):
    device = machine()
    device.run(live_on_cuda_12, toy, PYTHONPATH=f"{side_folder('cuda-12')}:{device.env['PYTHONPATH']}")


def fail_everywhere(graph, layer):
    open_engine, sample = opener(graph), toy_inputs(1)[0]
    for call in (
        "cuStreamCreate",
        "cuMemHostAlloc",
        "cuMemAlloc",
        "cuMemcpyHtoDAsync",
        "cuMemcpyDtoHAsync",
        "cuStreamSynchronize",
    ):
        driver.fail(call, 2)
        with pytest.raises(PalmEdgeError, match=f"{call}.*(OUT_OF_MEMORY|out of memory)"):
            open_engine()
        driver.fail("")
        driver.assert_all_released()
    for fault, words in (
        ("load", "for another device"),
        ("context", "context"),
        ("execute", "run the engine"),
    ):
        os.environ["STAND_IN_FAULTS"] = fault
        with pytest.raises(PalmEdgeError, match=words):
            open_engine()
        driver.assert_all_released()

    os.environ["STAND_IN_FAULTS"] = ""
    engine = open_engine()
    expected = engine.run(sample)["descriptor"]
    for call in ("cuGraphLaunch" if engine.replays_graph else "cuMemcpyDtoHAsync", "cuStreamSynchronize"):
        driver.fail(call, 700)
        with pytest.raises(PalmEdgeError, match=call):  # Never the last frame's answer.
            engine.run(toy_inputs(1, seed=1)[0])
    engine.close()
    driver.fail("")
    driver.assert_all_released()

    for fault, call in (("capture", ""), ("", "cuStreamEndCapture"), ("", "cuGraphInstantiateWithFlags")):
        os.environ["STAND_IN_FAULTS"] = fault
        driver.fail(call)
        engine = open_engine()
        assert not engine.replays_graph
        np.testing.assert_array_equal(engine.run(sample)["descriptor"], expected)
        del engine
        driver.assert_all_released()


@pytest.mark.parametrize("layer", LAYERS)
def test_each_failure_is_one_error_and_leaks_nothing(machine, toy, layer):
    said = machine(cuda=layer).run(fail_everywhere, toy, layer)
    assert said.count("Running without a CUDA graph") == (3 if layer == "cuda-bindings" else 0)


def forget_to_close(graph):
    engine = opener(graph)()
    atexit.register(engine.run, toy_inputs(1)[0])  # Keeps it alive to the end.
    os.environ["STAND_IN_FAREWELL"] = "1"


@pytest.mark.parametrize("layer", LAYERS)
def test_an_engine_left_open_is_closed_at_exit(machine, toy, layer):
    assert machine(cuda=layer).run(forget_to_close, toy) == "0 alive\n"


def time_an_engine(graph):
    """On the stand-in's clock, an execution is two host functions and a kernel."""
    engine, samples = opener(graph, plugin=True)(), toy_inputs(3)
    expected = engine.run(samples[0])["descriptor"]
    before = len(driver.calls())
    assert time_with_events(engine, samples, runs=2) == EventTimes(24, 22)
    assert driver.calls()[before:].count("cuGraphLaunch") == (10 if engine.replays_graph else 0)
    for call in ("cuEventCreate", "cuEventRecord", "cuEventElapsedTime", "cuMemcpyHtoDAsync"):
        driver.fail(call)
        with pytest.raises(PalmEdgeError, match=call):
            engine.event_ms(samples, transfers=False)
        driver.fail("")
    np.testing.assert_array_equal(engine.run(samples[0])["descriptor"], expected)
    engine.close()
    with pytest.raises(PalmEdgeError, match="closed"):
        engine.event_ms(samples, transfers=True)
    driver.assert_all_released()


@pytest.mark.parametrize("layer", LAYERS)
def test_events_enclose_the_execution_with_and_without_its_copies(machine, toy, layer):
    assert machine(cuda=layer).run(time_an_engine, toy) == ""


def try_with_broken_events(graph):
    spec = EngineSpec(graph, "fp32", "tensorrt")
    trial = partial(try_engine, plan_for(spec), spec, find_gpu())
    assert trial(runs=2).events == EventTimes(22, 20)
    os.environ["STAND_IN_FAILING_CALL"] = "cuEventCreate:1"
    assert trial().parity
    with pytest.raises(PalmEdgeError, match="cuEventCreate"):
        trial(runs=2)


def test_the_gate_does_not_depend_on_timing(machine, toy):
    machine().run(try_with_broken_events, toy)


def time_the_kernel(graph):
    (cut,) = find_cases([graph, graph])
    sampler = partial(plugin_sampler, find_gpu().architecture)
    assert time_cases(sampler, [cut]) == {"8x20x24 to 8x8, 4 per bin": 2000}
    cut.examples[-1].boxes[0, 0] += 1
    with pytest.raises(PalmEdgeError, match="the kernel is off by"):
        time_cases(sampler, [cut])
    driver.assert_all_released()

    results = time_kernels([graph], find_gpu(), {"crashing": divmod, "twin": sampler})
    timed, failed = side_by_side(results)
    assert timed == f"{cut}: plugin 2000.0 us, twin 2000.0 us"
    assert failed.startswith("crashing was not timed: the process timing the crashing kernel ended")
    os.environ["PALM_EDGE_CUDA"] = "pycuda"
    assert "use cuda-bindings" in time_kernels([graph], find_gpu(), {})["plugin"].error


def test_the_kernel_is_timed_alone_and_its_answer_checked(machine, tmp_path):
    machine().run(time_the_kernel, write_toy(tmp_path / "maps", "maps"))


def time_pytorch(graph):
    from gpu_support import stand_in_torch_cuda

    captured, (cut,) = stand_in_torch_cuda.install(), find_cases([graph])
    assert time_cases(grid_sample, [cut]) == {str(cut): 10_000 / LAUNCHES}
    assert len(captured) == LAUNCHES
    for example, sampled in zip(cut.examples, captured, strict=False):
        np.testing.assert_allclose(sampled.mean(2).ravel(), example.pooled.ravel(), atol=1e-4)
    sys.modules["torch"] = None
    with pytest.raises(PalmEdgeError, match="PyTorch is not installed"):
        time_cases(grid_sample, [cut])
    driver.assert_all_released()


def test_grid_sample_gets_the_kernels_work_and_its_clock(machine, tmp_path):
    pytest.importorskip("torch")
    machine().run(time_pytorch, write_toy(tmp_path / "maps", "maps"))


def test_bench_adds_the_gpus_own_times(machine):
    command = ("palm-edge", "bench", "--size", "640x480", "--palms", 5, "--frames", 2, "--precision", "fp32")
    done = machine().command(*command, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["cuda_events"]["detector"] == {"with_transfers_ms": 22, "without_transfers_ms": 20}
    assert set(report["roi_align"]["plugin"]["microseconds"].values()) == {2000}
    assert "PyTorch" in report["roi_align"]["grid_sample"]["error"]

    text = machine().command(*command).stdout
    for words in ("22.000 ms with transfers, 20.000 without", "plugin 2000.0", "grid_sample was not timed"):
        assert words in text

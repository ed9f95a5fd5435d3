"""From `load_engine` to a checked engine, on a stand-in GPU: the cache, the gate and each step down."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import onnx
import pytest
from gpu_support import driver
from gpu_support.toy import toy_model

from palm_edge.engines import isolation
from palm_edge.engines.cache import StoredEngine, record_path
from palm_edge.engines.cuda import gpu
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.load import load_engine
from palm_edge.engines.parity import check_parity
from palm_edge.engines.tensorrt.spec import EngineSpec


def expect(graph, wanted, options=None):
    """`wanted` reads like "tensorrt fp16 plugin", or is part of an error."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        engine = load_engine(graph, **options or {})
    except PalmEdgeError as error:
        found = str(error)
        assert wanted in found, found
    else:
        found = f"{engine.backend} {engine.precision}" + " plugin" * getattr(engine, "plugin", False)
        assert found == wanted
        check_parity(engine, graph)
        engine.close()
    driver.assert_all_released()


def test_two_processes_build_once_and_later_ones_not_at_all(machine, toy):
    device = machine()
    with ThreadPoolExecutor() as pool:
        said = list(pool.map(lambda _: device.run(expect, toy, "tensorrt fp16 plugin"), range(2)))
    assert "".join(said).count("Building the fp16 embedder with the plugin for Stand-in") == 1
    assert device.run(expect, toy, "tensorrt fp16 plugin") == ""
    assert device.builds == ["plugin timings=0"]
    (path,) = device.cache.glob("*.engine")
    assert StoredEngine.load(path).checked_on == "Stand-in (sm86, CUDA 13.0)"

    device.run(expect, toy, "tensorrt fp16 plugin", STAND_IN_DRIVER="13010")
    assert StoredEngine.load(path).checked_on == "Stand-in (sm86, CUDA 13.1)"
    assert len(device.builds) == 1
    assert not list(device.cache.glob(".draft-*"))


def spoil_the_cache(graph, cache):
    options = {"precision": "fp32"}
    expect(graph, "tensorrt-rtx fp32", options)
    (path,) = cache.glob("*.engine")
    path.write_bytes(path.read_bytes()[:100])
    expect(graph, "tensorrt-rtx fp32", options)
    stored = StoredEngine.load(path)
    replace(stored, plan=stored.plan.replace(b"GPU-A", b"GPU-B")).save(path)
    expect(graph, "tensorrt-rtx fp32", options)


def test_a_truncated_or_foreign_engine_is_rebuilt(machine, toy):
    device = machine("rtx")
    said = device.run(spoil_the_cache, toy, device.cache, STAND_IN_GPU="GPU-A")
    assert "the plan is for another device" in said
    assert device.builds == [f"standard timings={count}" for count in range(3)]


@pytest.mark.parametrize("record", ["", "[]", "{}", '{"plan": "0"}'])
def test_an_engine_with_a_damaged_record_is_not_there(tmp_path, record):
    path = tmp_path / "a.engine"
    StoredEngine(b"plan", {}, ["sm86"]).save(path)
    assert StoredEngine.load(path).checked_on is None
    record_path(path).write_text(record)
    assert StoredEngine.load(path) is None


def vary_the_recipe(graph):
    from palm_edge.engines.graph.ranges import Ranges
    from palm_edge.engines.tensorrt.libraries import import_tensorrt

    base = EngineSpec(graph, "fp16", "tensorrt")
    found = [
        spec.fingerprint() for spec in (base, replace(base, precision="fp32"), replace(base, plugin=True))
    ]
    for peak in (1, 2):
        Ranges(["stem"], {"lines": peak}, {}, 1).save(graph)
        found.append(replace(base, precision="int8").fingerprint())
    import_tensorrt("tensorrt").__version__ = "10.4.0"
    found.append(base.fingerprint())
    onnx.save(toy_model(seed=1), graph)
    found.append(base.fingerprint())
    assert len(set(map(str, found))) == len(found)


def test_any_change_of_ingredient_makes_an_engine_stale(machine, toy):
    machine().run(vary_the_recipe, toy)


def receive_an_engine(graph):
    from palm_edge.engines.tensorrt.builder import build_engine

    built = build_engine(EngineSpec(graph, "fp16", "tensorrt-rtx"), gpu.find_gpu())
    replace(built, built_for=["sm86", "sm89"]).save(graph.with_name("embedder.fp16.engine"))
    expect(graph, "tensorrt-rtx fp16")


def test_an_engine_from_another_machine_is_checked_and_not_rebuilt(machine, toy):
    device = machine("rtx")
    device.run(receive_an_engine, toy)
    (path,) = device.cache.glob("*.engine")
    assert StoredEngine.load(toy.with_name("embedder.fp16.engine")).checked_on is None
    assert StoredEngine.load(path).checked_on.startswith("Stand-in")
    assert len(device.builds) == 1


def load_twice(graph):
    for _ in range(2):
        expect(graph, "tensorrt fp16")


@pytest.mark.parametrize(
    ("fault", "words", "builds"),
    [
        ("plugin-aborts", "crashed: Aborted (terminate called", 1),
        ("plugin-raises", "TypeError: bad stream", 2),
        ("plugin-wrong", "fails the parity gate", 2),
    ],
)
def test_standard_operators_take_over_from_a_bad_plugin(machine, toy, fault, words, builds):
    device = machine()
    said = device.run(load_twice, toy, STAND_IN_FAULTS=fault)
    assert said.count("uses standard operators in place of the plugin") == said.count(words) == 2
    assert len(device.builds) == builds
    (path,) = device.cache.glob("*.engine")
    assert StoredEngine.load(path).fingerprint["roi_align"] == "standard"


def step_down(graph):
    expect(graph, "tensorrt-rtx fp32")
    expect(graph, "fails the parity gate", {"precision": "fp16", "backend": "tensorrt-rtx"})
    expect(graph, "cpu fp16", {"precision": "fp16"})


def test_a_failed_fp16_engine_gives_way_only_where_the_user_left_the_choice(machine, toy):
    device = machine("rtx")
    said = device.run(step_down, toy, STAND_IN_FAULTS="fp16-wrong")
    assert "Trying fp32 for the embedder" in said
    assert "Running on the CPU, not the GPU: the fp16 embedder fails" in said
    assert [path.name[:13] for path in device.cache.glob("*.engine")] == ["embedder-fp32"]


def test_a_build_that_was_killed_is_not_held_against_the_engine(machine, toy):
    device = machine()
    device.run(expect, toy, "was stopped", {"backend": "tensorrt"}, STAND_IN_FAULTS="killed")
    assert not list(device.cache.glob("*.refused"))


def test_running_out_of_memory_once_is_not_held_against_the_engine(machine, toy):
    device = machine()
    assert "out of memory" in device.run(expect, toy, "cpu fp32", STAND_IN_FAULTS="memory")
    assert not list(device.cache.glob("*.refused"))


def test_a_crash_at_exit_does_not_undo_a_good_build(machine, toy):
    machine().run(expect, toy, "tensorrt fp16 plugin", STAND_IN_FAULTS="crash-at-exit")


def fail_then_wait_a_day(graph, cache):
    options = {"precision": "fp32", "backend": "tensorrt-rtx"}
    expect(graph, "cannot build", options)
    del os.environ["STAND_IN_FAULTS"]
    expect(graph, "an earlier result", options)
    (refusal,) = cache.glob("*.refused")
    os.utime(refusal, (0, refusal.stat().st_mtime - 25 * 3600))
    expect(graph, "tensorrt-rtx fp32", options)


def test_a_failed_build_is_tried_again_after_a_day(machine, toy):
    device = machine("rtx")
    device.run(fail_then_wait_a_day, toy, device.cache, STAND_IN_FAULTS="build")


def test_onnx_runtime_that_would_abort_is_not_imported_and_the_cure_is_given(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    (tmp_path / "online").write_text("0-3\n")
    (tmp_path / "present").write_text("0-11\n")
    program = (
        "import pathlib, platform; platform.machine = lambda: 'aarch64';"
        "from palm_edge.engines.cpu import library; library.CPUS = pathlib.Path();"
        "import palm_edge.engines.tensorrt.install, palm_edge.cli.main as main; main.palm_edge()"
    )
    command = [sys.executable, "-c", program, "doctor"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "power mode with every core on" in done.stdout, done.stderr


def start_with_cores_offline(graph):
    from palm_edge.engines import load
    from palm_edge.engines.tensorrt import install

    expect(graph, "tensorrt-rtx fp16")
    load.import_onnxruntime = install.import_onnxruntime = install.try_engine = os.abort
    load_engine(graph).close()


def test_a_checked_engine_starts_without_the_cpu_reference(machine, toy):
    machine("rtx").run(start_with_cores_offline, toy)


def lack_the_render_group(graph):
    gpu.JETSON_RELEASE = graph
    driver.fail("cuInit", 801)
    expect(graph, "groups video and render", {"backend": "tensorrt"})


def test_error_801_on_a_jetson_names_the_groups(machine, toy):
    machine().run(lack_the_render_group, toy)


def meet_obstacles(graph):
    from palm_edge.engines.tensorrt.libraries import import_tensorrt

    os.environ["XDG_CACHE_HOME"] = str(graph)
    expect(graph, "cannot write to the engine cache", {"backend": "tensorrt"})
    import_tensorrt("tensorrt").__version__ = "8.6.2"
    expect(graph, "TensorRT 8.6.2 is older than 10.3", {"backend": "tensorrt"})
    sys.modules["tensorrt_rtx"] = None
    expect(graph, "install the rtx extra", {"backend": "tensorrt-rtx"})
    driver.fail("cuInit", 803)
    for _ in range(2):
        expect(graph, "cpu fp32")


def test_an_unusable_gpu_is_explained(machine, toy):
    device = machine()
    said = device.run(meet_obstacles, toy)
    assert (
        said.count("Running on the CPU, not the GPU: the NVIDIA driver does not start (CUDA error 803)") == 1
    )
    assert device.builds == []


def lack_cuda_bindings(graph):
    sys.modules["cuda.bindings"] = None
    expect(graph, "tensorrt fp16")


def test_pycuda_alone_runs_the_standard_form(machine, toy):
    assert "the plugin needs cuda-bindings and NVRTC" in machine(cuda="").run(lack_cuda_bindings, toy)


def test_the_real_import_error_is_shown(machine, toy, libraries, tmp_path):
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver" / "libcuda.so.1").symlink_to(libraries / "libcuda.so.1")
    words = "libnvinfer.so.10: cannot open"
    machine().run(expect, toy, words, {"backend": "tensorrt"}, LD_LIBRARY_PATH=str(tmp_path / "driver"))


@pytest.fixture
def pci_card(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "DRIVER", "no-such-driver.so")
    monkeypatch.setattr(gpu, "JETSON_RELEASE", tmp_path / "none")
    monkeypatch.setattr(gpu, "PCI_DEVICES", tmp_path)
    (tmp_path / "0000").mkdir()

    def plug_in(vendor, kind):
        (tmp_path / "0000" / "vendor").write_text(vendor + "\n")
        (tmp_path / "0000" / "class").write_text(kind + "\n")

    return plug_in


def test_no_gpu_means_the_cpu_and_no_noise(toy, pci_card, caplog):
    pci_card("0x10de", "0x040300")
    engine = load_engine(toy)
    assert (engine.backend, engine.precision, caplog.text) == ("cpu", "fp32", "")
    with pytest.raises(PalmEdgeError, match="needs an NVIDIA GPU"):
        load_engine(toy, backend="tensorrt")
    with pytest.raises(PalmEdgeError, match="choose from fp32, fp16, int8"):
        load_engine(toy, precision="fp8")


def test_a_card_with_no_driver_is_named(toy, pci_card, caplog):
    pci_card("0x10de", "0x030000")
    assert load_engine(toy).backend == "cpu"
    assert "the NVIDIA driver does not load" in caplog.text


def test_an_isolated_task_shows_its_progress_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    isolation.run_isolated("building", isolation.report_progress, "Timing [/tactics]", 1, 2)
    assert "building: Timing [/tactics]" in capsys.readouterr().err

"""One ROIAlign, three implementations: PyTorch, standard ONNX operators, and the CUDA kernel."""

import ctypes
import gc
import os
import struct

import numpy as np
import onnx
import pytest
from gpu_support.machine import run_body, side_folder
from gpu_support.toy import CUT, HEADER

from palm_edge.engines.cpu.runner import CpuEngine
from palm_edge.engines.cuda.device import open_device
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.graph.roi_align import attach_standard_form, standard_form
from palm_edge.engines.tensorrt.kernel import compile_kernel
from palm_edge.engines.tensorrt.plugin import FIELDS, plugin_creator, register_plugin

# Features, output size, samples, spatial scale.
CASES = {
    "image": ((12, 1, 50, 70), 16, 2, 1.0),
    "maps": ((12, 5, 12, 9), 7, 3, 0.25),
    "sparse": ((12, 2, 9, 9), 5, 1, 1.0),
}


def random_boxes(kind, shape, scale, rng):
    count, extent = shape[0], np.array(shape[:1:-1])
    centres = {
        "over the edge": rng.choice([0, 1], (count, 2)) + rng.uniform(-0.1, 0.1, (count, 2)),
        "outside": rng.choice([-1, 1], (count, 2)) * rng.uniform(3, 1000, (count, 2)),
    }.get(kind, rng.uniform(0.3, 0.7, (count, 2)))
    sizes = rng.uniform(0, 0.5, count) if kind == "tiny" else rng.uniform(0.3, 1, count) * extent.min()
    return np.float32(np.c_[centres * extent / scale, sizes / scale, rng.uniform(-360, 360, count)])


def single_node(shape, side, samples, scale):
    dims = ",".join(map(str, shape))
    cut = CUT.format("y", side, samples, scale, "x")
    signature = f"(float[{dims}] x, float[{shape[0]},4] box) => (float[?,?,?,?] y)"
    return onnx.parser.parse_model(f"{HEADER} cut {signature} {{ {cut} }}")


@pytest.fixture(scope="module")
def host_kernel(libraries):
    # Under another name, so that nothing in this process takes it for a driver.
    copy = libraries / "kernel.so"
    copy.write_bytes((libraries / "libcuda.so.1").read_bytes().replace(b"libcuda.so.1", b"libhost.so.1"))
    library = ctypes.CDLL(str(copy))

    def run(features, boxes, side, samples, scale):
        count = len(features) * features.shape[1] * side * side
        pooled = np.full(count + 128, 7, features.dtype)
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (features, boxes, pooled)]
        shape = struct.pack("6if", *features.shape, side, samples, scale)
        library.stand_in_kernel(features.dtype == np.float16, *pointers, shape, count // 128 + 1, 128)
        assert (pooled[count:] == 7).all(), "spare threads wrote past the end"
        return pooled[:count].reshape(*features.shape[:2], side, side)

    return run


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", ["oblique", "tiny", "over the edge", "outside"])
def test_kernel_agrees_with_pytorch_and_the_standard_form(host_kernel, case, kind):
    torch = pytest.importorskip("torch")
    from palm_edge.models.roi_align import rotated_roi_align

    shape, *settings = CASES[case]
    rng = np.random.default_rng(0)
    features, boxes = rng.random(shape, np.float32), random_boxes(kind, shape, settings[2], rng)
    expected = rotated_roi_align(torch.from_numpy(features), torch.from_numpy(boxes), *settings).numpy()
    assert expected.any() != (kind == "outside")
    pooled = host_kernel(features, boxes, *settings)
    np.testing.assert_allclose(pooled, expected, atol=1e-4, rtol=0)
    for form in (attach_standard_form, standard_form):
        engine = CpuEngine(form(single_node(shape, *settings)).SerializeToString())
        np.testing.assert_allclose(engine.run({"x": features, "box": boxes})["y"], pooled, atol=1e-4, rtol=0)
    np.testing.assert_allclose(
        host_kernel(np.float16(features), boxes, *settings), expected, atol=1e-3, rtol=0
    )


def test_a_box_that_is_no_number_reads_no_memory(host_kernel):
    boxes = np.float32([[np.nan, 2, 3, 0], [2, 2, np.inf, 10], [1e30, -1e30, 3, 0]])
    assert not host_kernel(np.ones((3, 1, 4, 4), np.float32), boxes, 4, 2, 1.0).any()


def test_standard_form_has_a_constant_grid():
    model = standard_form(single_node(*CASES["image"]))
    operators = [node.op_type for node in model.graph.node]
    assert operators.count("GridSample") == 1
    assert not {"Range", "Shape", "Constant", "RotatedRoiAlign"} & set(operators)
    onnx.checker.check_model(model, full_check=True)


def compile_for(release, architectures):
    from cuda.bindings import nvrtc

    assert nvrtc.nvrtcVersion()[1] == release
    for architecture in architectures:
        cubin = compile_kernel(architecture)
        assert cubin.startswith(b"\x7fELF")
        assert b"roi_align_fp32" in cubin
        assert b"roi_align_fp16" in cubin
        assert f"-arch sm_{architecture[2:]} ".encode() in cubin or release == 12
    with pytest.raises(PalmEdgeError, match=r"NVRTC cannot compile for sm11 \(.*arch"):
        compile_kernel("sm11")


def test_kernel_compiles_under_nvrtc_13():
    pytest.importorskip("cuda.bindings")
    run_body(compile_for, 13, ["sm87", "sm89", "sm90", "sm110", "sm120"])


def compile_under_12(folder):
    ctypes.CDLL(str(folder / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"))
    compile_for(12, ["sm87"])


def test_kernel_compiles_for_jetpack_6():
    folder = side_folder("cuda-12")
    run_body(compile_under_12, folder, env=os.environ | {"PYTHONPATH": str(folder)})


def use_the_real_registry():
    import tensorrt_lean_bindings as trt

    with open_device().current():
        register_plugin(trt, "sm86")
    gc.collect()
    creator = trt.get_plugin_registry().get_creator("RotatedRoiAlign", "1", "")
    assert [str(field.name) for field in creator.field_names] == list(FIELDS)
    assert not trt.get_plugin_registry().register_creator(plugin_creator(trt, None), "")

    values = np.float32([[96], [2], [0.25]])
    fields = [
        trt.PluginField(*pair, trt.PluginFieldType.FLOAT32) for pair in zip(FIELDS, values, strict=True)
    ]
    create = trt.IPluginCreatorV3One.create_plugin
    built = create(creator, "cut", trt.PluginFieldCollection(fields[::-1]), trt.TensorRTPhase.BUILD).clone()
    gc.collect()
    loaded = create(creator, "cut", built.get_fields_to_serialize(), trt.TensorRTPhase.RUNTIME)
    assert loaded.settings == [96, 2, 0.25]
    for kind in trt.PluginCapabilityType.__members__.values():
        assert trt.IPluginV3.get_capability_interface(loaded, kind) is loaded


def test_plugin_registers_in_the_real_registry(libraries):
    env = {"PYTHONPATH": str(side_folder("lean")), "LD_LIBRARY_PATH": str(libraries)}
    run_body(use_the_real_registry, env=os.environ | env)


def offer_formats():
    import tensorrt as trt

    creator = plugin_creator(trt, None)
    plugin = trt.IPluginCreatorV3One.create_plugin(
        creator, "cut", creator.field_names, trt.TensorRTPhase.BUILD
    )

    def supported(*types, layout=trt.TensorFormat.LINEAR):
        tensors = [trt.DynamicPluginTensorDesc() for _ in types]
        for tensor, kind in zip(tensors, types, strict=True):
            tensor.desc.type, tensor.desc.format = kind, layout
        return all(plugin.supports_format_combination(position, tensors, 2) for position in range(3))

    single, half = trt.DataType.FLOAT, trt.DataType.HALF
    assert supported(single, single, single)
    assert supported(half, single, half)
    assert not supported(half, half, half)
    assert not supported(half, single, single)
    assert not supported(trt.DataType.INT8, single, trt.DataType.INT8)
    assert not supported(half, single, half, layout=trt.TensorFormat.HWC8)


def test_plugin_takes_fp32_or_fp16_features_and_only_fp32_boxes(machine):
    machine().run(offer_formats)

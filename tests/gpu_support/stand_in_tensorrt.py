"""NVIDIA's real Python bindings, with the classes that need its libraries and a GPU done by ONNX Runtime.

Enums, the logger, the progress monitor and all plugin classes are the real ones. STAND_IN_FAULTS names what
goes wrong, and STAND_IN_BUILDS is a file that gets a line for each build.
"""

import atexit
import ctypes
import importlib
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .driver import libcuda
from .signatures import check_overrides, checked_against

trt = importlib.import_module(os.environ["STAND_IN_BINDINGS"])
Checked = checked_against(trt)
creators = {}
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
TYPES = {"float32": trt.DataType.FLOAT, "float16": trt.DataType.HALF, "uint8": trt.DataType.UINT8}


def faulty(*names):
    return not set(names).isdisjoint(os.environ.get("STAND_IN_FAULTS", "").split())


def describe(array):
    desc = trt.PluginTensorDesc()
    desc.dims, desc.type, desc.format = (
        trt.Dims(array.shape),
        TYPES[array.dtype.name],
        trt.TensorFormat.LINEAR,
    )
    return desc


def owned(plugin):
    """TensorRT takes over each plugin that it is handed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(plugin))
    return plugin


def make_plugin(node, values, phase):
    creator = creators[node.op_type, "1", ""]
    arrays = {field.name: np.float32([values[str(field.name)]]) for field in creator.field_names}
    fields = [trt.PluginField(field.name, arrays[field.name], field.type) for field in creator.field_names]
    # Through the base class, so that the call passes the bindings' C++ side as TensorRT's own would.
    plugin = trt.IPluginCreatorV3One.create_plugin(
        creator, node.name, trt.PluginFieldCollection(fields), phase
    )
    check_overrides(plugin)
    return owned(plugin.clone())


class IPluginRegistry(Checked):
    def register_creator(self, creator, namespace):
        check_overrides(creator)
        return creators.setdefault((creator.name, creator.plugin_version, namespace), creator) is creator


get_plugin_registry = IPluginRegistry


class INetworkDefinition(Checked):
    pass


class IParserError:
    def __str__(self):
        return "In node 3:\nno importer"


class OnnxParser(Checked):
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        import onnx

        model = onnx.load_model_from_string(graph)
        assert not model.functions
        self._network._graph, self._network._fields = graph, {}
        for node in (node for node in model.graph.node if node.domain):
            if faulty("plugin-aborts"):
                os.write(2, b"terminate called after throwing an instance of 'nvinfer1::InternalError'\n")
                os.abort()
            plugin = make_plugin(
                node, {field.name: field.f for field in node.attribute}, trt.TensorRTPhase.BUILD
            )
            saved = {str(field.name): float(field.data[0]) for field in plugin.get_fields_to_serialize()}
            self._network._fields[node.output[0]] = saved
            sides = []  # Only the builder can make a real dimension expression, so these are null.
            (shape,) = plugin.get_output_shapes(
                [trt.DimsExprs(4)], [], SimpleNamespace(constant=sides.append)
            )
            assert (len(shape), sides) == (4, [saved["output_size"]])
        return not faulty("parse")

    def get_error(self, index):
        return IParserError()


class ITimingCache(Checked):
    def serialize(self):
        return self._timings + b"+"


class IBuilderConfig(Checked):
    progress_monitor = None
    _tf32 = True

    def clear_flag(self, flag):
        self._tf32 &= flag != trt.BuilderFlag.TF32

    def set_flag(self, flag):
        pass

    def set_compute_capability(self, capability, index):
        return index < self.num_compute_capabilities

    def create_timing_cache(self, timings):
        cache = ITimingCache()
        cache._timings = timings
        return cache

    def set_timing_cache(self, cache, ignore_mismatch):
        self._timings = cache._timings
        return True


class Builder(Checked):
    def __init__(self, logger):
        assert libcuda().stand_in_has_context()
        check_overrides(logger)
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        assert not config._tf32
        monitor = vars(config)["progress_monitor"]
        check_overrides(monitor)
        monitor.phase_start("Timing [tactics]", None, 2)
        assert trt.IProgressMonitor.step_complete(monitor, "Timing [tactics]", 0)
        monitor.phase_finish("Timing [tactics]")
        with Path(os.environ["STAND_IN_BUILDS"]).open("a") as file:
            print("plugin" if network._fields else "standard", f"timings={len(config._timings)}", file=file)
        if faulty("killed"):
            os.kill(os.getpid(), 9)
        if faulty("crash-at-exit"):
            atexit.register(os.abort)
        if faulty("memory"):
            return trt.ILogger.log(self._logger, trt.ILogger.Severity.ERROR, "Cuda Runtime (out of memory)")
        if faulty("build"):
            return trt.ILogger.log(self._logger, trt.ILogger.Severity.ERROR, "no tactic fits\nin memory")
        return pickle.dumps((os.environ.get("STAND_IN_GPU"), network._graph, network._fields))


class Runtime(Checked):
    def __init__(self, logger):
        assert libcuda().stand_in_has_context()
        self._logger = logger

    def deserialize_cuda_engine(self, plan):
        gpu, graph, fields = pickle.loads(plan)
        if gpu != os.environ.get("STAND_IN_GPU") or faulty("load"):
            return trt.ILogger.log(self._logger, trt.ILogger.Severity.ERROR, "the plan is for another device")
        return ICudaEngine(graph, fields)

    def __del__(self):
        libcuda().stand_in_note(b"~runtime")


class ICudaEngine(Checked):
    """A plugin node splits the graph into what comes before it and what comes after."""

    def __init__(self, graph, fields):
        import onnx

        from palm_edge.engines.cpu.runner import CpuEngine
        from palm_edge.engines.graph.edit import rebuilt, static_shape, with_outputs

        def blank(value):
            tensor = value.type.tensor_type
            return np.zeros(static_shape(tensor), onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))

        model = onnx.load_model_from_string(graph)
        self._inputs = {value.name: blank(value) for value in model.graph.input}
        self._tensors = self._inputs | {value.name: blank(value) for value in model.graph.output}
        self._plugins, self._pooled = [], {}
        for node in (node for node in model.graph.node if node.domain):
            before = CpuEngine(with_outputs(model, node.input).SerializeToString())
            features, boxes = before.run(self._inputs).values()
            plugin = owned(
                make_plugin(node, fields[node.output[0]], trt.TensorRTPhase.RUNTIME).attach_to_context(None)
            )
            side = int(fields[node.output[0]]["output_size"])
            pooled = self._pooled[node.output[0]] = np.zeros(
                (*features.shape[:2], side, side), features.dtype
            )
            descs = [describe(array) for array in (features, boxes, pooled)]
            assert plugin.get_output_data_types([desc.type for desc in descs[:2]]) == [descs[2].type]
            tensors = [SimpleNamespace(desc=desc) for desc in descs]
            assert all(plugin.supports_format_combination(position, tensors, 2) for position in range(3))
            self._plugins.append((plugin, before, (features, boxes, pooled), descs))
        after = rebuilt(model, [node for node in model.graph.node if not node.domain], {})
        for name, array in self._pooled.items():
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            after.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
        self._after = CpuEngine(after.SerializeToString())
        self._wrong = (
            faulty("wrong")
            or (faulty("plugin-wrong") and fields)
            or (faulty("fp16-wrong") and b"/fp16" in graph)
        )

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return trt.TensorIOMode.INPUT if name in self._inputs else trt.TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return trt.Dims(self._tensors[name].shape)

    def get_tensor_dtype(self, name):
        return TYPES[self._tensors[name].dtype.name]

    def create_execution_context(self):
        return None if faulty("context") else IExecutionContext(self)

    def __del__(self):
        libcuda().stand_in_note(b"~engine")


class IExecutionContext(Checked):
    def __init__(self, engine):
        views = self._views = {}
        self._tensors, self._plugins = engine._tensors, engine._plugins
        names, pooled, after, wrong, plugins = (
            engine._inputs,
            engine._pooled,
            engine._after,
            engine._wrong,
            engine._plugins,
        )

        def first(_):
            for _, before, arrays, _ in plugins:
                for array, value in zip(
                    arrays, before.run({name: views[name] for name in names}).values(), strict=False
                ):
                    array[:] = value

        def last(_):
            for name, value in after.run({name: views[name] for name in names} | pooled).items():
                views[name][:] = value[..., ::-1] if wrong else value

        self._first, self._last = HostFunction(first), HostFunction(last)

    def set_tensor_address(self, name, address):
        like = self._tensors[name]
        memory = (ctypes.c_uint8 * like.nbytes).from_address(address)
        self._views[name] = np.ndarray(like.shape, like.dtype, memory)
        return address % 256 == 0 and bool(
            libcuda().stand_in_on_device(ctypes.c_void_p(address), like.nbytes)
        )

    def execute_async_v3(self, stream):
        handle = ctypes.c_void_p(stream)
        if faulty("execute") or (faulty("capture") and libcuda().stand_in_is_capturing(handle)):
            return False
        if faulty("plugin-raises") and self._plugins:
            os.write(
                2, b"[ERROR] Exception caught in enqueue(): TypeError: bad stream\n\nAt:\n  kernel.py(70)\n"
            )
            return False
        libcuda().cuLaunchHostFunc(handle, self._first, None)
        for plugin, _, arrays, descs in self._plugins:
            addresses = [array.ctypes.data for array in arrays]
            plugin.enqueue(descs[:2], descs[2:], addresses[:2], addresses[2:], 0, stream)
        return not libcuda().cuLaunchHostFunc(handle, self._last, None)

    def __del__(self):
        libcuda().stand_in_note(b"~context")


def __getattr__(name):
    return getattr(trt, name)

"""The rotated ROIAlign as a TensorRT `IPluginV3`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..engine import ROI_ALIGN
from ..errors import PalmEdgeError
from .kernel import Kernel

# The ONNX parser asks for this version and namespace unless the node names others.
VERSION, NAMESPACE = "1", ""
FIELDS = ("output_size", "samples", "spatial_scale")
BOXES = 1


@cache
def register_plugin(trt: Any, architecture: str) -> Any:
    """Once per process, with the GPU's context current. The registry does not own what the cache keeps."""
    creator = plugin_creator(trt, Kernel(architecture))
    if not trt.get_plugin_registry().register_creator(creator, NAMESPACE):
        raise PalmEdgeError(f"another library has registered a {ROI_ALIGN} plugin; do not load it here")
    return creator


def plugin_creator(trt: Any, kernel: Kernel) -> Any:
    """The classes are made here because their bases belong to whichever TensorRT is in use.

    Every plugin goes straight to TensorRT: with 10.3's bindings, one that Python frees corrupts memory.
    """

    class Fields:
        """TensorRT's fields only point at their names and values, so this holds on to all of them."""

        def __init__(self, settings: Sequence[float]) -> None:
            self.values = [np.array([value], np.float32) for value in settings]
            self.fields = [
                trt.PluginField(name, value, trt.PluginFieldType.FLOAT32)
                for name, value in zip(FIELDS, self.values, strict=True)
            ]
            self.collection = trt.PluginFieldCollection(self.fields)

    class Plugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):  # type: ignore[misc]
        def __init__(self, settings: Sequence[float]) -> None:
            trt.IPluginV3.__init__(self)
            trt.IPluginV3OneCore.__init__(self)
            trt.IPluginV3OneBuild.__init__(self)
            trt.IPluginV3OneRuntime.__init__(self)
            self.plugin_name, self.plugin_version, self.plugin_namespace = ROI_ALIGN, VERSION, NAMESPACE
            self.num_outputs = 1
            self.settings = settings
            self.fields = Fields(settings)

        def get_capability_interface(self, kind: Any) -> "Plugin":
            return self

        def clone(self) -> "Plugin":
            return Plugin(self.settings)

        def attach_to_context(self, context: Any) -> "Plugin":
            return self.clone()

        def get_fields_to_serialize(self) -> Any:
            return self.fields.collection

        def get_output_data_types(self, input_types: Any) -> list[Any]:
            return [input_types[0]]

        def get_output_shapes(self, inputs: Any, shape_inputs: Any, expressions: Any) -> list[Any]:
            shape = trt.DimsExprs(inputs[0])
            shape[2] = shape[3] = expressions.constant(int(self.settings[0]))
            return [shape]

        def supports_format_combination(self, position: int, tensors: Any, input_count: int) -> bool:
            tensor, features = tensors[position].desc, tensors[0].desc
            wanted = trt.DataType.FLOAT if position == BOXES else features.type
            known = features.type in (trt.DataType.FLOAT, trt.DataType.HALF)
            return bool(known and tensor.type == wanted and tensor.format == trt.TensorFormat.LINEAR)

        def enqueue(
            self, input_descs: Any, output_descs: Any, inputs: Any, outputs: Any, workspace: int, stream: int
        ) -> None:
            half = input_descs[0].type == trt.DataType.HALF
            kernel.launch(half, [*inputs, *outputs], tuple(input_descs[0].dims), self.settings, stream)

        # The bindings demand these three, though there is nothing to prepare.
        def configure_plugin(self, inputs: Any, outputs: Any) -> None: ...

        def on_shape_change(self, inputs: Any, outputs: Any) -> None: ...

        def set_tactic(self, tactic: int) -> None: ...

    class Creator(trt.IPluginCreatorV3One):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_version, self.plugin_namespace = ROI_ALIGN, VERSION, NAMESPACE
            self.fields = Fields([0] * len(FIELDS))
            self.field_names = self.fields.collection

        def create_plugin(self, name: str, fields: Any, phase: Any) -> Plugin:
            given = {str(field.name): float(field.data[0]) for field in fields}
            return Plugin([given[name] for name in FIELDS])

    return Creator()

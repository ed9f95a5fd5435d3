"""The CPU engine, on ONNX Runtime."""

import json
from pathlib import Path

from ..engine import Inputs, Tensors, one_line
from ..errors import PalmEdgeError
from .library import import_onnxruntime
from .roi_align import CUTS_KEY, ImageCut


class CpuEngine:
    backend = "cpu"

    def __init__(self, graph: Path | bytes, precision: str = "fp32") -> None:
        self.precision = precision
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        # These graphs are too small to gain from more threads, and the cameras need the other cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # Errors arrive as exceptions.
        # Q/DQ pairs stand for TensorRT's rounding. Fused into integer kernels, they could saturate.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            name = graph if isinstance(graph, Path) else f"the {precision} graph"
            raise PalmEdgeError(
                f"cannot load {name} ({one_line(error)}); export the model again or reinstall palm-edge"
            ) from error
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._inputs = [value.name for value in self._session.get_inputs()]
        cuts = json.loads(self._session.get_modelmeta().custom_metadata_map.get(CUTS_KEY, "{}"))
        self._cuts = {name: ImageCut(*fields) for name, fields in cuts.items()}

    def run(self, inputs: Inputs) -> Tensors:
        if self._session is None:
            raise PalmEdgeError("this engine is closed; make a new Recognizer")
        try:
            cuts = self._cuts
            feed = {name: cuts[name].make(inputs) if name in cuts else inputs[name] for name in self._inputs}
            return dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
        except Exception as error:
            raise PalmEdgeError(f"the CPU engine failed: {one_line(error)}") from error

    def close(self) -> None:
        self._session = None

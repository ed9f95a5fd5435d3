"""A model's graphs, each checked and open on its engine."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ...engines.load import load_engine
from ..geometry import Floats
from ..model.files import ModelFiles


class Graphs:
    def __init__(self, files: ModelFiles, precision: str | None, backend: str | None) -> None:
        files.verify()
        finders = (
            ["refiner"] if files.has_refiner else ["detector"] if files.frame else ["detector", "aligner"]
        )
        if missing := {"embedder", *finders} - files.graphs.keys():
            raise PalmEdgeError(f"{files.folder} lacks {min(missing)}.onnx; export the model again")
        self.engines = {}
        with ExitStack() as opened:
            for name, graph in files.graphs.items():
                self.engines[name] = load_engine(graph, precision=precision, backend=backend)
                opened.callback(self.engines[name].close)
            self._open = opened.pop_all()

    def run(self, graph: str, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        outputs = self.engines[graph].run(inputs)
        if not math.isfinite(sum(np.vdot(output, output) for output in outputs.values())):
            raise PalmEdgeError(f"the {graph} gave no finite number; run `palm-edge doctor`")
        return outputs

    def close(self) -> None:
        self._open.close()

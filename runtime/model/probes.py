"""Makes a model's parity probes: what its graphs are given when simulated hands are shown to it."""

import numpy as np

from ...engines.engine import Engine, Inputs, Tensors
from ...engines.errors import PalmEdgeError
from ...engines.parity import load_probes, save_probes
from ..geometry import Image
from ..recognition.recognizer import Recognizer
from ..recognition.windows import shrink, upright
from ..simulated import SimulatedHand, SimulatedRig
from .files import ModelFiles

HANDS = 4
FIRST_HAND = 900_000  # Far from the simulated people of the demo and of training.


class Recorder:
    """An engine that keeps a copy of all that it is given."""

    def __init__(self, engine: Engine) -> None:
        self.backend, self.precision = engine.backend, engine.precision
        self.inputs: list[Tensors] = []
        self._engine = engine

    def run(self, inputs: Inputs) -> Tensors:
        self.inputs.append({name: value.copy() for name, value in inputs.items()})
        return self._engine.run(inputs)

    def close(self) -> None:
        self._engine.close()


def record_inputs(recognizer: Recognizer) -> dict[str, list[Tensors]]:
    """By graph, lists that grow as the recogniser works from now on."""
    recorders = {name: Recorder(engine) for name, engine in recognizer.engines.items()}
    recognizer.engines.update(recorders)
    return {name: recorder.inputs for name, recorder in recorders.items()}


def embed_shrunken(recognizer: Recognizer, roi: Image, ir: Image | None) -> None:
    """Reaches the graph for tiny crops, if the model has one."""
    if "small" in recognizer.engines:
        side = recognizer.files.min_size
        recognizer.embed_roi(shrink(roi, side, side), None if ir is None else shrink(ir, side, side))


def write_probes(files: ModelFiles) -> None:
    """One probe of each hand for each graph. Every other hand is seen without the IR camera."""
    rig, rng = SimulatedRig(), np.random.default_rng(0)
    probes: dict[str, list[Tensors]] = {name: [] for name in files.graphs}
    with Recognizer(files.folder, "fp32", "cpu") as recognizer:
        seen = record_inputs(recognizer)
        for index in range(HANDS):
            box = rig.pose(rng).moved(0, 0, turn=index * 360 / HANDS)
            pair = rig.shoot(SimulatedHand(FIRST_HAND + index, left=index >= HANDS / 2), box, index)
            ir = pair.ir if index % 2 == 0 else None
            recognizer.detect(pair.rgb)
            recognizer.read(pair.rgb, ir, follow=box)
            # Weights that find no palm in a simulated frame must get their probes all the same.
            roi = upright(pair.rgb, box, round(box.size))
            veins = None if ir is None else upright(ir, pair.ir_box or box, round(box.size))
            recognizer.embed_roi(roi, veins)
            embed_shrunken(recognizer, roi, veins)
            for name, inputs in seen.items():
                probes[name] += inputs[:1]
                inputs.clear()
    for name, graph in files.graphs.items():
        if len(probes[name]) < 2:
            raise PalmEdgeError(f"the recogniser never runs {graph}; remove it from the model's folder")
        save_probes(graph, probes[name])


def ensure_probes(files: ModelFiles) -> None:
    try:
        for graph in files.graphs.values():
            load_probes(graph)
    except PalmEdgeError:
        write_probes(files)

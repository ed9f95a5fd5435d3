"""Every graph of every bundled model, at each precision on each back end that this machine has, on one core.

A call includes the copies in and out. On a GPU, the saved results also hold the times between CUDA events.
"""

from contextlib import closing
from dataclasses import asdict
from functools import cache
from itertools import cycle

import numpy as np
import pytest

from palm_edge.engines.engine import PRECISIONS
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.engines.load import BACKENDS, load_engine, usable_gpu
from palm_edge.engines.profiling.timing import RUNS, WARM_UP_RUNS, time_with_events
from palm_edge.runtime import Recognizer
from palm_edge.runtime.model.files import BUNDLED, ModelFiles
from palm_edge.runtime.model.probes import embed_shrunken, record_inputs
from palm_edge.runtime.recognition.windows import upright
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

HANDS = 16
GRAPHS = [
    (model.name, graph) for model in sorted(BUNDLED.iterdir()) for graph in ModelFiles.find(model).graphs
]


@cache
def inputs_of(model):
    """By graph, all that it is given while different simulated hands are read."""
    rig, rng = SimulatedRig(), np.random.default_rng(0)
    with Recognizer(model, backend="cpu") as recognizer:
        inputs = record_inputs(recognizer)
        for hand in range(HANDS):
            shot = rig.shoot(SimulatedHand(hand), rig.pose(rng), hand)
            recognizer.read(shot.rgb, shot.ir)
            embed_shrunken(recognizer, upright(shot.rgb, shot.box, round(shot.box.size)), None)
    return inputs


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    if request.param != "cpu":
        try:
            usable_gpu(request.param)
        except PalmEdgeError as error:
            pytest.skip(str(error))
    return request.param


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("model", "graph"), GRAPHS)
def test_graph(benchmark, model, graph, precision, backend):
    """Loading applies the parity gate, so an engine that fails it has no time."""
    inputs, path = inputs_of(model)[graph], ModelFiles.find(model).graphs[graph]
    assert len(inputs) >= HANDS / 2, "too few hands reached this graph"
    benchmark.group, turns = f"{model} {graph}", cycle(inputs)
    with closing(load_engine(path, precision=precision, backend=backend)) as engine:
        benchmark.pedantic(lambda: engine.run(next(turns)), rounds=RUNS, warmup_rounds=WARM_UP_RUNS)
        if backend != "cpu":
            events = asdict(time_with_events(engine, inputs))
            benchmark.extra_info.update(events, plugin=engine.plugin, cuda_graph=engine.replays_graph)

"""Inputs for tracing and checking each graph, from simulated hands."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..models.checkpoint import Checkpoint
from ..runtime.recognition.detection import refiner_window
from ..runtime.recognition.embedding import embedder_inputs, palm_view
from ..runtime.recognition.one_pass import fitted_frame, shared_features
from ..runtime.recognition.windows import Pyramid, letterbox
from ..runtime.simulated import SimulatedHand, SimulatedRig

Inputs = dict[str, NDArray[Any]]


def example_inputs(checkpoint: Checkpoint) -> dict[str, list[Inputs]]:
    examples = [example(checkpoint, seed) for seed in range(3)]
    return {part: [inputs[part] for inputs in examples] for part in checkpoint.parts}


def example(checkpoint: Checkpoint, seed: int) -> dict[str, Inputs]:
    design = checkpoint.design
    rig = SimulatedRig(*design.paper.frame)
    box = rig.pose(np.random.default_rng(seed))
    pair = rig.shoot(SimulatedHand(seed), box, seed)
    frame, features = letterbox(Pyramid(pair.rgb))[0][None, None], {}
    if design.shares_features:
        frame = fitted_frame(pair.rgb, design.paper.frame)[0]
        with torch.no_grad():
            features = shared_features(
                checkpoint.parts["detector"].eval()(torch.from_numpy(frame))[-1].numpy(), box
            )
    window, within = refiner_window(Pyramid(pair.rgb), box).inputs(box)
    veins = palm_view(Pyramid(pair.ir), pair.ir_box) if seed != 1 and pair.ir_box else None
    palm = embedder_inputs(palm_view(Pyramid(pair.rgb), box), veins, features)
    return {
        "detector": {"frame": frame},
        "refiner": {"window": window, "box": within},
        "embedder": palm,
        "small": palm,
    }

"""Inputs for tracing and checking each graph, from simulated hands."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..models.checkpoint import Checkpoint
from ..runtime.geometry import Pose
from ..runtime.model.spec import Layout
from ..runtime.recognition.detection import aligner_inputs
from ..runtime.recognition.embedding import embedder_inputs, palm_view
from ..runtime.recognition.one_pass import fitted_frame, shared_features
from ..runtime.recognition.windows import Pyramid, letterbox
from ..runtime.simulated import SimulatedHand, SimulatedRig

Inputs = dict[str, NDArray[Any]]


def example_inputs(checkpoint: Checkpoint, layout: Layout) -> dict[str, list[Inputs]]:
    """For each part that runs. The bundled detector does the work of one of format 1."""
    examples = [example(checkpoint, layout, seed) for seed in range(3)]
    parts = [part for part in checkpoint.parts if part != "detector" or "refiner" not in checkpoint.parts]
    return {part: [inputs[part] for inputs in examples] for part in parts}


def example(checkpoint: Checkpoint, layout: Layout, seed: int) -> dict[str, Inputs]:
    design = checkpoint.design
    rig = SimulatedRig(*design.paper.frame)
    box = rig.pose(np.random.default_rng(seed))
    pair = rig.shoot(SimulatedHand(seed), box, seed)
    frame, features = letterbox(Pyramid(pair.rgb), layout)[0][None, None], {}
    if design.shares_features:
        frame = fitted_frame(pair.rgb, design.paper.frame)[0]
        with torch.no_grad():
            features = shared_features(
                checkpoint.parts["detector"].eval()(torch.from_numpy(frame))[-1].numpy(), box
            )
    look = aligner_inputs(Pyramid(pair.rgb), Pose(box), layout)
    veins = palm_view(Pyramid(pair.ir), Pose(pair.ir_box), layout) if seed != 1 and pair.ir_box else None
    palm = embedder_inputs(palm_view(Pyramid(pair.rgb), Pose(box), layout), veins, features)
    return {"detector": {"frame": frame}, "aligner": look, "refiner": look, "embedder": palm, "small": palm}

"""Each part's recipe, from nothing and for a few seconds, must do better than where it began."""

import numpy as np
import pytest
import torch

from palm_edge.calib.manifest import read_manifest
from palm_edge.calib.simulated_data import write_simulated_dataset
from palm_edge.models.presets import PRESETS
from palm_edge.runtime.simulated import SimulatedRig
from palm_edge.training.loop import Plan, fit
from palm_edge.training.runs import Run


@pytest.fixture(scope="module")
def palms(tmp_path_factory):
    return read_manifest(
        write_simulated_dataset(tmp_path_factory.mktemp("palms"), 8, 2, rig=SimulatedRig(320, 240))
    )


@pytest.mark.parametrize(
    ("part", "loss", "steps"),
    [("detector", "centre", 120), ("aligner", "points", 80), ("embedder", "print", 60)],
)
def test_the_recipe_learns(palms, tmp_path, part, loss, steps):
    run = Run(tmp_path, [palms], PRESETS["bpfnet"])
    objective = run.objective(run.starting_point(), part, batch_size=12)
    held_out = [objective.draw(np.random.default_rng([99, n])) for n in range(6)]

    @torch.no_grad()
    def error():
        return np.mean([objective.train()(batch, 1.0)[loss].item() for batch in held_out])

    before = error()
    fit(objective, Plan(steps, 12, 4e-3, 0, ""), tmp_path / "state", torch.device("cpu"))
    assert error() < 0.7 * before

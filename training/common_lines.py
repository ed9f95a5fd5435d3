"""Fitting what palms' line codes have in common, once the network that makes them is trained."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..models.fnet import CommonLines
from ..runtime.geometry import Floats, Image
from .data.views import random_pose
from .whitening import whitening_kernel

BATCHES, BATCH_SIZE = 140, 32
# With fewer palms to each direction, it would be one person's lines that are taken out.
PALMS_PER_DIRECTION = 8


@torch.no_grad()
def fit_common_lines(
    common: CommonLines,
    encode: Callable[[Tensor], object],
    cameras: list[list[Image]],
    view: Callable[[Generator, Image, Floats], Floats],
    damping: float,
) -> None:
    """`encode` runs the network that holds `common` on each camera's palms. Cameras count equally."""
    count = min(len(common.directions), sum(map(len, cameras)) // PALMS_PER_DIRECTION)
    # Fine-tuning on a few palms keeps what was fitted on many.
    if count == 0 or count < common.directions.any(1).sum():
        return
    rng, logits = np.random.default_rng(0), []
    with common.register_forward_pre_hook(lambda _, inputs: logits.append(inputs[0])):
        for batch in range(min(BATCHES, count * 4)):
            camera = cameras[batch % len(cameras)]
            crops = [camera[index] for index in rng.integers(len(camera), size=BATCH_SIZE)]
            views = [view(rng, crop, random_pose(rng, rng.random() < 0.5, spread=0.5)) for crop in crops]
            encode(torch.from_numpy(np.array(views, np.float32))[:, None].to(common.directions.device))
    *_, directions = torch.svd_lowrank(torch.cat(logits).flatten(1), count + 16, niter=4)
    common.directions[:count] = directions.T[:count]
    some = torch.cat([batch[:4] for batch in logits])
    common.whitening.copy_(whitening_kernel(common.own_part(some), damping))

"""Evening out the spread of descriptors and line codes, once the network that makes them is trained.

A few directions hold most of it. They tell the training palms apart, and new palms less well.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models.fnet import DESCRIPTOR_SIZE, PRINT_SIDE, FNet
from .data.crops import Palms
from .data.views import Skin, print_view

BATCHES, PAIRS = 300, 32
# More than in training: a descriptor is compared as it lies, with no search for the best alignment.
POSE_SPREAD = 1.8
# Added to each direction's variance, as a share of their mean, so that the weakest are not blown up.
SHOT_DAMPING, DESCRIPTOR_DAMPING, PRINT_DAMPING, VEIN_DAMPING = 1.0, 1.0, 0.5, 0.02


def whitening_matrix(rows: Tensor, damping: float) -> Tensor:
    variances, directions = torch.linalg.eigh(rows.T.cov())
    gains = ((1 + damping) / (variances / variances.mean() + damping)).sqrt()
    matrix: Tensor = directions * gains @ directions.T
    return matrix


def whitening_kernel(maps: Tensor, damping: float) -> Tensor:
    """The 3x3 convolution that gives the middle of each whitened patch, as strong as `maps` are."""
    depth = maps.shape[1]
    patches = functional.unfold(maps, 3).transpose(1, 2).flatten(0, 1)
    kernel = whitening_matrix(patches, damping).reshape(depth, 9, depth, 3, 3)[:, 4]
    return kernel * maps.std() / functional.conv2d(maps, kernel, padding=1).std()


@torch.no_grad()
def fit_projection(network: FNet, palms: Palms) -> None:
    """Keep the directions in which palms differ most, measured against how one palm's shots differ."""
    rng, weight, batches = np.random.default_rng(0), network.projection_head.weight, []
    for _ in range(min(BATCHES, len(palms.odds))):
        views = []
        for mirrored, *shots in palms.draw_pairs(rng, PAIRS):
            skin = Skin.draw(rng, mirrored)
            views += [
                print_view(rng, s.lines, skin.pose(rng, POSE_SPREAD), PRINT_SIDE, skin.pigment).picture
                for s in shots
            ]
        rois = torch.from_numpy(np.array(views, np.float32))[:, None].to(weight.device)
        batches.append(functional.normalize(network.local_features(network.print_branch(rois)[2])))
    rows = torch.cat(batches)
    within = whitening_matrix(rows[::2] - rows[1::2], SHOT_DAMPING)
    variances, directions = torch.linalg.eigh(((rows[::2] + rows[1::2]) @ within).T.cov())
    gains = (variances / variances.mean() + DESCRIPTOR_DAMPING).rsqrt()
    kept = (directions * gains)[:, -DESCRIPTOR_SIZE:].T @ within
    # Turned at random, so that each dimension counts alike: a search by signs and 8-bit levels need that.
    turn = np.linalg.qr(rng.standard_normal((DESCRIPTOR_SIZE, DESCRIPTOR_SIZE)))[0]
    weight.copy_(torch.from_numpy(turn).to(kept) @ kept)

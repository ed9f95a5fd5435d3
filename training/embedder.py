"""Teaching FNet its descriptor, its line codes, and what is a palm's own skin."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..calib.effects import marks
from ..models.fnet import PRINT_SIDE, VEIN_SIDE, FNet
from ..runtime.geometry import Box, Floats, square
from .common_lines import fit_common_lines
from .data.crops import Palms
from .data.views import CELLS, Skin, View, blank_view, clean_view, print_view, random_pose, vein_view
from .losses import code_loss, pair_loss
from .objective import Batch, Objective
from .whitening import PRINT_DAMPING, VEIN_DAMPING, fit_projection

# What else each batch shows, to be judged but not recognised, and whether it is covered or no palm at all.
# Not a number stands for either.
UNNAMED = {"palm": (0, 0), "back": (np.nan, 1), "glove": (1, np.nan), "no_hand": (np.nan, 1)}
UNNAMED_DRAWS = ("palm",) * 4 + ("back",) * 3 + ("glove", "glove", "no_hand")


def stacked(views: Sequence[Floats], side: int) -> Tensor:
    return torch.from_numpy(np.array(views, np.float32).reshape(-1, 1, side, side))


def draw_marks(rng: Generator, pairs: int) -> list[marks.Mark | None]:
    """For each shot. One mark is on several palms, which must not match for it, and never on both shots."""
    chosen: list[marks.Mark | None] = [None] * (2 * pairs)
    shared = marks.ink(rng) if rng.random() < 0.85 else marks.patch(rng)
    for pair in range(pairs):
        shot, choice = 2 * pair + pair % 2, rng.random()
        if pair < pairs // 5:
            chosen[shot] = shared
        elif choice < 0.16:
            chosen[shot] = marks.ink(rng) if choice < 0.08 else marks.patch(rng)
    return chosen


def skin_target(view: View, covered: float = 0, other: float = 0) -> Floats:
    levels = (
        np.array([covered, view.dirt, other], np.float32)[:, None, None].repeat(CELLS, 1).repeat(CELLS, 2)
    )
    levels[0] = np.maximum(levels[0], view.covered)
    return levels


def unnamed_views(rng: Generator, palms: Palms) -> list[tuple[Floats, Floats]]:
    """Each with its skin target. The first is a drawn glove."""
    _, crop, _ = palms.draw_pairs(rng, 1)[0]
    view = print_view(rng, crop.lines, random_pose(rng, False), PRINT_SIDE, mark=marks.glove(rng))
    views = [(view.picture, skin_target(view, 1, np.nan))]
    for shows in UNNAMED_DRAWS:
        if crops := palms.unnamed.get(shows):
            pose = random_pose(rng, rng.random() < 0.5, spread=1.5)
            view = print_view(rng, crops[rng.integers(len(crops))], pose, PRINT_SIDE)
            views.append((view.picture, skin_target(view, *UNNAMED[shows])))
    return views


def pair_weights(skin_targets: Tensor) -> Tensor:
    """A pair with little bare skin in common has nothing to teach about matching."""
    bare = 1 - skin_targets[:, 0].mean((1, 2))
    return (3 * (bare[::2] * bare[1::2] - 0.35)).clamp(0, 1)


def skin_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Dirt and what is no palm are judged over the whole crop, where they are far plainer than in a cell."""
    targets, known = targets.nan_to_num(), ~targets.isnan()
    cells = functional.binary_cross_entropy_with_logits(logits, targets, known.float(), reduction="none")
    whole = functional.binary_cross_entropy_with_logits(
        logits[:, 1:].mean((2, 3)), targets[:, 1:, 0, 0], known[:, 1:, 0, 0].float()
    )
    return 4 * cells[:, 0].mean() + 0.5 * cells[:, 1:].mean() + 2 * whole


def infrared_loss(logits: Tensor, count: int) -> Tensor:
    """The first `count` are of infrared pictures, and the rest of colour ones."""
    targets = (torch.arange(len(logits), device=logits.device) < count).float()
    return 0.3 * functional.binary_cross_entropy_with_logits(logits[:, 0].float(), targets)


class EmbedderObjective(Objective):
    network: FNet

    def __init__(self, network: FNet, palms: Palms, batch_size: int) -> None:
        super().__init__()
        self.network, self.palms, self.pair_count = network, palms, batch_size // 2

    def draw(self, rng: Generator) -> Batch:
        """Pairs lie side by side. `copies` show prints to the vein branch, which must not be fooled."""
        views: list[View] = []
        veins, copies, fused = [], [], []
        with_veins: list[int] = []
        pairs = self.palms.draw_pairs(rng, self.pair_count)
        marked = draw_marks(rng, len(pairs))
        for mirrored, first, second in pairs:
            skin, has_veins = Skin.draw(rng, mirrored), first.veins is not None and second.veins is not None
            # Many shots go unfused, so that a palm has one descriptor with or without infrared.
            fuse = rng.random() < 0.6
            # The other pairs' are turned and zoomed, which makes new veins of the few that there are.
            change = Box(0, 0, 1, 0) if fuse else Box(0, 0, rng.uniform(0.9, 1.3), 90 * int(rng.integers(4)))
            for crop in (first, second):
                pose = skin.pose(rng)
                in_ir = (pose @ square(random_pose(rng, False, 0.6)) @ square(change.axes())).astype(
                    np.float32
                )
                if has_veins and crop.veins is not None:
                    veins.append(vein_view(rng, crop.veins, in_ir, VEIN_SIDE))
                    with_veins.append(len(views))
                    fused.append(fuse and rng.random() < 0.6)
                if crop is first and (has_veins or rng.random() < 0.2):
                    copies.append(vein_view(rng, crop.lines, in_ir, VEIN_SIDE))
                views.append(print_view(rng, crop.lines, pose, PRINT_SIDE, skin.pigment, marked[len(views)]))
        judged = [(view.picture, skin_target(view)) for view in views] + unnamed_views(rng, self.palms)
        pictures, targets = zip(*judged, strict=True)
        return {
            "prints": stacked([*pictures, blank_view(rng, PRINT_SIDE)], PRINT_SIDE),
            "skin": torch.from_numpy(np.array(targets)),
            "veins": stacked([*veins, *copies, blank_view(rng, VEIN_SIDE)], VEIN_SIDE),
            "with_veins": torch.tensor(with_veins, dtype=torch.long),
            "fused": torch.tensor(fused, dtype=torch.bool),
            "shots": torch.tensor(len(views)),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        network, shots, with_veins = self.network, int(batch["shots"]), batch["with_veins"]
        codes, skin, features = network.print_branch(batch["prints"])
        weights = pair_weights(batch["skin"][:shots])
        losses = {
            "print": code_loss(codes[:shots:2], codes[1:shots:2], weights),
            "skin": skin_loss(skin[:-1], batch["skin"]),
            "blank": 0.3 * codes[-1].abs().mean(),
        }
        features = features[:shots]
        if (count := len(with_veins)) > 2:
            codes, veins = network.vein_branch(padded(batch["veins"]))
            end = len(batch["veins"]) - 1
            losses["veins"] = 0.5 * code_loss(
                torch.cat([codes[:count:2], codes[count:end]]), codes[1:count:2]
            )
            losses["blank"] += 0.3 * codes[end].abs().mean()
            losses["infrared"] = infrared_loss(network.infrared_head(veins[:end].mean((2, 3))), count)
            selected = network.selection(features[with_veins], veins[:count])
            features = features.index_add(0, with_veins, selected * batch["fused"][:, None, None, None])
        local = functional.normalize(network.local_features(features).float())
        losses["descriptor"] = pair_loss(local[::2] @ local[1::2].T, -1, weights)
        return losses

    def settle(self) -> None:
        prints, veins = self.palms.by_camera()
        lines, vessels = self.network.print_branch, self.network.vein_branch
        fit_common_lines(
            lines.common_head, lines, prints, partial(clean_view, side=PRINT_SIDE), PRINT_DAMPING
        )
        # Infrared shows the palm's shape and main creases too, and the prints have more examples of those.
        fit_common_lines(
            vessels.common_head, vessels, 2 * veins + prints, partial(vein_view, side=VEIN_SIDE), VEIN_DAMPING
        )

    def finish(self) -> None:
        fit_projection(self.network, self.palms)


def padded(batch: Tensor) -> Tensor:
    """Filled up with its own first rows. A CPU prepares its kernels anew for every size of batch."""
    return batch[torch.arange(-(-len(batch) // 8) * 8) % len(batch)]

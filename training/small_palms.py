"""Teaching LPCANet to describe palms of few pixels, in a trained FNet's terms if there is one."""

from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..calib.effects.camera import log_uniform
from ..models.fnet import PRINT_SIDE, FNet
from ..models.lpcanet import SMALL_SIDE, SmallEmbedder
from ..runtime.geometry import Floats, Image
from .common_lines import fit_common_lines
from .data.crops import Palms
from .data.views import Skin, blank_view, clean_view, coarsened, disturbed, exposed, relief, vein_view, warp
from .embedder import (
    draw_marks,
    infrared_loss,
    padded,
    pair_weights,
    skin_loss,
    skin_target,
    stacked,
    unnamed_views,
)
from .losses import code_loss, pair_loss
from .objective import Batch, Objective
from .whitening import PRINT_DAMPING, VEIN_DAMPING

FEWEST_PIXELS = 11


def codes_loss(first: Tensor, second: Tensor, near: Tensor | None, weights: Tensor | float = 1) -> Tensor:
    if near is None:
        return code_loss(first, second, weights)
    matching = code_loss(first, second, weights) + code_loss(first, near, weights)
    return matching / 2 + functional.mse_loss(second, near)


class SmallObjective(Objective):
    """With a teacher, a far palm's template can be compared with one enrolled from near."""

    network: SmallEmbedder

    def __init__(self, network: SmallEmbedder, palms: Palms, batch_size: int, teacher: FNet | None) -> None:
        super().__init__()
        self.network, self.palms, self.pair_count = network, palms, batch_size // 2
        self.teacher = teacher and teacher.requires_grad_(False)
        if teacher:
            network.common_head.load_state_dict(teacher.print_branch.common_head.state_dict())
            network.vein_branch.common_head.load_state_dict(teacher.vein_branch.common_head.state_dict())

    def draw(self, rng: Generator) -> Batch:
        """Pairs lie side by side. The teacher sees the second of each at full size, in the same pose."""
        prints, targets, veins, copies, near_prints, near_veins = (list[Floats]() for _ in range(6))
        pairs = self.palms.draw_pairs(rng, self.pair_count)
        # Marks and dirt show only on the larger of these palms.
        marked = draw_marks(rng, len(pairs))
        for index, (mirrored, first, second) in enumerate(pairs):
            skin, shots_marks = Skin.draw(rng, mirrored), marked[2 * index : 2 * index + 2]
            fewest = 24 if any(shots_marks) else FEWEST_PIXELS
            pixels = round(log_uniform(rng, fewest, 16 if fewest < 16 and rng.random() < 0.6 else 48))
            has_veins = first.veins is not None and second.veins is not None
            for crop, mark in zip((first, second), shots_marks, strict=True):
                pose = skin.pose(rng, 0.7)
                relative = relief(rng, warp(rng, crop.lines, pose, PRINT_SIDE), skin.pigment)
                view = disturbed(rng, relative, mark, is_dirty=pixels > 24 and rng.random() < 0.15)
                prints.append(coarsened(rng, view.picture, pixels))
                targets.append(skin_target(view))
                shown = [(crop.veins, veins), (crop.lines, copies)] if has_veins else []
                for image, views in shown[: 1 + (crop is first)]:
                    picture = exposed(
                        rng, warp(rng, cast(Image, image), pose, PRINT_SIDE), log_uniform(rng, 0.01, 0.05)
                    )
                    views.append(coarsened(rng, picture, pixels))
                if rng.random() < 0.4:
                    pixels = round(log_uniform(rng, max(fewest, 16), PRINT_SIDE))
            near_prints.append(clean_view(rng, second.lines, pose, PRINT_SIDE))
            if has_veins:
                near_veins.append(vein_view(rng, cast(Image, second.veins), pose, SMALL_SIDE))
        for picture, target in unnamed_views(rng, self.palms):
            prints.append(coarsened(rng, picture, round(log_uniform(rng, 20, PRINT_SIDE))))
            targets.append(target)
        return {
            "prints": stacked([*prints, blank_view(rng, SMALL_SIDE)], SMALL_SIDE),
            "skin": torch.from_numpy(np.array(targets)),
            "veins": stacked([*veins, *copies, blank_view(rng, SMALL_SIDE)], SMALL_SIDE),
            "near_prints": stacked(near_prints, PRINT_SIDE),
            "near_veins": stacked(near_veins, SMALL_SIDE),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        descriptors, prints, skin = self.network.describe(batch["prints"])
        shots, count = 2 * len(batch["near_prints"]), 2 * len(batch["near_veins"])
        descriptors, weights = descriptors[:shots].float(), pair_weights(batch["skin"][:shots])
        losses = {"blank": 0.3 * prints[-1].abs().mean(), "skin": 0.7 * skin_loss(skin[:-1], batch["skin"])}
        near_prints = near_veins = None
        if self.teacher:
            near_prints, _, features = self.teacher.eval().print_branch(batch["near_prints"])
            near_veins = (
                self.teacher.vein_branch(padded(batch["near_veins"]))[0][: count // 2] if count else None
            )
            losses["imitation"] = 2 * (
                1 - (descriptors[1::2] * self.teacher.describe(features)).sum(1).mean()
            )
        else:
            losses["descriptor"] = 0.5 * pair_loss(descriptors[::2] @ descriptors[1::2].T, 1, weights)
        losses["print"] = codes_loss(prints[:shots:2], prints[1:shots:2], near_prints, weights)
        if count > 2:
            veins, infrared = self.network.describe_veins(padded(batch["veins"]))
            end = len(batch["veins"]) - 1
            shown = torch.cat([veins[:count:2], veins[count:end]])
            losses["veins"] = 0.5 * codes_loss(shown, veins[1:count:2], near_veins)
            losses["infrared"] = infrared_loss(infrared[:end], count)
            losses["blank"] += 0.3 * veins[end].abs().mean()
        return losses

    def settle(self) -> None:
        if self.teacher is None:
            (prints, veins), network = self.palms.by_camera(), self.network
            fit_common_lines(
                network.common_head,
                network.describe,
                prints,
                partial(clean_view, side=SMALL_SIDE),
                PRINT_DAMPING,
            )
            vessels = network.vein_branch
            fit_common_lines(
                vessels.common_head, vessels, veins, partial(vein_view, side=SMALL_SIDE), VEIN_DAMPING
            )

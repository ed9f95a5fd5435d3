"""The LPCANet paper's experiment: a classifier that learns palms on one visit and names them on the next."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..calib.effects.camera import relight, smooth_noise
from ..calib.manifest import Sample
from ..calib.splits import first_visit
from ..engines.errors import PalmEdgeError
from ..models.lpcanet import LPCANet, LpcaSizes
from ..runtime.geometry import Floats
from ..runtime.images import read_image
from ..runtime.recognition.windows import to_grey
from .data.crops import STORED_SIDE, stored_crop
from .data.views import random_pose, warp
from .embedder import stacked
from .loop import Plan, data_digest, fit, processes
from .objective import Batch, Objective

BATCH_SIZE, LEARNING_RATE = 64, 8e-3


class ClassifierObjective(Objective):
    network: LPCANet

    def __init__(self, sizes: LpcaSizes, samples: list[Sample], pixels: int) -> None:
        super().__init__()
        self.classes = {palm: index for index, palm in enumerate(sorted({sample.palm for sample in samples}))}
        self.network = LPCANet(sizes, len(self.classes))
        self.crops = [
            (stored_crop(read_image(sample.rgb), None), self.classes[sample.palm]) for sample in samples
        ]
        # The stem halves its input, and the contrast filter works in steps of four.
        self.pixels, self.side = pixels, max(24, -(-pixels // 4) * 4)

    def coarse(self, picture: Floats) -> Floats:
        small = cv2.resize(picture, (self.pixels, self.pixels), interpolation=cv2.INTER_AREA).round()
        return cv2.resize(small, (self.side, self.side), interpolation=cv2.INTER_CUBIC).astype(np.float32)

    def draw(self, rng: Generator) -> Batch:
        crops, labels = zip(
            *(self.crops[i] for i in rng.integers(len(self.crops), size=BATCH_SIZE)), strict=True
        )
        views = [warp(rng, crop, random_pose(rng, False, spread=1.2), STORED_SIDE // 2) for crop in crops]
        rois = stacked(
            [
                self.coarse(
                    relight(rng, view, 0.2) * np.exp(rng.uniform(0, 0.08) * smooth_noise(rng, view.shape, 10))
                )
                for view in views
            ],
            self.side,
        )
        return {"rois": rois, "labels": torch.tensor(labels)}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, _ = self.network(batch["rois"])
        return {"class": functional.cross_entropy(logits, batch["labels"], label_smoothing=0.1)}

    @torch.no_grad()
    def count_right(self, samples: list[Sample]) -> int:
        views = [self.coarse(to_grey(read_image(sample.rgb)).astype(np.float32)) for sample in samples]
        network = self.network.cpu().eval()
        guesses = torch.cat(
            [network(rois)[0].argmax(1) for rois in torch.split(stacked(views, self.side), 256)]
        )
        return int((guesses == torch.tensor([self.classes[sample.palm] for sample in samples])).sum())


def closed_set_accuracy(
    samples: list[Sample], sizes: LpcaSizes, pixels: int, steps: int, seed: int, folder: Path
) -> tuple[int, int]:
    """How many later-visit crops are named rightly, and how many there are."""
    crops, visit = [s for s in samples if s.palm and s.kind == "roi"], first_visit(samples)
    learnt = [sample for sample in crops if sample.session == visit]
    known = {sample.palm for sample in learnt}
    tested = [sample for sample in crops if sample.session != visit and sample.palm in known]
    if not tested:
        raise PalmEdgeError(
            "this needs palm crops from two visits; give a manifest with two values of `session`"
        )
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    objective = ClassifierObjective(sizes, learnt, pixels)
    state = folder / f"lpcanet-{sizes.depth}x{sizes.stem}-{sizes.pooling}-{pixels}px.state"
    with processes() as device:
        fit(objective, Plan(steps, BATCH_SIZE, LEARNING_RATE, seed, data_digest(learnt)), state, device)
    return objective.count_right(tested), len(tested)

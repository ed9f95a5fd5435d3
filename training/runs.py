"""A training run's folder: each part trains and resumes alone, and the finished ones make a checkpoint."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import torch
from filelock import FileLock
from torch import nn

from ..calib.manifest import Sample
from ..engines.errors import PalmEdgeError
from ..models.aligner import Aligner
from ..models.checkpoint import Checkpoint, digest, read_tensors
from ..models.dnet import DNet
from ..models.fnet import FNet
from ..models.lpcanet import SmallEmbedder
from ..models.presets import Design
from ..models.published import PaperDNet
from .aligner import AlignerObjective
from .data.crops import Palms
from .data.scenes import SceneComposer
from .detector import DetectorObjective
from .embedder import EmbedderObjective
from .loop import Plan, data_digest, fit, processes, rank
from .objective import Objective
from .published import PaperObjective, load_imagenet
from .small_palms import SmallObjective

log = logging.getLogger(__name__)


class Recipe(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float = 4e-3


# `bpfnet-paper` shares its features, so it trains whole.
WHOLE = "whole"
RECIPES = {
    "detector": Recipe(34000, 32),
    "aligner": Recipe(40000, 48),
    "embedder": Recipe(11500, 64),
    "small": Recipe(2400, 48),
    WHOLE: Recipe(30000, 64, 1e-2),
}


@dataclass(frozen=True)
class Run:
    """Settings left at None are each part's own."""

    folder: Path
    data_sets: list[list[Sample]]
    design: Design
    start_from: Path | None = None
    seed: int = 0
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    own_rig: bool = False
    imagenet: bool = True

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.data_sets for sample in samples]

    @cached_property
    def composer(self) -> SceneComposer:
        return SceneComposer(self.data_sets)

    @cached_property
    def palms(self) -> Palms:
        return Palms(self.data_sets)

    def train(self, parts: list[str]) -> Path | None:
        """No parts means all. Returns the checkpoint, or None while it lacks a part."""
        checkpoint = self.starting_point()
        known = self.parts_of(checkpoint)
        if unknown := set(parts) - known.keys():
            raise PalmEdgeError(
                f"{self.design.model} has no part {min(unknown)!r}; choose from {', '.join(known)}"
            )
        parts = [part for part in known if part in parts or not parts]
        for part in parts:
            self.check_data(part)
        cv2.setNumThreads(0)
        self.folder.mkdir(parents=True, exist_ok=True)
        with processes() as device:
            for part in parts:
                steps, batch_size, rate = RECIPES[part]
                steps, batch_size = self.steps or steps, self.batch_size or batch_size
                torch.manual_seed(self.seed)
                objective = self.objective(checkpoint, part, batch_size)
                schedule = Plan(
                    steps, batch_size, self.learning_rate or rate, self.seed, data_digest(self.samples)
                )
                fit(objective, schedule, self.state_file(part), device)
        return self.assemble(checkpoint) if rank() == 0 else None

    def starting_point(self) -> Checkpoint:
        torch.manual_seed(self.seed)
        if self.start_from:
            checkpoint = Checkpoint.load(self.start_from).as_model(self.design.model)
            if "refiner" in checkpoint.parts:
                raise PalmEdgeError(
                    f"{self.start_from} is of release 0.1, whose networks export but train no further; "
                    "train from nothing, or give --from bundled"
                )
            return checkpoint
        checkpoint = Checkpoint.untrained(self.design)
        detector = checkpoint.parts["detector"]
        if self.imagenet and isinstance(detector, PaperDNet) and not self.state_file(WHOLE).exists():
            load_imagenet(detector.backbone)
        return checkpoint

    def parts_of(self, checkpoint: Checkpoint) -> dict[str, nn.Module]:
        if self.design.shares_features:
            return {WHOLE: checkpoint.parts}
        return dict(checkpoint.design.parts().items()) | dict(checkpoint.parts.items())

    def check_data(self, part: str) -> None:
        framed = {s.palm for s in self.samples if s.palm and s.kind == "frame" and s.box}
        cropped = {s.palm for s in self.samples if s.palm and s.kind == "roi"}
        if part in ("detector", "aligner"):
            if not any(s.box and s.shows == "palm" for s in self.samples):
                raise PalmEdgeError(f"the {part} needs whole frames; add some, or give --part embedder")
        elif len(framed | cropped) < 2:
            raise PalmEdgeError("telling palms apart takes two or more; add palms")
        if self.own_rig and not any(sample.ir_box for sample in self.samples):
            raise PalmEdgeError(
                "--own-rig needs pairs of colour and infrared frames; add some, or leave it out"
            )

    def objective(self, checkpoint: Checkpoint, part: str, batch_size: int) -> Objective:
        if part == WHOLE:
            return PaperObjective(checkpoint.parts, checkpoint.design.paper.frame, self.samples, batch_size)
        network = self.parts_of(checkpoint)[part]
        if isinstance(network, DNet):
            return DetectorObjective(network, self.composer, batch_size)
        if isinstance(network, Aligner):
            return AlignerObjective(network, self.composer, batch_size)
        if isinstance(network, FNet):
            return EmbedderObjective(network, self.palms, batch_size)
        teacher = None
        if part == "small":
            teacher = cast(FNet, checkpoint.parts["embedder"])
            if not self.take_finished("embedder", teacher) and not self.start_from:
                raise PalmEdgeError("the part for small palms learns from the embedder; train that first")
        return SmallObjective(cast(SmallEmbedder, network), self.palms, batch_size, teacher)

    def state_file(self, part: str) -> Path:
        return self.folder / f"{part}.state"

    def assemble(self, checkpoint: Checkpoint) -> Path | None:
        with FileLock(self.folder / ".lock"):
            parts = self.parts_of(checkpoint)
            trained = {part for part, network in parts.items() if self.take_finished(part, network)}
            if not self.start_from and (missing := parts.keys() - trained - {"small"}):
                log.info("Still to train into %s: %s", self.folder, ", ".join(sorted(missing)))
                return None
            if "small" in trained and self.taught_by(parts["embedder"]):
                checkpoint.parts["small"] = parts["small"]
            elif "small" in checkpoint.parts and "embedder" in trained:
                log.info("Small palms are refused until `--part small` has learnt from this embedder")
                del checkpoint.parts["small"]
            if trained & {"detector", WHOLE}:
                checkpoint.own_rig = self.own_rig
            path = self.folder / f"{self.design.model}.safetensors"
            checkpoint.save(path)
            return path

    def taught_by(self, embedder: nn.Module) -> bool:
        tensors, _ = read_tensors(self.state_file("small"))
        own = embedder.state_dict()
        return digest({name: tensors[f"teacher.{name}"] for name in own}) == digest(own)

    def take_finished(self, part: str, network: nn.Module) -> bool:
        if not self.state_file(part).exists():
            return False
        tensors, facts = read_tensors(self.state_file(part))
        if facts["step"] < facts["schedule"]["steps"]:
            return False
        network.load_state_dict({name: tensors[f"network.{name}"] for name in network.state_dict()})
        return True

"""The paper's recipe for `bpfnet-paper`: ImageNet weights, DNet alone, then all losses together."""

import math
import re
from collections import defaultdict

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from ..calib.manifest import Sample
from ..engines.errors import PalmEdgeError
from ..models.fnet import DESCRIPTOR_SIZE
from ..models.layers import at_peak, cell_centres
from ..models.published import STRIDE, PaperDNet, PaperFNet, ResNet18
from ..runtime.geometry import Pose, inverse
from ..runtime.images import read_image
from ..runtime.model.spec import FORMAT_1
from ..runtime.recognition.embedding import crop_view, palm_view
from ..runtime.recognition.one_pass import fitted_frame, framed_crop
from ..runtime.recognition.windows import Pyramid
from .losses import ArcMargin, code_loss, focal_loss, heat_map, two_bin_loss
from .objective import Batch, Objective

IMAGENET = "timm/resnet18.a1_in1k"
DETECTION_ONLY = 0.15
# From the usual names of ResNet's tensors to ours.
RENAMES = (
    (r"^conv1", "stem.0"),
    (r"^bn1", "stem.1"),
    (r"^layer(\d)", lambda found: f"layers.{int(found[1]) - 1}"),
    (r"conv(\d)", lambda found: f"branch.{int(found[1]) - 1}.0"),
    (r"bn(\d)", lambda found: f"branch.{int(found[1]) - 1}.1"),
    (r"downsample", "shortcut"),
)


def load_imagenet(backbone: ResNet18) -> None:
    from huggingface_hub import hf_hub_download

    try:
        tensors = load_file(hf_hub_download(IMAGENET, "model.safetensors"))
    except OSError as error:
        raise PalmEdgeError(f"cannot download {IMAGENET}; go online, or give --no-imagenet") from error
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    renamed["stem.0.weight"] = renamed["stem.0.weight"].flip(1)  # Frames are BGR.
    backbone.load_state_dict({name: renamed[name] for name in backbone.state_dict()})


class PaperObjective(Objective):
    """Equation 7. As in the paper, there is no augmentation."""

    def __init__(
        self, parts: nn.ModuleDict, frame: tuple[int, int], samples: list[Sample], batch_size: int
    ) -> None:
        super().__init__()
        self.network, self.frame, self.pair_count = parts, frame, batch_size // 2
        by_palm = defaultdict(list)
        for sample in samples:
            if sample.palm and (sample.box or sample.kind == "roi"):
                by_palm[sample.palm].append(sample)
        self.palms = list(by_palm.values())
        self.arc_margin = ArcMargin(DESCRIPTOR_SIZE, len(self.palms))

    def example(self, sample: Sample) -> dict[str, object]:
        bgr = read_image(sample.rgb)
        ir = (
            read_image(sample.ir, grey=True)
            if sample.ir and (sample.ir_box or sample.kind == "roi")
            else None
        )
        disparity = np.zeros(2)
        if sample.kind == "roi" or sample.box is None:
            (frame, box), veins = (
                framed_crop(bgr, self.frame),
                crop_view(bgr if ir is None else ir, FORMAT_1.layout),
            )
        else:
            frame, to_frame = fitted_frame(bgr, self.frame)
            in_ir = sample.ir_box or sample.box
            box = sample.box.transformed(inverse(to_frame))
            veins = palm_view(Pyramid(bgr if ir is None else ir), Pose(in_ir), FORMAT_1.layout)
            disparity = (
                np.array([in_ir.x - sample.box.x, in_ir.y - sample.box.y]) * box.size / sample.box.size
            )
        return {
            "frames": frame[0],
            "boxes": np.array([box.x, box.y, box.size, math.radians(box.angle), *disparity], np.float32),
            "is_frame": sample.kind == "frame",
            "vein_windows": veins.pixels[0],
            "vein_boxes": veins.box[0],
            "has_veins": np.full(1, ir is not None, np.float32),
        }

    def draw(self, rng: Generator) -> Batch:
        """Two shots of each palm, side by side."""
        labels = rng.choice(len(self.palms), min(self.pair_count, len(self.palms)), replace=False)
        shots = (self.palms[label] for label in labels)
        examples = [
            self.example(own[i]) for own in shots for i in rng.choice(len(own), 2, replace=len(own) < 2)
        ]
        batch = {
            key: torch.from_numpy(np.array([example[key] for example in examples])) for key in examples[0]
        }
        return batch | {"labels": torch.from_numpy(labels.repeat(2))}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        detector, embedder = self.network.children()
        assert isinstance(detector, PaperDNet) and isinstance(embedder, PaperFNet)
        maps, features = detector.maps(batch["frames"].float())
        truth, framed = batch["boxes"], batch["is_frame"]
        cells = truth[..., None, None] / STRIDE
        heat = heat_map(cells[:, :2] - cell_centres(maps.centre), cells[:, 2:3])
        losses = {}
        if framed.any():
            size, disparity, rotation = (at_peak(found.float(), heat)[framed] for found in maps[1:])
            wanted = truth[framed]
            losses = {
                "centre": focal_loss(maps.centre[framed].float(), heat[framed]),
                "rotation": 0.1 * two_bin_loss(rotation, wanted[:, 3]),
                "size": 0.1 * functional.l1_loss(size, wanted[:, 2:3].expand(-1, 2) / STRIDE),
                "disparity": 0.1 * functional.l1_loss(disparity, wanted[:, 4:] / STRIDE),
            }
        if progress >= DETECTION_ONLY or not losses:
            # A ready-cut crop has no box to find. Detached, or the descriptor's loss spins the angle away.
            boxes = torch.where(framed[:, None], at_peak(maps.boxes(), heat).detach(), truth)
            boxes = torch.cat([boxes[:, :3], torch.rad2deg(boxes[:, 3:4])], 1)
            descriptors, prints, veins = embedder(
                features, boxes, batch["vein_windows"], batch["vein_boxes"], batch["has_veins"]
            )
            losses["descriptor"] = self.arc_margin(descriptors, batch["labels"])
            both = batch["has_veins"].view(-1, 2).all(1)
            losses["print"] = 0.1 * code_loss(prints[::2], prints[1::2])
            if both.sum() > 1:
                losses["veins"] = 0.1 * code_loss(veins[::2][both], veins[1::2][both])
        return losses

    def optimizers(self) -> list[Optimizer]:
        return [torch.optim.SGD(self.parameters(), momentum=0.9, weight_decay=5e-4)]

    def rate_share(self, progress: float) -> float:
        return 0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2

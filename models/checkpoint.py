"""Checkpoints: safetensors files with their configuration inside. Nothing here unpickles."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from .lpcanet import LpcaSizes
from .presets import Design, EdgeSizes
from .published import PaperSizes

FORMAT = 2
BUNDLED_CHECKPOINT = Path(__file__).parent / "bundled" / "bpfnet.safetensors"


class CheckpointError(OSError):
    """A file that cannot serve as a checkpoint. The message names the cause and the cure."""


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, object]) -> None:
    partial = path.with_suffix(".partial")
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    save_file(packed, partial, {"palm_edge": json.dumps({"format": FORMAT, **facts})})
    partial.replace(path)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["palm_edge"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"cannot read {path} as a checkpoint ({error}); give a .safetensors file from `palm-edge train`"
        ) from error
    if facts["format"] > FORMAT:
        raise CheckpointError(f"{path} comes from a newer palm-edge; upgrade to open it")
    return tensors, facts


def digest(tensors: Mapping[str, Tensor]) -> str:
    weights = hashlib.sha256()
    for name in sorted(tensors):
        weights.update(tensors[name].cpu().contiguous().numpy().tobytes())
    return weights.hexdigest()


@dataclass
class Checkpoint:
    """`own_rig` says that the disparity head learnt the rig that the model will run on."""

    design: Design
    parts: nn.ModuleDict
    own_rig: bool = False

    @classmethod
    def untrained(cls, design: Design) -> "Checkpoint":
        return cls(design, design.parts())

    def as_model(self, model: str) -> "Checkpoint":
        """A bpfnet's part for small palms is an lpcanet's embedder, and serves as one alone."""
        if model == self.design.model:
            return self
        if model != "lpcanet" or "small" not in self.parts:
            raise CheckpointError(f"this checkpoint holds no {model}; give --model {self.design.model}")
        parts = nn.ModuleDict({name: part for name, part in self.parts.items() if name != "small"})
        parts["embedder"] = self.parts["small"]
        return Checkpoint(replace(self.design, model=model), parts, self.own_rig)

    def save(self, path: Path) -> None:
        """Kernels and matrices, which are nearly all of it, are rounded to 16 bits."""
        tensors = {name: t.half() if t.ndim > 1 else t for name, t in self.parts.state_dict().items()}
        write_tensors(path, tensors, {"design": asdict(self.design), "own_rig": self.own_rig})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        tensors, facts = read_tensors(path)
        try:
            told = facts["design"]
            sizes = EdgeSizes(**told["edge"]), LpcaSizes(**told["lpcanet"]), PaperSizes(**told["paper"])
            design = Design(told["model"], *sizes)
            parts = design.parts()
            if "small" in parts and not any(name.startswith("small.") for name in tensors):
                del parts["small"]
            parts.load_state_dict(tensors)
            return cls(design, parts.eval(), facts["own_rig"])
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise CheckpointError(f"{path} is no whole model; give a run's .safetensors file") from error

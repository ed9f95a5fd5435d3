"""The models by name. Each is a few parts, and each part is a graph of its own."""

from dataclasses import dataclass, field, replace

from torch import nn

from . import format1
from .aligner import Aligner
from .dnet import DNet
from .fnet import FNet
from .lpcanet import LpcaSizes, SmallEmbedder
from .published import PaperDNet, PaperFNet, PaperSizes


@dataclass(frozen=True)
class EdgeSizes:
    """Channels, stage by stage. A branch's last number is the depth of its line code."""

    detector: tuple[int, ...] = (24, 32, 64)
    aligner: tuple[int, ...] = (16, 32, 48, 80)
    print_branch: tuple[int, ...] = (16, 32, 64, 16)
    vein_branch: tuple[int, ...] = (24, 32, 8)
    trunk: int = 96
    refiner: tuple[int, ...] = ()
    """Only the networks of format 1 have one, in place of the aligner."""


@dataclass(frozen=True)
class Design:
    model: str = "bpfnet"
    edge: EdgeSizes = field(default_factory=EdgeSizes)
    lpcanet: LpcaSizes = field(default_factory=LpcaSizes)
    paper: PaperSizes = field(default_factory=PaperSizes)

    @property
    def shares_features(self) -> bool:
        return self.model == "bpfnet-paper"

    def at_depth(self, depth: int) -> "Design":
        return replace(self, lpcanet=replace(self.lpcanet, depth=depth))

    def parts(self) -> nn.ModuleDict:
        if self.shares_features:
            return nn.ModuleDict({"detector": PaperDNet(self.paper), "embedder": PaperFNet(self.paper)})
        edge, is_old = self.edge, bool(self.edge.refiner)
        if is_old:
            parts = nn.ModuleDict(
                {"detector": format1.DNet(edge.detector), "refiner": format1.Refiner(edge.refiner)}
            )
        else:
            parts = nn.ModuleDict({"detector": DNet(edge.detector), "aligner": Aligner(edge.aligner)})
        if self.model == "bpfnet":
            parts["embedder"] = (format1.FNet if is_old else FNet)(
                edge.print_branch, edge.vein_branch, edge.trunk
            )
        small = (format1.SmallEmbedder if is_old else SmallEmbedder)(self.lpcanet)
        parts["small" if self.model == "bpfnet" else "embedder"] = small
        return parts


PRESETS = {
    "bpfnet": Design(),
    "lpcanet": Design("lpcanet"),
    "bpfnet-paper": Design("bpfnet-paper"),
    "lpcanet-paper": Design("lpcanet-paper", lpcanet=LpcaSizes(stem=64, widths=(64, 128, 256, 512))),
}

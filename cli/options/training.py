"""What the commands that need PyTorch share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class Model(str, Enum):
    bpfnet = "bpfnet"
    lpcanet = "lpcanet"
    bpfnet_paper = "bpfnet-paper"
    lpcanet_paper = "lpcanet-paper"


class Depth(str, Enum):
    shallow = "50"
    middle = "101"
    deep = "152"


RunFolder = Annotated[Path, typer.Option(help="The run's folder. The same command again resumes it.")]
DepthOption = Annotated[Depth, typer.Option(help="LPCANet's depth.")]
Seed = Annotated[int, typer.Option(min=0)]
Detector = Annotated[str, typer.Option(help="The model that finds the palm in frames with no box.")]

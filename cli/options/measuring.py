"""The options of the commands that measure or fit a model."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[str, typer.Option("--model", help="A bundled model's name, or an exported folder.")]
ModelOutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", show_default="exports/NAME, or the model's own folder")
]
RigOption = Annotated[
    Path | None,
    typer.Option("--rig", help="A rig calibration.", show_default="find the palm in the infrared frame"),
]
NoIrOption = Annotated[bool, typer.Option("--no-ir", help="Leave the infrared pictures out.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one line of JSON.")]

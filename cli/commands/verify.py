"""`palm-edge verify`."""

from typing import Annotated

import typer

from ...runtime.settings import Settings
from ..options.settings import DECIDING, Image, InfraredImage, with_settings
from ..process import quick_start

app = typer.Typer()


@app.command("verify")
@with_settings(*DECIDING)
def verify(
    settings: Settings,
    name: Annotated[str, typer.Argument(help="Who it is said to be.")],
    image: Image,
    ir_image: InfraredImage = None,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Also give each score, each camera's quality and the likely cure."),
    ] = False,
) -> None:
    """Check a photo against one person. Exits 0 on a match, 1 on none, 2 on an error, 3 with no palm."""
    with quick_start():
        from ..one_image import decide_on_image

    raise typer.Exit(decide_on_image(settings, image, ir_image, claimed=name, explain=explain))

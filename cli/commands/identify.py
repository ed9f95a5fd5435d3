"""`palm-edge identify`."""

import typer

from ...runtime.settings import Settings
from ..options.settings import DECIDING, Image, InfraredImage, with_settings
from ..process import quick_start

app = typer.Typer()


@app.command("identify")
@with_settings(*DECIDING)
def identify(
    settings: Settings,
    image: Image,
    ir_image: InfraredImage = None,
) -> None:
    """Say whose palm a photo shows. Exits 0 on a match, 1 on none, 2 on an error, 3 with no usable palm."""
    with quick_start():
        from ..one_image import decide_on_image

    raise typer.Exit(decide_on_image(settings, image, ir_image, claimed=None))

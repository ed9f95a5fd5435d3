"""`palm-edge verify`."""

from typing import Annotated

import typer

from ..options import terminal as options
from ..options.gallery import GalleryOption, KeyFileOption

app = typer.Typer()


@app.command("verify")
def verify(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Who it is said to be.")],
    image: options.Image,
    ir_image: options.InfraredImage = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: options.Config = None,
    json: options.Json = False,
    group: options.Groups = None,
    allow_print_only: options.AllowPrintOnly = False,
    terminal: options.TerminalId = None,
    model: options.Model = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    rig: options.Rig = None,
) -> None:
    """Check a photo against one person. Exits 0 on a match, 1 on none, 2 on an error, 3 with no palm."""
    with options.quick_start():
        from ..one_image import decide_on_image

    raise typer.Exit(decide_on_image(context.params, image, ir_image, claimed=name))

"""`palm-edge identify`."""

import typer

from ..options import terminal as options
from ..options.gallery import GalleryOption, KeyFileOption

app = typer.Typer()


@app.command("identify")
def identify(
    context: typer.Context,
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
    """Say whose palm a photo shows. Exits 0 on a match, 1 on none, 2 on an error, 3 with no usable palm."""
    with options.quick_start():
        from ..one_image import decide_on_image

    raise typer.Exit(decide_on_image(context.params, image, ir_image, claimed=None))

"""`palm-edge enroll`."""

from pathlib import Path
from typing import Annotated

import typer

from ...engines.errors import PalmEdgeError
from ..options import terminal as options
from ..options.gallery import GalleryOption, KeyFileOption

app = typer.Typer()


@app.command("enroll")
def enroll(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(help="Whose palm it is. A known name gets one more palm.")
    ] = None,
    camera: options.Camera = None,
    ir: options.Infrared = None,
    folder: Annotated[
        Path | None, typer.Option("--import", help="Enrol many: a folder with a folder of photos per person.")
    ] = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: options.Config = None,
    group: Annotated[list[str] | None, typer.Option(help="Put them in this group. May be repeated.")] = None,
    both_hands: Annotated[bool, typer.Option("--both-hands", help="Take one palm, then the other.")] = False,
    samples: Annotated[int, typer.Option(min=1, max=8, help="Samples to keep of each palm.")] = 5,
    timeout_s: Annotated[
        float, typer.Option(callback=options.positive, help="How long to wait for the next sample.")
    ] = 30,
    size: options.Size = None,
    fps: options.Fps = None,
    exposure: options.Exposure = None,
    gain: options.Gain = None,
    focus: options.Focus = None,
    ir_size: options.Size = None,
    ir_fps: options.Fps = None,
    ir_exposure: options.Exposure = None,
    ir_gain: options.Gain = None,
    ir_focus: options.Focus = None,
    skew_ms: options.Skew = 40,
    model: options.Model = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    rig: options.Rig = None,
) -> None:
    """Enrol a person from a camera, a video or photos. --import takes a whole folder of people."""
    if (name is None) == (folder is None):
        raise PalmEdgeError("give either a NAME with --camera, or --import FOLDER")
    options.interrupt_on_signals()
    from ..enrolment import enroll_folder, enroll_person

    raise typer.Exit(enroll_folder(context.params, folder) if folder else enroll_person(context.params))

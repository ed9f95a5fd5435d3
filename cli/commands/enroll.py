"""`palm-edge enroll`."""

from pathlib import Path
from typing import Annotated

import typer

from ...engines.errors import PalmEdgeError
from ...runtime.settings import Settings
from ..options.settings import GALLERY_AND_MODEL, SOURCES, with_settings
from ..process import interrupt_on_signals

app = typer.Typer()


@app.command("enroll")
@with_settings(*SOURCES, *GALLERY_AND_MODEL, "both_hands", "samples", "timeout_s")
def enroll(
    settings: Settings,
    name: Annotated[
        str | None, typer.Argument(help="Whose palm it is. A known name gets one more palm.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--import", help="Enrol many: a folder with a folder of photos per person.")
    ] = None,
) -> None:
    """Enrol a person from a camera, a video or photos. --import takes a whole folder of people."""
    if (name is None) == (folder is None):
        raise PalmEdgeError("give either a NAME with --camera, or --import FOLDER")
    interrupt_on_signals()
    from ..enrolment import enroll_folder, enroll_person

    raise typer.Exit(enroll_folder(settings, folder) if folder else enroll_person(settings, name or ""))

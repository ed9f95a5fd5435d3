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
    name: Annotated[str | None, typer.Argument(help="Whose palm it is.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--import", help="Enrol many: a folder with a folder of photos per person.")
    ] = None,
    add_palm: Annotated[
        bool, typer.Option("--add-palm", help="Give a known person one more palm. Their groups stay.")
    ] = False,
    include_removed: Annotated[
        bool, typer.Option("--include-removed", help="With --import, also enrol people who were removed.")
    ] = False,
) -> None:
    """Enrol a person from a camera, a video or photos. --import takes a whole folder of people."""
    if (name is None) == (folder is None):
        raise PalmEdgeError("give either a NAME with --camera, or --import FOLDER")
    if add_palm and folder:
        raise PalmEdgeError("--add-palm is for one person; give their NAME with --camera")
    interrupt_on_signals()
    from ..enrolment import enroll_folder, enroll_person

    if folder:
        raise typer.Exit(enroll_folder(settings, folder, include_removed))
    raise typer.Exit(enroll_person(settings, name or "", add_palm))

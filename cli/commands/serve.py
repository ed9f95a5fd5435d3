"""`palm-edge serve`."""

from contextlib import suppress

import typer

from ...runtime.settings import PAGE, Settings, section
from .. import process
from ..options.settings import GALLERY_AND_MODEL, with_settings

app = typer.Typer()


@app.command("serve")
@with_settings(
    *GALLERY_AND_MODEL, "allow_print_only", "terminal", *(name for name in section(PAGE) if name != "web")
)
def serve(settings: Settings) -> None:
    """Serve the operator's page with no camera, and enrol and recognise from uploaded photos."""
    process.interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        process.log_in_background()
        with process.quick_start():
            from ...runtime.terminal.serving import open_server

        with open_server(settings) as server:
            server.run()

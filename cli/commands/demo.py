"""`palm-edge demo`."""

import typer

from ...runtime.settings import Settings
from ..options.settings import with_settings
from ..process import interrupt_on_signals

app = typer.Typer()


@app.command("demo")
@with_settings(
    *("json", "record", "model", "precision", "backend", "web", "web_address", "web_cert", "web_key"),
    config=False,
)
def demo(settings: Settings) -> None:
    """Enrol and recognise simulated people, and show the latency. The gallery is a temporary one."""
    interrupt_on_signals()
    from ..demo import demonstrate

    raise typer.Exit(0 if demonstrate(settings) else 1)

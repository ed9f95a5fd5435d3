"""`palm-edge relay-off`."""

import typer

from ...runtime.settings import Settings
from ..options.settings import with_settings

app = typer.Typer()


@app.command("relay-off")
@with_settings("relay", "relay_active_low")
def relay_off(settings: Settings) -> None:
    """Turn the relay off after a terminal was killed. The service does so itself."""
    from ...runtime.terminal.outputs import open_relay

    if settings.relay:
        open_relay(settings).close()
        print(f"The relay {settings.relay} is off.")
    else:
        print("No relay is set, so there is none to turn off.")

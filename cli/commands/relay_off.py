"""`palm-edge relay-off`."""

import typer

from ..options import outputs as building
from ..options.terminal import Config

app = typer.Typer()


@app.command("relay-off")
def relay_off(
    config: Config = None, relay: building.Relay = None, relay_active_low: building.RelayActiveLow = False
) -> None:
    """Turn the relay off after a terminal was killed. The service does so itself."""
    from ..outputs import open_relay

    if relay:
        open_relay(relay, relay_active_low).close()
    print(f"The relay {relay} is off." if relay else "No relay is set, so there is none to turn off.")

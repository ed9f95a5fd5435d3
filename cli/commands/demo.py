"""`palm-edge demo`."""

from contextlib import ExitStack

import typer

from ..options import outputs as building
from ..options import terminal as options
from ..options.measuring import ModelOption

app = typer.Typer()


@app.command("demo")
def demo(
    context: typer.Context,
    json: options.Json = False,
    record: options.Record = None,
    model: ModelOption = "bpfnet",
    precision: options.Precision = None,
    backend: options.Backend = None,
    web: building.Web = False,
    web_address: building.WebAddress = building.DEFAULT_ADDRESS,
    web_cert: building.WebCert = None,
    web_key: building.WebKey = None,
) -> None:
    """Enrol and recognise simulated people, and show the latency. The gallery is a temporary one."""
    options.interrupt_on_signals()
    from ..demo import demonstrate
    from ..outputs import open_access

    with ExitStack() as resources:
        access = open_access(context.params, resources) if web else None
        right = demonstrate(model, precision, backend, json, record, access)
    raise typer.Exit(0 if right else 1)

"""`palm-edge run`."""

import logging
import sys
from contextlib import suppress

import typer

from ...runtime.settings import EVENTS, PAGE, PANEL, Settings, section
from .. import process
from ..options.settings import DECIDING, SOURCES, with_settings

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command("run")
@with_settings(*SOURCES, *DECIDING, "budget_ms", "record", *section(PAGE), *section(EVENTS), *section(PANEL))
def run(settings: Settings) -> None:
    """Recognise palms from cameras, videos or folders. Each presentation gets one decision."""
    process.interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        process.reserve_stdout()
        process.log_in_background()
        with process.quick_start():
            from ...runtime.terminal.opening import open_terminal

        output = process.standard_output(settings.json or not sys.stdout.isatty())
        with open_terminal(settings, [output]) as pipeline:
            with suppress(KeyboardInterrupt):
                pipeline.run()
            log.info("%s", pipeline.latency.report())

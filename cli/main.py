"""The `palm-edge` and `export-engine` programs."""

import importlib
import io
import logging
import pkgutil
import sys
from typing import Annotated

import typer

from ..engines.errors import PalmEdgeError
from . import commands

EXIT_ERROR = 2

app = typer.Typer(no_args_is_help=True, add_completion=False)
calibrate = typer.Typer(help="Fit the rig, the thresholds or INT8 ranges to your site.")
app.add_typer(calibrate, name="calibrate", no_args_is_help=True)
gallery = typer.Typer(help="Look after the enrolled people, their hours and history, and the backups.")
app.add_typer(gallery, name="gallery", no_args_is_help=True)
for found in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
    if not found.ispkg:
        group = {"calibrate": calibrate, "gallery": gallery}.get(found.name.split(".")[-2], app)
        group.add_typer(importlib.import_module(found.name).app)


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"palm-edge {version('palm-edge')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Touchless palm recognition on edge devices."""


def launch(program: typer.Typer) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("palm_edge").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale cannot show must not stop a door.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        program()
    except (PalmEdgeError, OSError) as error:
        logging.error("error: %s", error)
        sys.exit(EXIT_ERROR)
    except Exception:
        # Python's own exit code for a crash is 1, which here would read as a plain "no match".
        logging.exception("error: palm-edge failed unexpectedly. Please report this:")
        sys.exit(EXIT_ERROR)


def palm_edge() -> None:
    if sys.argv[1:] in ([], ["--help"]):
        app.rich_markup_mode = None  # Loading Rich would double the time that the list of commands takes.
    launch(app)


def export_engine() -> None:
    from .export_engine import app as program

    launch(program)

"""`palm-edge cameras`."""

import json
import logging
import os
from typing import Annotated

import typer

from ...runtime.settings import MODEL, Settings, section
from ..checks import show_check
from ..options.settings import SOURCES, with_settings
from ..process import reserve_stdout

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command("cameras")
@with_settings(*SOURCES, *section(MODEL))
def cameras(
    settings: Settings,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Judge --camera and --ir by a hand in view. Exits 1 if they fail.")
    ] = False,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="The longest that --check watches.")] = 20,
) -> None:
    """List the cameras, with what to type for each, or check that a pair is good enough."""
    if check:
        raise typer.Exit(0 if check_pair(settings, seconds, as_json) else 1)
    show_list(as_json)


def check_pair(settings: Settings, seconds: int, as_json: bool) -> bool:
    from ...calib.rig.check import check_cameras
    from ...runtime.terminal.parts import open_cameras, open_recognizer

    reserve_stdout()
    with open_cameras(settings) as source, open_recognizer(settings) as recognizer:
        if source.origin == "live":
            log.info("Hold an open palm where people will hold theirs.")
        findings = check_cameras(recognizer, source, seconds)
    if as_json:
        print(json.dumps([vars(finding) for finding in findings]))
    for finding in () if as_json else findings:
        detail = "; ".join(filter(None, (finding.measured, finding.cure)))
        show_check("problem" if finding.cure else "ok", finding.topic, detail)
    return not any(finding.cure for finding in findings)


def show_list(as_json: bool) -> None:
    from ...runtime.sources.v4l2 import list_cameras, source_of, video_nodes, what_to_type

    found = [
        {
            "node": str(camera.node),
            "path": source_of(camera),
            "name": camera.name,
            "infrared": camera.looks_infrared,
            "formats": " ".join(camera.formats),
        }
        for camera in list_cameras()
    ]
    if closed := [str(node) for node in video_nodes() if not os.access(node, os.R_OK | os.W_OK)]:
        log.warning("%s may not be opened; add this user to the group video", ", ".join(closed))
    if as_json:
        print(json.dumps(found))
        return
    for camera in found:
        kind = "looks infrared" if camera["infrared"] else "colour"
        print(f"{camera['node']}  {camera['name']}  ({kind}; {camera['formats']})\n    {camera['path']}")
    advice = what_to_type()
    print(advice[0].upper() + advice[1:])

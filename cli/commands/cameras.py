"""`palm-edge cameras`."""

import json
import logging
import os
from typing import Annotated

import typer

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command("cameras")
def cameras(as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False) -> None:
    """List the cameras. Each has a path that survives a reboot, and may look infrared."""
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

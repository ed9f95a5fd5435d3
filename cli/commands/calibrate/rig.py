"""`palm-edge calibrate rig`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from ....engines.errors import PalmEdgeError
from ....runtime.settings import Settings
from ...options.measuring import ModelOption
from ...options.settings import SOURCES, with_settings

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command("rig")
@with_settings(*SOURCES)
def calibrate(
    settings: Settings,
    # Named as in a settings file, so that with --config it is written where `run` will look.
    rig: Annotated[
        Path | None,
        typer.Option("--out", help="The file to write.", show_default="~/.config/palm-edge/rig.json"),
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="The longest to watch live cameras.")] = 60,
    model: ModelOption = "bpfnet",
) -> None:
    """Learn where the infrared camera sees the palm, from a hand moved before both cameras."""
    from ....calib.rig.session import calibrate_rig
    from ....runtime.recognition.recognizer import Recognizer
    from ....runtime.rig import default_rig_path
    from ....runtime.terminal.parts import open_cameras

    if not settings.ir:
        raise PalmEdgeError("--ir must name the second camera; `palm-edge cameras` lists them all")
    out = rig or default_rig_path()
    if out.is_dir():
        raise PalmEdgeError(f"{out} is a folder; name a file, such as {out / 'rig.json'}")
    with Recognizer(model) as recognizer, open_cameras(settings) as source:
        if source.origin == "simulated" and out == default_rig_path():
            raise PalmEdgeError("a simulated rig's calibration would misguide real cameras; give --out")
        if source.origin == "live":
            log.info("Move an open palm slowly in wide circles: near the cameras, then further away.")
        fit = calibrate_rig(recognizer.detect, source, seconds)
    found = fit.calibration
    found.save(out)
    turns = round(found.angle / 90)
    print(
        "Frames     colour {}x{}, infrared {}x{}".format(*found.rgb_size, *found.ir_size),
        f"Scale      {found.scale:.3f}",
        f"Mirrored   {'yes' if found.mirrored else 'no'}",
        f"Turned     {turns % 4} quarter turns and {found.angle - 90 * turns:+.1f} degrees clockwise",
        "Parallax   {:+.3f} right and {:+.3f} down, in palm sides".format(
            *(p / found.scale for p in found.parallax)
        ),
        f"Residual   {found.residual:.1%} of the palm's side, in {fit.kept} of {fit.seen} places",
        f"Saved to {out}",
        sep="\n",
    )

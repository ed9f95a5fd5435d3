"""The options that `run`, `enroll`, `identify`, `verify` and `demo` share."""

import gc
import re
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...engines.errors import PalmEdgeError

if TYPE_CHECKING:
    from ...runtime.sources import Controls, Source

CAMERAS, MODEL = "Cameras", "Model"


def load_settings(context: typer.Context, path: Path | None) -> Path | None:
    if path:
        from ...runtime.settings import read_settings

        context.default_map = read_settings(path)
    return path


Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="PALM_EDGE_CONFIG",
        callback=load_settings,
        is_eager=True,
        help="A TOML file of settings, named as these flags. Flags win over it.",
    ),
]

Model = Annotated[
    str | None,
    typer.Option(
        help="A bundled model or a model folder.", show_default="the gallery's", rich_help_panel=MODEL
    ),
]
Precision = Annotated[
    str | None, typer.Option(help="fp32, fp16 or int8.", show_default="the best here", rich_help_panel=MODEL)
]
Backend = Annotated[
    str | None, typer.Option(help="What runs the model.", show_default="the best here", rich_help_panel=MODEL)
]
Rig = Annotated[
    Path | None,
    typer.Option(help="A rig calibration.", show_default="the saved one, if any", rich_help_panel=MODEL),
]

AllowPrintOnly = Annotated[
    bool,
    typer.Option("--allow-print-only", help="When no veins are seen, let the print alone admit people."),
]
Groups = Annotated[
    list[str] | None, typer.Option("--group", help="Admit only people in this group. May be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON lines, even on a terminal.")]
Record = Annotated[Path | None, typer.Option(help="Save annotated video to this new .mp4 file.")]
TerminalId = Annotated[
    str | None, typer.Option(help="This terminal's id in events.", show_default="host name")
]

Camera = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="The colour source: index, device path, URL, csi:N, GStreamer pipeline, video, image, folder, "
        "or simulated.",
    ),
]
Infrared = Annotated[
    str | None, typer.Option(metavar="SOURCE", help="The infrared source, of the same sort.")
]
Image = Annotated[Path, typer.Argument(help="A photo of a hand.")]
# Its parameter is not called `ir`, so that a settings file's camera is never taken for it.
InfraredImage = Annotated[Path | None, typer.Option("--ir", metavar="IMAGE", help="Its infrared partner.")]

Size = Annotated[str | None, typer.Option(metavar="WxH", help="Frame size.", rich_help_panel=CAMERAS)]
Fps = Annotated[int | None, typer.Option(min=1, max=240, help="Frame rate.", rich_help_panel=CAMERAS)]
Exposure = Annotated[int | None, typer.Option(min=0, help="Exposure, in 0.1 ms.", rich_help_panel=CAMERAS)]
Gain = Annotated[
    int | None, typer.Option(min=0, help="Gain, in the driver's units.", rich_help_panel=CAMERAS)
]
Focus = Annotated[
    int | None, typer.Option(min=0, help="Focus, in the driver's units.", rich_help_panel=CAMERAS)
]


def positive(value: float) -> float:
    if not 0 < value < 10**6:
        raise typer.BadParameter("it must be above 0 and below a million")
    return value


Skew = Annotated[
    float,
    typer.Option(callback=positive, help="How far apart a pair's frames may be.", rich_help_panel=CAMERAS),
]


def open_cameras(flags: Mapping[str, Any], seed: int = 0, visits_each: int = 1) -> "Source":
    """`flags` are a command's parameters by name."""
    from ...runtime.sources import open_pairs

    if not flags["camera"]:
        raise PalmEdgeError("no source is named; add --camera (`palm-edge cameras` lists this machine's)")
    return open_pairs(
        flags["camera"],
        flags["ir"],
        controls=controls_of(flags, ""),
        ir_controls=controls_of(flags, "ir_"),
        skew_ms=flags["skew_ms"],
        seed=seed,
        visits_each=visits_each,
    )


def controls_of(flags: Mapping[str, Any], prefix: str) -> "Controls":
    from ...runtime.sources import Controls

    size = None
    if text := flags[f"{prefix}size"]:
        sides = re.fullmatch(r"([1-9]\d{1,3}) ?[xX\u00d7] ?([1-9]\d{1,3})", text)
        if not sides:
            raise PalmEdgeError(f"{text!r} is not a frame size; write it as 1280x720")
        size = int(sides[1]), int(sides[2])
    return Controls(size, *(flags[prefix + name] for name in ("fps", "exposure", "gain", "focus")))


@contextmanager
def quick_start() -> Iterator[None]:
    """For the heavy imports. What they make lives for good, so no collection need ever look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def interrupt_on_signals() -> None:
    """A service's stop, or a lost SSH link, then unwinds just as Ctrl-C does, and turns the relay off."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)

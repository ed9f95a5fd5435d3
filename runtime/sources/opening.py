"""From the text of --camera and --ir to a source of pairs."""

import logging
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ..settings import DEFAULT_SKEW_MS
from .addresses import Kind, kind_of, without_secrets
from .camera_thread import CameraThread
from .capture import Controls, connector
from .live import Live
from .pair import SWAPPED, Mirrored, Recorded, Source
from .stills import find_stills, read_stills
from .v4l2 import find_camera, stable_path, what_to_type
from .video import VIDEO_SUFFIXES, pair_videos

log = logging.getLogger(__name__)


def open_pairs(
    camera: str,
    ir: str | None = None,
    *,
    controls: Controls | None = None,
    ir_controls: Controls | None = None,
    mirror: bool = False,
    ir_mirror: bool = False,
    skew_ms: float = DEFAULT_SKEW_MS,
    seed: int = 0,
    visits_each: int = 1,
) -> Source:
    """Both sources must be of one sort. `seed` and `visits_each` concern the simulated hands only."""
    sort = sort_of(camera)
    if ir and sort_of(ir) != sort:
        raise PalmEdgeError(f"--camera is {sort} and --ir is {sort_of(ir)}; give two of the same sort")
    source: Source
    ir_path, skew_s = Path(ir) if ir else None, skew_ms / 1000
    if sort == "a live camera":
        source = open_live(camera, ir, controls or Controls(), ir_controls or Controls(), skew_s)
    elif sort == "simulated":
        from .simulation import hands_in, visits  # Real cameras need not wait for its import.

        hands = [hand for hand in hands_in(camera) for _ in range(visits_each)]
        source = Recorded(visits(hands, bool(ir), seed), "simulated", bool(ir))
    elif sort == "a video":
        source = Recorded(pair_videos(Path(camera), ir_path, skew_s), "file", bool(ir))
    else:
        source = Recorded(read_stills(find_stills(Path(camera), ir_path)), "file", bool(ir), stills=True)
    return Mirrored(source, mirror, ir_mirror) if mirror or ir_mirror else source


def sort_of(source: str) -> str:
    kind, path = kind_of(source), Path(source)
    if kind is not Kind.FILE:
        return "simulated" if kind is Kind.SIMULATED else "a live camera"
    if not source or not path.exists():
        raise PalmEdgeError(f"{without_secrets(source)} does not exist; check the path")
    return "a video" if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir() else "images"


def open_live(camera: str, ir: str | None, controls: Controls, ir_controls: Controls, skew_s: float) -> Live:
    check_devices(camera, ir)
    colour = CameraThread(f"the colour camera {without_secrets(camera)}", connector(camera, controls))
    if not ir:
        return Live(colour, None, skew_s)
    infrared = CameraThread(
        f"the infrared camera {without_secrets(ir)}", connector(ir, ir_controls), infrared=True
    )
    return Live(colour, infrared, skew_s)


def check_devices(camera: str, ir: str | None) -> None:
    sources = [source for source in (camera, ir) if source and kind_of(source) is Kind.DEVICE]
    devices = [find_camera(source) for source in sources]
    if camera == ir or (len(devices) == 2 and devices[0] == devices[1]):
        raise PalmEdgeError("--camera and --ir name the same camera; `palm-edge cameras` lists them all")
    if len(devices) == 2 and devices[0].looks_infrared and not devices[1].looks_infrared:
        raise PalmEdgeError(f"{SWAPPED}, as indices can be after a reboot; {what_to_type()}")
    for source, device in zip(sources, devices, strict=True):
        path = stable_path(device)
        if path != device.node and (source.isdecimal() or Path(source) == device.node):
            log.warning("camera %s may be another one after a reboot; its lasting name is %s", source, path)

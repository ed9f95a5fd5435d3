"""From the text of --camera and --ir to a source of pairs."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...engines.errors import PalmEdgeError
from ..settings import DEFAULT_SKEW_MS
from .addresses import Kind, kind_of, without_secrets
from .camera_thread import CameraThread
from .capture import Capture, Controls, open_device
from .live import Live
from .pair import SWAPPED, Mirrored, Recorded, Source
from .stills import find_stills, read_stills
from .streams import csi_pipeline, open_pipeline, open_stream
from .v4l2 import find_camera, stable_path, what_to_type
from .video import VIDEO_SUFFIXES, pair_videos

if TYPE_CHECKING:
    from .http import HttpSource

SAME_CAMERA = "--camera and --ir name the same camera; `palm-edge cameras` lists them all"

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
    if ir == camera and kind_of(camera) not in (Kind.FILE, Kind.SIMULATED):
        raise PalmEdgeError(SAME_CAMERA)
    with ExitStack() as unused:
        http = {
            url: unused.enter_context(closing(request(url)))
            for url in (camera, ir)
            if url and kind_of(url) is Kind.HTTP
        }
        sort = sort_of(camera, http)
        if ir and sort_of(ir, http) != sort:
            raise PalmEdgeError(
                f"--camera is {sort} and --ir is {sort_of(ir, http)}; give two of the same sort"
            )
        source: Source
        if sort == "a live camera":
            check_devices(camera, ir)
            colour = CameraThread(
                f"the colour camera {without_secrets(camera)}", connector(camera, controls, http)
            )
            infrared = None
            if ir:
                label = f"the infrared camera {without_secrets(ir)}"
                infrared = CameraThread(label, connector(ir, ir_controls, http), infrared=True)
            source = Live(colour, infrared, skew_ms / 1000)
        elif sort == "simulated":
            from .simulation import hands_in, visits  # Real cameras need not wait for its import.

            hands = [hand for hand in hands_in(camera) for _ in range(visits_each)]
            source = Recorded(visits(hands, bool(ir), seed), "simulated", bool(ir))
        elif sort == "a video":
            videos = [name if name in http else Path(name) for name in (camera, ir) if name]
            source = Recorded(
                pair_videos(videos[0], videos[1] if ir else None, skew_ms / 1000), "file", bool(ir)
            )
        else:
            stills = find_stills(Path(camera), Path(ir) if ir else None)
            source = Recorded(read_stills(stills), "file", bool(ir), stills=True)
    return Mirrored(source, mirror, ir_mirror) if mirror or ir_mirror else source


def request(url: str) -> "HttpSource":
    from .http import HttpSource  # Other sources need not wait for urllib's import.

    return HttpSource(url)


def sort_of(source: str, http: Mapping[str, "HttpSource"]) -> str:
    kind, path = kind_of(source), Path(source)
    if kind is Kind.HTTP and http[source].is_recording:
        return "a video"
    if kind is not Kind.FILE:
        return "simulated" if kind is Kind.SIMULATED else "a live camera"
    if not source or not path.exists():
        raise PalmEdgeError(f"{without_secrets(source)} does not exist; check the path")
    return "a video" if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir() else "images"


def connector(
    source: str, controls: Controls | None, http: Mapping[str, "HttpSource"]
) -> Callable[[], Capture]:
    """A function that opens the camera and sets it up, for the first time and after every loss."""
    kind, controls = kind_of(source), controls or Controls()
    if kind is Kind.DEVICE:
        # An index may name another camera after an unplug, so reconnect by the stable path.
        return partial(open_device, stable_path(find_camera(source)), controls)
    if kind is Kind.CSI:
        return partial(open_pipeline, csi_pipeline(int(source.removeprefix("csi:")), controls))
    if controls != Controls():
        log.warning("%s: size, rate, exposure, gain and focus are set at its end", without_secrets(source))
    if kind is Kind.HTTP:
        return http[source].connect
    return partial(open_pipeline if kind is Kind.GSTREAMER else open_stream, source)


def check_devices(camera: str, ir: str | None) -> None:
    sources = [source for source in (camera, ir) if source and kind_of(source) is Kind.DEVICE]
    devices = [find_camera(source) for source in sources]
    if len(devices) == 2 and devices[0] == devices[1]:
        raise PalmEdgeError(SAME_CAMERA)
    if len(devices) == 2 and devices[0].looks_infrared and not devices[1].looks_infrared:
        raise PalmEdgeError(f"{SWAPPED}, as indices can be after a reboot; {what_to_type()}")
    for source, device in zip(sources, devices, strict=True):
        path = stable_path(device)
        if path != device.node and (source.isdecimal() or Path(source) == device.node):
            log.warning("camera %s may be another one after a reboot; its lasting name is %s", source, path)

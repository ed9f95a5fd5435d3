"""Watch a hand move before both cameras until there is enough to calibrate on."""

import logging
import math
import time
from collections.abc import Callable

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Box, Image
from ...runtime.sources import Source
from .fit import RigFit, Sighting, fit_rig, missing_motion

log = logging.getLogger(__name__)

ENOUGH_SIGHTINGS = 60
MAX_SIGHTINGS = 500
SAME_PLACE_OVERLAP = 0.9
ADVICE_EVERY_S = 4


def calibrate_rig(detect: Callable[[Image], Box | None], source: Source, seconds: float) -> RigFit:
    """Recordings are read whole. Live cameras are watched for at most `seconds`."""
    live = source.origin == "live"
    advised = time.monotonic()
    deadline = advised + seconds if live else math.inf
    sightings: list[Sighting] = []
    sizes = None
    while time.monotonic() < deadline and len(sightings) < MAX_SIGHTINGS:
        try:
            pair = source.take()
        except StopIteration:
            break
        if pair is None or pair.ir is None:
            continue
        rgb_size, ir_size = ((image.shape[1], image.shape[0]) for image in (pair.rgb, pair.ir))
        sizes = sizes or (rgb_size, ir_size)
        if sizes != (rgb_size, ir_size):
            raise PalmEdgeError("the frames change in size; calibrate on one mode of each camera")
        box = _in_view(detect(pair.rgb), rgb_size)
        # A resting hand would outvote every other place.
        is_new = box and all(box.overlap(seen) < SAME_PLACE_OVERLAP for seen, _ in sightings)
        if box and is_new and (ir_box := _in_view(detect(pair.ir), ir_size)):
            sightings.append((box, ir_box))
        if live:
            lack = missing_motion([seen for seen, _ in sightings])
            if not lack and len(sightings) >= ENOUGH_SIGHTINGS:
                break
            if time.monotonic() - advised > ADVICE_EVERY_S:
                advised = time.monotonic()
                log.info("So far %s", lack or f"{len(sightings)} of {ENOUGH_SIGHTINGS} places; keep moving")
    if sizes is None:
        raise PalmEdgeError("no pair of frames arrived; check both sources with `palm-edge doctor`")
    return fit_rig(sightings, *sizes)


def _in_view(box: Box | None, size: tuple[int, int]) -> Box | None:
    """The box of a palm that the frame cuts is a guess, and leans inwards."""
    return box if box and ((box.corners() >= 0) & (box.corners() <= size)).all() else None

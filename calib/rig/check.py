"""Judges a pair of cameras by a hand held before them, with the recogniser's own quality gate."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Box, Image
from ...runtime.recognition.problems import Problem
from ...runtime.recognition.recognizer import Recognizer
from ...runtime.sources import Pair, Source

ENOUGH_FRAMES = 60
MIN_GOOD_SHARE = 0.8
# A hand on its way in or out says nothing of the cameras.
NOT_PRESENTED = (Problem.NO_PALM, Problem.CUT_OFF, Problem.BACK_OF_HAND)
BURNT_OUT = 250


@dataclass(frozen=True)
class Diagnosis:
    """`cure` is set if the cameras are not good enough in this respect."""

    topic: str
    measured: str
    cure: str | None = None


@dataclass(frozen=True)
class _Sighting:
    problem: Problem | None
    sizes: list[float]
    levels: list[tuple[float, float]]
    skew_s: float | None
    has_veins: bool


def check_cameras(recognizer: Recognizer, source: Source, seconds: float) -> list[Diagnosis]:
    """Live cameras are watched for at most `seconds`."""
    deadline = time.monotonic() + seconds if source.origin == "live" else math.inf
    seen: list[_Sighting] = []
    while len(seen) < ENOUGH_FRAMES and time.monotonic() < deadline:
        try:
            pair = source.take()
        except StopIteration:
            break
        if pair and (sighting := _sight(recognizer, pair)):
            seen.append(sighting)
    if not seen:
        raise PalmEdgeError("no whole palm was seen; hold an open palm before the cameras, and try again")
    return list(_judge(seen, source))


def _sight(recognizer: Recognizer, pair: Pair) -> _Sighting | None:
    # The colour frame is judged alone first, so that one camera's trouble does not hide the other's.
    alone = recognizer.read(pair.rgb).at_full_size()
    if alone.problem in NOT_PRESENTED or alone.box is None:
        return None
    both = None if pair.ir is None else recognizer.read(pair.rgb, pair.ir).at_full_size()
    views = [(pair.rgb, alone.box)]
    if pair.ir is not None and both and both.ir_box:
        views.append((pair.ir, both.ir_box))
    return _Sighting(
        both.problem if both and both.problem is Problem.TOO_FAR else alone.problem,
        [box.size for _, box in views],
        [_levels(*view) for view in views],
        None if pair.ir is None else pair.skew_s,
        bool(both and both.ir_box and both.problem not in (Problem.NO_VEINS, Problem.IR_IS_COPY)),
    )


def _levels(image: Image, box: Box) -> tuple[float, float]:
    """The palm's mean grey level, and the share of it that is burnt out."""
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, np.round(box.corners()).astype(np.int32), (1,))
    grey = (image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[mask > 0]
    return (float(np.mean(grey)), float(np.mean(grey > BURNT_OUT))) if grey.size else (0, 0)


def _judge(seen: list[_Sighting], source: Source) -> Iterator[Diagnosis]:
    problems = Counter(sighting.problem for sighting in seen)

    def cure(cures: dict[Problem, str]) -> str | None:
        failed = sum(problems[problem] for problem in cures) > (1 - MIN_GOOD_SHARE) * len(seen)
        return cures[max(cures, key=problems.__getitem__)] if failed else None

    sizes, levels = [], []
    for index, camera in enumerate(("colour", "infrared")):
        if found := [sighting for sighting in seen if len(sighting.sizes) > index]:
            sizes.append(f"{statistics.median(each.sizes[index] for each in found):.0f} px in {camera}")
            mean, glare = np.median([each.levels[index] for each in found], axis=0)
            levels.append(f"{mean:.0f} of 255 with {glare:.0%} burnt out in {camera}")
    distances = {
        Problem.TOO_FAR: "bring the hand closer, or use a narrower lens or a larger --size",
        Problem.TOO_CLOSE: "keep the hand further away, or use a wider lens",
    }
    yield Diagnosis("Palm size", ", ".join(sizes), cure(distances))
    yield Diagnosis(
        "Sharpness",
        f"{problems[Problem.BLURRED]} of {len(seen)} frames are blurred",
        cure({Problem.BLURRED: "focus at the hand's distance, or shorten --exposure"}),
    )
    lights = {Problem.TOO_DARK: "add light, or raise --gain", Problem.TOO_BRIGHT: "shorten --exposure"}
    yield Diagnosis("Exposure", ", ".join(levels), cure(lights))
    if not source.has_ir:
        return
    skews = [1000 * sighting.skew_s for sighting in seen if sighting.skew_s is not None]
    spread = f", {statistics.median(skews):.0f} ms apart and {max(skews):.0f} at most" if skews else ""
    yield Diagnosis(
        "Skew",
        f"{len(skews)} of {len(seen)} frames pair{spread}",
        None
        if len(skews) >= MIN_GOOD_SHARE * len(seen)
        else "give both cameras one --fps, or raise --skew-ms",
    )
    with_veins = sum(sighting.has_veins for sighting in seen)
    yield Diagnosis(
        "Veins",
        f"usable in {with_veins} of {len(seen)} frames",
        None
        if with_veins >= MIN_GOOD_SHARE * len(seen)
        else "check the infrared light, filter and --ir-exposure, and that this camera sees the whole palm",
    )

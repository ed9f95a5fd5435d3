"""Time from frames in memory to a name."""

import math
import resource
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from ..engines.errors import PalmEdgeError
from ..engines.parity import load_probes
from ..engines.profiling.timing import RUNS, EventTimes, time_with_events
from ..engines.tensorrt.runner import TensorRtEngine
from ..runtime.geometry import Box
from ..runtime.latency import TOTAL, Stopwatch
from ..runtime.matcher import Matcher
from ..runtime.recognition.template import Template
from ..runtime.simulated import SimulatedHand, SimulatedRig
from ..runtime.sources import Pair
from .accuracy.trial_gallery import Enrolment, trial_gallery

if TYPE_CHECKING:
    from ..runtime.recognition.recognizer import Recognizer

PERCENTILES = (50, 95, 99)
WARM_UP_FRAMES = 10
SIMULATED_PEOPLE = 2
SHOTS_TO_ENROL = 3
MAX_OWN_FRAMES = 32
MAX_FRAMES_SEARCHED = 600


@dataclass(frozen=True)
class Workload:
    """The palms to enrol, and frames without end."""

    enrolled: Sequence[Enrolment]
    pairs: Iterator[Pair]
    first: Pair
    held_bytes: int = 0


@dataclass
class Timings:
    """A frame that gave no template is counted in `outcomes` but not timed: it would flatter the total."""

    stage_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    outcomes: Counter[str] = field(default_factory=Counter)

    def percentiles(self) -> dict[str, dict[str, float]]:
        stages = sorted(self.stage_ms.items(), key=lambda item: item[0] == TOTAL)
        return {
            stage: {f"p{p}": round(float(np.percentile(ms, p)), 3) for p in PERCENTILES}
            for stage, ms in stages
        }


def simulated_workload(
    recognizer: "Recognizer", rig: SimulatedRig, use_ir: bool, video: bool = False
) -> Workload:
    """Every frame is newly rendered: one hand that sways, or several that take turns in new poses."""
    hands, rng = (
        [SimulatedHand(person) for person in range(1, SIMULATED_PEOPLE + 1)],
        np.random.default_rng(0),
    )

    def shoot(hand: SimulatedHand, box: Box) -> Pair:
        shot = rig.shoot(hand, box, int(rng.integers(2**32)))
        return Pair(shot.rgb, shot.ir if use_ir else None, 0)

    enrolled = []
    for hand in hands:
        shots = (shoot(hand, rig.pose(rng)) for _ in range(SHOTS_TO_ENROL))
        if templates := [
            template
            for shot in shots
            if (template := recognizer.read(shot.rgb, shot.ir).at_full_size().template)
        ]:
            enrolled.append((f"simulated-{hand.seed}", templates))
    if not enrolled:
        raise PalmEdgeError(
            f"the model reads no simulated palm at {rig.width}x{rig.height}; try larger frames"
        )
    rest = rig.pose(rng)
    sway = (
        (0.1 * math.sin(n / 7), 0.1 * math.sin(n / 9), 0.05 * math.sin(n / 11), 5 * math.sin(n / 13))
        for n in count()
    )
    if video:
        pairs = (shoot(hands[0], rest.moved(*move)) for move in sway)
    else:
        pairs = (shoot(hand, rig.pose(rng)) for hand in cycle(hands))
    return Workload(enrolled, pairs, next(pairs))


def own_workload(recognizer: "Recognizer", source: Iterable[Pair]) -> Workload:
    """The source's first frames with a usable palm, held in memory so that decoding is not timed."""
    read = (
        (pair, recognizer.read(pair.rgb, pair.ir).at_full_size().template)
        for pair in islice(source, MAX_FRAMES_SEARCHED)
    )
    usable = list(islice(((pair, template) for pair, template in read if template), MAX_OWN_FRAMES))
    if not usable:
        raise PalmEdgeError(
            f"none of the first {MAX_FRAMES_SEARCHED} frames holds a usable palm; give others"
        )
    pairs = [pair for pair, _ in usable]
    held = sum(image.nbytes for pair in pairs for image in (pair.rgb, pair.ir) if image is not None)
    return Workload([("first-palm", [usable[0][1]])], cycle(pairs), pairs[0], held)


def filled(enrolled: Sequence[Enrolment], palms: int) -> Iterator[Enrolment]:
    """Up to `palms` in all. The added ones have random descriptors, which cost as much to search as any."""
    rng = np.random.default_rng(0)
    model = enrolled[0][1][0]

    def filler() -> Template:
        descriptor = rng.standard_normal(len(model.descriptor), np.float32)
        print_code, vein_code = rng.bytes(len(model.print_code)), rng.bytes(len(model.vein_code))
        return replace(
            model,
            descriptor=descriptor / np.linalg.norm(descriptor),
            print_code=print_code,
            vein_code=vein_code,
        )

    return islice(chain(enrolled, ((f"filler-{number}", [filler()]) for number in count())), palms)


class FrameToName:
    """What is timed. With `video`, each frame starts from the box of the one before."""

    def __init__(self, matcher: Matcher, video: bool = False) -> None:
        self._matcher, self._video = matcher, video
        self._boxes: tuple[Box | None, Box | None] = None, None

    def __call__(self, pair: Pair) -> tuple[str, dict[str, float]]:
        """The outcome and each stage's milliseconds."""
        reading = self._matcher.recognizer.read(pair.rgb, pair.ir, *self._boxes)
        if self._video:
            self._boxes = reading.box, reading.ir_box
        if reading.template is None:
            return "retry", reading.stage_ms
        verdict = self._matcher.identify(reading.template)
        return "match" if verdict.name else "no_match", reading.stage_ms | verdict.stage_ms


def measure(
    recognizer: "Recognizer", workload: Workload, palms: int, frames: int, video: bool = False
) -> Timings:
    timings = Timings()
    with trial_gallery(filled(workload.enrolled, palms)) as gallery:
        decide = FrameToName(Matcher(recognizer, gallery), video)
        for pair in islice(workload.pairs, WARM_UP_FRAMES):
            decide(pair)
        for pair in islice(workload.pairs, frames):
            started = time.perf_counter()
            outcome, stage_ms = decide(pair)
            stage_ms[TOTAL] = (time.perf_counter() - started) * 1e3
            timings.outcomes[outcome] += 1
            if outcome != "retry":
                for stage, ms in stage_ms.items():
                    timings.stage_ms[stage].append(ms)
    if not timings.stage_ms:
        raise PalmEdgeError("no frame gave a template, so there is nothing to time; try more or other frames")
    return timings


def measure_graphs(recognizer: "Recognizer", frames: int) -> Timings:
    """For a model with random weights, which finds no palm: each graph once a frame, on its probes."""
    timings = Timings(outcomes=Counter(undecided=frames))
    probes = {name: cycle(load_probes(graph)) for name, graph in recognizer.files.graphs.items()}
    for frame in range(-1, frames):
        clock = Stopwatch()
        for name, engine in recognizer.engines.items():
            engine.run(next(probes[name]))
            clock.lap(name)
        if frame >= 0:
            for stage, ms in (clock.laps | {TOTAL: sum(clock.laps.values())}).items():
                timings.stage_ms[stage].append(ms)
    return timings


def measure_on_gpu(recognizer: "Recognizer", frames: int) -> dict[str, EventTimes]:
    """For each graph that runs on a GPU, on its probes."""
    return {
        name: time_with_events(engine, load_probes(recognizer.files.graphs[name]), min(frames, RUNS))
        for name, engine in recognizer.engines.items()
        if isinstance(engine, TensorRtEngine)
    }


def peak_memory_mb() -> float:
    """The most that this process has held in RAM."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6

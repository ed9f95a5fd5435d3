"""The loop of a terminal. Cameras and sinks have threads of their own; this one owns the recogniser."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

from ...engines.errors import PalmEdgeError
from ..events import Decision, Event, Setback, View
from ..geometry import Box
from ..latency import TOTAL, Latency
from ..pair_reader import PairReader
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..sinks import Sink
from ..sinks.base import STALE_S
from ..sinks.worker import Item, Outlet
from ..sources import Pair, Source

DEFAULT_BUDGET_MS = 50.0
REST_AFTER_S = 2.0
FOLLOW_S = 0.5  # Then the whole frame is searched again, lest something in the background hold the box.
LOST_S = 1.0
HUNG_S = 2.0
FAILING_S = 5.0
COMPLAIN_EVERY_S = 10.0
REPORT_EVERY_S = 3600.0

log = logging.getLogger(__name__)


class Attendant(Protocol):
    """Whoever deals with the hand in view: the door, or an enrolment."""

    finished: bool

    @property
    def guidance(self) -> str: ...

    def see(self, pair: Pair, reading: Reading) -> Iterator[Decision]: ...

    def fail(self, pair: Pair) -> Iterator[Decision]:
        """An error struck while this pair was being dealt with."""

    def end(self, cause: Setback | None = None) -> Iterator[Decision]:
        """The run of frames is over or broken: whatever comes next starts afresh."""


class Pipeline:
    def __init__(
        self,
        source: Source,
        reader: PairReader,
        attendant: Attendant,
        sinks: Sequence[Sink],
        budget_ms: float = DEFAULT_BUDGET_MS,
        terminal: str | None = None,
    ) -> None:
        self.attendant = attendant
        self.latency = Latency(budget_ms)
        self.sinks = list(sinks)
        """More may be added until `run`."""
        self._source, self._reader, self._terminal = source, reader, terminal
        self._live = source.origin == "live"
        self._outlets: list[Outlet] = []
        self._stopped = False
        self._follow: Box | None = None
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._work_s = self._searched_at = 0.0
        self._dropped_before = source.dropped
        self._failing_since, self._complained_at = math.inf, -math.inf
        self._palm_at = self._busy_at = self._reported_at = self._stepped_at = self._ir_at = time.monotonic()

    @property
    def is_hung(self) -> bool:
        return time.monotonic() - self._stepped_at > HUNG_S or any(sink.is_stuck for sink in self.sinks)

    def faults(self) -> list[str]:
        """What is wrong at this moment. Any thread may ask."""
        checks = {
            "The terminal has stopped responding": self.is_hung,
            Setback.CAMERA_LOST.advice: self._stepped_at - self._busy_at > LOST_S,
            "The infrared camera gives no picture": self._busy_at - self._ir_at > LOST_S,
            "Recognition is failing": self._failing_since < math.inf,
        }
        return [fault for fault, present in checks.items() if present]

    def stop(self) -> None:
        """Ends `run` after the present frame. Any thread may call it."""
        self._stopped = True

    def run(self) -> None:
        """Until the source ends, the attendant is finished or `stop` is called. Closes the sinks."""
        self._outlets = [Outlet(sink, self._live) for sink in self.sinks]
        patient = not self._live
        try:
            while not (self._stopped or self.attendant.finished or self._sink_error()) and self._step():
                pass
            self._break_off()
        except KeyboardInterrupt:
            patient = False
            raise
        finally:
            for outlet in self._outlets:
                outlet.close()
            for outlet in self._outlets:
                outlet.join(patient)
            self._count_losses()
        if error := self._sink_error():
            raise error

    def _step(self) -> bool:
        try:
            # A pair that has waited too long to make the budget gives way to the next.
            pair = self._source.take(max_age_s=self.latency.budget_ms / 1000 - self._work_s)
        except StopIteration:
            return False
        if pair is not None:
            self._attend(pair)
            self._busy_at = time.monotonic()
            if pair.ir is not None or not self._source.has_ir:
                self._ir_at = self._busy_at
        elif time.monotonic() - self._busy_at > LOST_S:
            self._break_off(Setback.CAMERA_LOST)
            self._send(View(None, None, Setback.CAMERA_LOST.advice))
        self._stepped_at = time.monotonic()
        self._count_losses()
        if self._busy_at - self._reported_at > REPORT_EVERY_S:
            self._reported_at = self._busy_at
            log.info("%s", self.latency.report())
        return True

    def _attend(self, pair: Pair) -> None:
        if self._changed_size(pair):
            self._break_off(Setback.CAMERA_LOST)
        try:
            reading = self._process(pair)
        except PalmEdgeError as error:
            self._survive(error, pair)
            reading = Reading(problem=Problem.NO_PALM)
        else:
            self._failing_since = math.inf
        self._send(View(pair, reading, self.attendant.guidance))

    def _process(self, pair: Pair) -> Reading:
        started = time.monotonic()
        if pair.glance:
            reading, decisions = self._reader.recognizer.read(pair.rgb), []
        else:
            if self._follow is None or pair.time - self._searched_at > FOLLOW_S:
                self._follow, self._searched_at = None, pair.time
            reading = self._reader.read(pair, self._follow)
            decisions = list(self.attendant.see(pair, reading))
        done = time.monotonic()
        self._work_s += 0.2 * (done - started - self._work_s)
        stage_ms = {"wait": 1000 * (started - pair.time)} if self._live else {}
        stage_ms |= reading.stage_ms
        for decision in decisions:
            stage_ms |= decision.stage_ms
        stage_ms[TOTAL] = 1000 * (done - (pair.time if self._live else started))
        for decision in decisions:
            late = self._live and decision.event == "match" and done - pair.time > STALE_S
            self._announce(Decision.retry(Setback.TOO_LATE) if late else decision, stage_ms, pair)
        self.latency.add(stage_ms)
        if reading.problem is not Problem.NO_PALM:
            self._palm_at = done
        self._follow = None if pair.file or reading.problem is Problem.NO_PALM else reading.box
        self._source.rest(done - self._palm_at > REST_AFTER_S)
        return reading

    def _changed_size(self, pair: Pair) -> bool:
        before = self._shapes
        self._shapes = before | {"rgb": pair.rgb.shape} | ({} if pair.ir is None else {"ir": pair.ir.shape})
        return any(self._shapes[camera] != shape for camera, shape in before.items())

    def _survive(self, error: PalmEdgeError, pair: Pair) -> None:
        """A passing fault costs one presentation. A lasting one ends the run, for a restart to cure."""
        now = time.monotonic()
        self.latency.errors += 1
        if not self._live or now - self._failing_since > FAILING_S:
            raise error
        if self._failing_since > now:
            self._send(error)
        self._failing_since, self._follow = min(self._failing_since, now), None
        if now - self._complained_at > COMPLAIN_EVERY_S:
            self._complained_at = now
            log.warning("%s", error)
        for decision in self.attendant.fail(pair):
            self._announce(decision, {}, pair)

    def _break_off(self, cause: Setback | None = None) -> None:
        self._follow = None
        for decision in self.attendant.end(cause):
            self._announce(decision, {}, None)

    def _announce(self, decision: Decision, stage_ms: dict[str, float], pair: Pair | None) -> None:
        self._send(Event.of(decision, stage_ms, self._source.origin, pair and pair.file, self._terminal))

    def _send(self, item: Item) -> None:
        for outlet in self._outlets:
            outlet.send(item)

    def _sink_error(self) -> BaseException | None:
        return next((outlet.error for outlet in self._outlets if outlet.error), None)

    def _count_losses(self) -> None:
        self.latency.dropped = self._source.dropped - self._dropped_before
        self.latency.undelivered = sum(outlet.undelivered for outlet in self._outlets)

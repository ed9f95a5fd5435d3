"""The loop of a terminal. Cameras and sinks have threads of their own; this one owns the recogniser."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from ...engines.errors import PalmEdgeError
from ..events import STALE_S, Decision, Event, Preview, RetryReason
from ..latency import TOTAL, Latency
from ..pair_reader import PairReader
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..settings import DEFAULT_BUDGET_MS
from ..sinks import Sink
from ..sinks.worker import Item, Outbox, SinkGroup
from ..sources import Pair, Source
from .health import Health
from .tracker import Tracker

REPORT_EVERY_S = 3600.0

log = logging.getLogger(__name__)


class FrameHandler(Protocol):
    """What deals with the hand in view: the door, or an enrolment."""

    finished: bool

    @property
    def guidance(self) -> str: ...

    def see(self, pair: Pair, reading: Reading) -> Iterator[Decision]: ...

    def fail(self, pair: Pair) -> Iterator[Decision]:
        """An error struck while this pair was being dealt with."""

    def end(self, cause: RetryReason | None = None) -> Iterator[Decision]:
        """The run of frames is over or broken: whatever comes next starts afresh."""


class Pipeline:
    """Takes pairs from a source, reads them, passes them to a handler, and sends its decisions to sinks."""

    def __init__(
        self,
        source: Source,
        reader: PairReader,
        handler: FrameHandler,
        sinks: Sequence[Sink],
        budget_ms: float = DEFAULT_BUDGET_MS,
        terminal: str | None = None,
    ) -> None:
        self.handler = handler
        self.latency = Latency(budget_ms)
        self.sinks = list(sinks)
        """More may be added until `run`."""
        self._source, self._terminal = source, terminal
        self._tracker, self._health = Tracker(reader), Health()
        self._live = source.origin == "live"
        self._outputs = SinkGroup((), self._live)
        self._started = self._stopped = False
        self._work_s = 0.0
        self._dropped_before = source.dropped
        self._reported_at = time.monotonic()

    @property
    def is_hung(self) -> bool:
        return self._health.loop_hung or any(sink.is_stuck for sink in self.sinks)

    def faults(self) -> list[str]:
        """What is wrong at this moment. Any thread may ask."""
        checks = {
            "The terminal has stopped responding": self.is_hung,
            RetryReason.CAMERA_LOST.advice: self._health.camera_lost,
            "The infrared camera gives no picture": self._health.ir_lost,
            "Recognition is failing": self._health.failing,
        }
        return [fault for fault, present in checks.items() if present]

    def run(self) -> None:
        """Run until the source ends, the handler is finished or `stop` is called. Closes the sinks."""
        self._started, self._outputs = True, SinkGroup(self.sinks, self._live)
        wait_for_sinks = not self._live
        try:
            while not (self._stopped or self.handler.finished or self._outputs.error) and self._step():
                pass
            self._end_presentation()
        except KeyboardInterrupt:
            wait_for_sinks = False
            raise
        finally:
            self._outputs.close(wait_for_sinks)
            self._count_losses()
        if error := self._outputs.error:
            raise error

    def steps(self) -> Iterator[list[Item]]:
        """In place of `run`, for a caller with no sinks: yield what each step would have sent to them."""
        self._outputs = outbox = Outbox()
        while not (self._stopped or self.handler.finished) and self._step():
            yield outbox.take()
        self._end_presentation()
        yield outbox.take()

    def stop(self) -> None:
        """End `run` after the present frame. Any thread may call it."""
        self._stopped = True

    def close(self) -> None:
        """Close the sinks of a pipeline that was never run."""
        while self.sinks and not self._started:
            self.sinks.pop().close()

    def _step(self) -> bool:
        try:
            # A pair that has waited too long to make the budget gives way to the next.
            pair = self._source.take(max_age_s=self.latency.budget_ms / 1000 - self._work_s)
        except StopIteration:
            return False
        if pair is not None:
            self._handle(pair)
            self._health.note_frame(lacks_ir=self._source.has_ir and pair.ir is None)
        self._health.note_step()
        if pair is None and self._health.camera_lost:
            self._end_presentation(RetryReason.CAMERA_LOST)
            self._outputs.send(Preview(None, None, RetryReason.CAMERA_LOST.advice))
        self._count_losses()
        if time.monotonic() - self._reported_at > REPORT_EVERY_S:
            self._reported_at = time.monotonic()
            log.info("%s", self.latency.report())
        return True

    def _handle(self, pair: Pair) -> None:
        if self._tracker.size_changed(pair):
            self._end_presentation(RetryReason.CAMERA_LOST)
        try:
            reading = self._decide(pair)
        except PalmEdgeError as error:
            self._recover(error, pair)
            reading = Reading(problem=Problem.NO_PALM)
        else:
            self._health.note_success()
        self._outputs.send(Preview(pair, reading, self.handler.guidance))

    def _decide(self, pair: Pair) -> Reading:
        started = time.monotonic()
        reading = self._tracker.read(pair)
        decisions = [] if pair.idle else list(self.handler.see(pair, reading))
        done = time.monotonic()
        self._work_s += 0.2 * (done - started - self._work_s)
        stage_ms = {"wait": 1000 * (started - pair.time)} if self._live else {}
        stage_ms |= reading.stage_ms
        for decision in decisions:
            stage_ms |= decision.stage_ms
        stage_ms[TOTAL] = 1000 * (done - (pair.time if self._live else started))
        self._announce(decisions, stage_ms, pair)
        self.latency.add(stage_ms)
        self._source.set_idle(self._tracker.is_idle)
        return reading

    def _recover(self, error: PalmEdgeError, pair: Pair) -> None:
        """A passing fault costs one presentation. A lasting one ends the run, for a restart to cure."""
        self.latency.errors += 1
        if not self._live or self._health.beyond_recovery:
            raise error
        if not self._health.failing:
            self._outputs.send(error)
        self._health.note_failure(error)
        self._tracker.reset()
        self._announce(self.handler.fail(pair), {}, pair)

    def _end_presentation(self, cause: RetryReason | None = None) -> None:
        self._tracker.reset()
        self._announce(self.handler.end(cause), {}, None)

    def _announce(self, decisions: Iterable[Decision], stage_ms: dict[str, float], pair: Pair | None) -> None:
        origin, file = self._source.origin, pair and pair.file
        for decision in decisions:
            # The event is dated first, so that a pause between these two lines cannot make it look fresh.
            event = Event.of(decision, stage_ms, origin, file, self._terminal)
            if event.event == "match" and pair and self._is_stale(pair):
                event = Event.of(Decision.retry(RetryReason.TOO_LATE), stage_ms, origin, file, self._terminal)
            self._outputs.send(event)

    def _is_stale(self, pair: Pair) -> bool:
        return self._live and time.monotonic() - pair.time + pair.delay_s > STALE_S

    def _count_losses(self) -> None:
        self.latency.dropped = self._source.dropped - self._dropped_before
        self.latency.undelivered = self._outputs.undelivered

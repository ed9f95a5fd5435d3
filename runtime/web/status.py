"""What there is to know about a running terminal, for the page, the health check and the metrics."""

import time
from collections import Counter, deque
from contextlib import suppress
from datetime import datetime
from typing import Any

from ...engines.errors import PalmEdgeError
from ..events import Event
from ..pipeline import Pipeline
from ..sinks.indicator import Indicator
from ..sources.pair import Origin
from ..tables import iso_time
from .enrolment import WebEnrolment
from .wording import plain

LATEST_DECISIONS = 8
LATENCY_EVERY_S = 2.0


class Status:
    """Its methods may wait for the disk."""

    def __init__(self, pipeline: Pipeline, enrolment: WebEnrolment, terminal: str, origin: Origin) -> None:
        self.pipeline, self.enrolment, self.terminal = pipeline, enrolment, terminal
        self._origin, self._started = origin, int(time.time() * 1000)
        self.has_camera = origin != "upload"
        self.counts: Counter[tuple[str, str]] = Counter()
        self._gallery = enrolment.matcher.gallery
        self._latest: deque[Event] = deque(maxlen=LATEST_DECISIONS)
        self._index = self._gallery.stored_index()
        self._stages: tuple[float, dict[str, list[float]]] = -LATENCY_EVERY_S, {}

    def note(self, event: Event) -> None:
        self._latest.appendleft(event)
        self.counts[event.event, event.reason or ""] += 1

    @property
    def latest_event(self) -> Event | None:
        return self._latest[0] if self._latest else None

    def people_count(self) -> int:
        return sum(len(page.people) for page in self._gallery.stored_index().pages.values())

    def health(self) -> dict[str, Any]:
        """A dead receiver or server is no fault of the terminal's, and restarting it would not help."""
        faults, left_s = self.pipeline.faults(), None
        try:
            left_s = self._gallery.outage_seconds_left()
            self._gallery.index()
        except PalmEdgeError as error:
            faults.append(str(error))
        receivers = {sink.kind: sink.fault for sink in self.pipeline.sinks if sink.kind}
        outage = None if left_s is None else {"seconds_left": round(left_s)}
        return {"healthy": not faults, "faults": faults, "receivers": receivers, "gallery_outage": outage}

    def state(self) -> dict[str, Any]:
        matcher, latency = self.enrolment.matcher, self.pipeline.latency
        zone = None
        with suppress(PalmEdgeError):  # `health` reports it.
            self._index = self._gallery.stored_index()
            zone = self._gallery.time_zone()
        head, name_of, health = self._index.head, self._index.name_of, self.health()
        if time.monotonic() - self._stages[0] > LATENCY_EVERY_S:
            self._stages = time.monotonic(), latency.percentiles()
        decisions = [
            vars(event)
            | {"name": name_of(event.person_id), "refused": name_of(event.refused_id)}
            | {"site_time": iso_time(datetime.fromisoformat(event.time).timestamp(), zone)}
            for event in self._latest.copy()
        ]
        indicators = (sink.state() for sink in self.pipeline.sinks if isinstance(sink, Indicator))
        return health | {
            "faults": list(map(plain, health["faults"])),
            "started": self._started,
            "source": {"origin": self._origin, "has_ir": self.enrolment.has_ir},
            "time_zone": head.time_zone,
            "camera": self.has_camera,
            "indicator": next(indicators, None),
            "terminal": self.terminal,
            "engine": f"{matcher.recognizer.backend}, {matcher.recognizer.precision}",
            "admits": sorted(matcher.groups),
            "revision": head.revision,
            "decisions": decisions,
            "enrolment": self.enrolment.progress(self._index),
            "stages": self._stages[1],
            **{key: getattr(latency, key) for key in ("budget_ms", "frames", "dropped", "missed")},
        }

"""What there is to know about a running terminal, for the page, the health check and the metrics."""

import time
from collections import Counter, deque
from contextlib import suppress
from typing import Any

from ...engines.errors import PalmEdgeError
from ..events import Event
from ..gallery import Person
from ..pipeline import Pipeline
from ..sinks.network import NetworkSink
from .enrolment import WebEnrolment

LATEST_DECISIONS = 8
PEOPLE_SHOWN = 50
LATENCY_EVERY_S = 2.0


class Status:
    """Its methods may wait for the disk. What is costly to work out is kept until it changes."""

    def __init__(self, pipeline: Pipeline, enrolment: WebEnrolment, terminal: str) -> None:
        self.pipeline, self.enrolment, self.terminal = pipeline, enrolment, terminal
        self.counts: Counter[tuple[str, str]] = Counter()
        self._gallery = enrolment.matcher.gallery
        self._latest: deque[Event] = deque(maxlen=LATEST_DECISIONS)
        self._people: tuple[int | None, dict[str, Person]] = None, {}
        self._stages: tuple[float, dict[str, list[float]]] = -LATENCY_EVERY_S, {}

    def note(self, event: Event) -> None:
        self._latest.appendleft(event)
        self.counts[event.event, event.reason or ""] += 1

    def people(self) -> dict[str, Person]:
        revision = self._gallery.head().revision
        if revision != self._people[0]:
            self._people = revision, {person.id: person for person in self._gallery.people()}
        return self._people[1]

    def search(self, text: str) -> dict[str, Any]:
        people, text = self.people().values(), text.strip().casefold()
        found = [p for p in people if any(text in word.casefold() for word in (p.name, *p.groups))]
        return {
            "people": [person.summary() for person in found[:PEOPLE_SHOWN]],
            "found": len(found),
            "total": len(people),
            "groups": sorted(self.enrolment.matcher.groups.union(*(person.groups for person in people))),
        }

    def health(self) -> dict[str, Any]:
        """A dead receiver or server is no fault of the terminal's, and restarting it would not help."""
        faults, left_s = self.pipeline.faults(), None
        try:
            left_s = self._gallery.outage_seconds_left()
            self._gallery.index()
        except PalmEdgeError as error:
            faults.append(str(error))
        receivers = {sink.kind: sink.fault for sink in self.pipeline.sinks if isinstance(sink, NetworkSink)}
        outage = None if left_s is None else {"seconds_left": round(left_s)}
        return {"healthy": not faults, "faults": faults, "receivers": receivers, "gallery_outage": outage}

    def state(self) -> dict[str, Any]:
        matcher, latency = self.enrolment.matcher, self.pipeline.latency
        with suppress(PalmEdgeError):  # `health` reports it.
            self.people()
        revision, people = self._people
        if time.monotonic() - self._stages[0] > LATENCY_EVERY_S:
            self._stages = time.monotonic(), latency.percentiles()

        def name_of(person_id: str | None) -> str | None:
            """A removed person's name leaves the page as it leaves the audit log."""
            return people[person_id].name if person_id in people else None

        decisions = [
            vars(event) | {"name": name_of(event.person_id), "refused": name_of(event.refused_id)}
            for event in self._latest.copy()
        ]
        return self.health() | {
            "terminal": self.terminal,
            "engine": f"{matcher.recognizer.backend}, {matcher.recognizer.precision}",
            "admits": sorted(matcher.groups),
            "revision": revision,
            "decisions": decisions,
            "enrolment": self.enrolment.progress(),
            "stages": self._stages[1],
            **{key: getattr(latency, key) for key in ("budget_ms", "frames", "dropped", "missed")},
        }

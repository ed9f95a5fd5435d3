"""What a terminal tells the outside: one event per presentation, and a view of each frame."""

import json
import math
import platform
import time
import uuid
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal

from .recognition.problems import Problem

if TYPE_CHECKING:  # `relay-off` must not wait for OpenCV.
    from .recognition.reading import Reading
    from .sources.pair import Origin, Pair

Outcome = Literal["match", "no_match", "retry"]
Evidence = Literal["print", "print_and_veins"]

STALE_S = 1.0  # A match any older than this might open the door for the next person.


class RetryReason(str, Enum):
    """Reasons for a retry that lie in no single frame."""

    TOO_BRIEF = "too_brief"
    THROTTLED = "throttled"
    CAMERA_LOST = "camera_lost"
    TOO_LATE = "too_late"
    ERROR = "error"

    @property
    def advice(self) -> str:
        return {
            RetryReason.TOO_BRIEF: "Hold your palm there a little longer",
            RetryReason.THROTTLED: "Too many failed attempts: wait a moment",
            RetryReason.CAMERA_LOST: "The camera gives no picture",
            RetryReason.TOO_LATE: "That took too long: try again",
            RetryReason.ERROR: "Something went wrong: try again",
        }[self]


@dataclass(frozen=True)
class Decision:
    """`name` is set on a match only. `reason` is for programs, `advice` for people.

    `evidence` is what the decision rests on, or None if no palm was read.
    """

    event: Outcome
    name: str | None = None
    score: float | None = None
    reason: str | None = None
    advice: str | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)
    evidence: Evidence | None = None
    person_id: str | None = None
    """Beside `name`, on a match only."""
    refused_id: str | None = None
    """Of someone who was recognised, and may not enter."""
    threshold: float | None = None
    """What `score` had to reach. It is not among an event's JSON keys."""

    @staticmethod
    def retry(why: Problem | RetryReason) -> "Decision":
        return Decision("retry", reason=why.value, advice=why.advice)


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(frozen=True, kw_only=True)
class Event(Decision):
    """A decision as it leaves the terminal. Only a `live` source stands for a person at the door."""

    source: "Origin"
    file: str | None = None
    time: str = field(default_factory=now)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    terminal: str

    @staticmethod
    def of(
        decision: Decision, stage_ms: dict[str, float], source: "Origin", file: object, terminal: str | None
    ) -> "Event":
        return Event(**event_values(decision, stage_ms, source, file, terminal))

    @property
    def age_s(self) -> float:
        """A clock that was set back makes an event old, not new."""
        return abs(time.time() - datetime.fromisoformat(self.time).timestamp())

    @property
    def seconds_left(self) -> float:
        """How much longer this may be delivered. Only a match expires."""
        return STALE_S - self.age_s if self.event == "match" else math.inf

    def to_json(self) -> str:
        values = {key: value for key, value in asdict(self).items() if key != "threshold"}
        return json.dumps(values, ensure_ascii=False, allow_nan=False)


def event_values(
    decision: Decision, stage_ms: dict[str, float], source: "Origin", file: object, terminal: str | None
) -> dict[str, Any]:
    return vars(decision) | {
        "stage_ms": {stage: round(ms * 100) / 100 for stage, ms in stage_ms.items()},
        "source": source,
        "file": str(file) if file else None,
        "terminal": terminal or platform.node(),
    }


@dataclass(frozen=True)
class Preview:
    """The present moment. There is no pair while the camera is lost."""

    pair: "Pair | None"
    reading: "Reading | None"
    guidance: str

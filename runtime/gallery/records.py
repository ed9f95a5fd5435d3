"""What a gallery stores: a head, and pages of people with their palms."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ..geometry import Floats
from ..recognition.template import DESCRIPTOR_SIZE
from .names import name_key
from .rules.schedule import Schedule, Span

FORMAT = 2
DEFAULT_OUTAGE_HOURS = 12.0
DEFAULT_AUDIT_DAYS = 365


def new_id() -> str:
    return secrets.token_hex(8)


class Palm(NamedTuple):
    id: str
    model_id: str
    reference: str
    """Finds and unlocks the record of its samples."""
    samples: int
    has_veins: bool
    enrolled: int
    """Unix time."""
    pending: str | None = None
    """The record of the samples that the next model has gathered so far. No decision reads it."""
    pending_samples: int = 0

    def without_pending(self) -> "Palm":
        return self._replace(pending=None, pending_samples=0)


class Person(NamedTuple):
    """Fields with defaults are stored by name, and only where set, so that more can be added."""

    id: str
    """Random. It never changes, and outlives a removal in the audit log."""
    name: str
    groups: tuple[str, ...]
    enrolled: int
    palm_records: tuple[Palm, ...]
    ref: str | None = None
    """The site's own reference, such as an employee number."""
    card: str | None = None
    valid_from: str | None = None
    """A day or a minute in the site's time zone, in ISO form."""
    valid_until: str | None = None
    suspended: bool = False

    @property
    def palms(self) -> int:
        return len(self.palm_records)

    @property
    def samples(self) -> int:
        return sum(palm.samples for palm in self.palm_records)

    @property
    def has_veins(self) -> bool:
        return any(palm.has_veins for palm in self.palm_records)

    @property
    def references(self) -> set[str]:
        """Of the records that hold their samples."""
        return {record for palm in self.palm_records for record in (palm.reference, palm.pending) if record}

    def summary(self) -> dict[str, Any]:
        """For JSON. It holds nothing that leads to a template."""
        keys = ("name", "id", "groups", "palms", "samples", "has_veins", "enrolled", *self._field_defaults)
        return {key: getattr(self, key) for key in keys}

    def to_row(self) -> list[Any]:
        details = {key: value for key, default in _DETAILS if (value := getattr(self, key)) != default}
        return [self.id, self.name, self.groups, self.enrolled, self.palm_records, details]

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Person":
        person_id, name, groups, enrolled, palms, details = row
        return cls(person_id, name, tuple(groups), enrolled, tuple(map(Palm._make, palms)), **details)


_DETAILS = tuple(Person._field_defaults.items())


class ModelSnapshot(NamedTuple):
    files: Mapping[str, Sequence[str]]
    """By file name: the record's reference and the file's SHA-256."""
    is_custom: bool
    """False if it is a bundled model with the thresholds that it came with."""


@dataclass(frozen=True)
class Head:
    """The root of all that is stored. `revision` is the time of the last change in µs, made to rise."""

    gallery_id: str
    revision: int = 0
    pages: Sequence[str] = ()
    revocations: Sequence[str] = ()
    """Every removal, and every right taken away. See revocations.py."""
    model_id: str | None = None
    """The model that was last chosen. Palms of any other move to it."""
    is_model_pinned: bool = False
    """True if it was chosen although superseded, so that its successor does not take over."""
    snapshots: Mapping[str, ModelSnapshot] = field(default_factory=dict)
    """By model id."""
    outage_hours: float = DEFAULT_OUTAGE_HOURS
    time_zone: str | None = None
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    """By group. One with none is always open."""
    latest_time: float = 0
    """The latest Unix time at which it was changed. A clock that is behind this is wrong."""
    audit_days: int = DEFAULT_AUDIT_DAYS
    is_backup: bool = False
    format: int = FORMAT

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Head":
        values = json.loads(data)
        snapshots = {model_id: ModelSnapshot(*kept) for model_id, kept in values.pop("snapshots").items()}
        schedules = {
            group: Schedule(tuple(map(Span._make, spans)), tuple(holidays))
            for group, (spans, holidays) in values.pop("schedules", {}).items()
        }
        return cls(**values, snapshots=snapshots, schedules=schedules)


class Descriptor(NamedTuple):
    """A descriptor in 8 bits. `scale` brings the levels to unit length."""

    scale: float
    levels: NDArray[np.int8]

    @classmethod
    def quantize(cls, values: Floats) -> "Descriptor":
        peak = float(np.abs(values).max())
        if not 0 < peak < np.inf:
            raise PalmEdgeError("the model gave an empty or non-finite descriptor; run `palm-edge doctor`")
        levels = np.rint(values * (127 / peak))
        return cls(float(levels @ levels) ** -0.5, levels.astype(np.int8))


class Page:
    """Some hundreds of people and a descriptor per palm, decrypted at once and never changed in place."""

    def __init__(self, people: Sequence[Person], scales: Floats, levels: NDArray[np.int8]) -> None:
        self.people, self.scales, self.levels = people, scales, levels
        self.owners = [person for person in people for _ in person.palm_records]
        self.palms = [palm for person in people for palm in person.palm_records]
        self.sample_count = sum(palm.samples for palm in self.palms)
        rows: dict[str, list[int]] = {}
        for row, palm in enumerate(self.palms):
            rows.setdefault(palm.model_id, []).append(row)
        self.rows_by_model = {model_id: np.array(numbers) for model_id, numbers in rows.items()}
        self.signs = np.packbits(levels > 0, axis=1)

    @classmethod
    def of(cls, people: Sequence[Person], descriptors: Mapping[str, Descriptor]) -> "Page":
        """`descriptors` are by the palms' references."""
        rows = [descriptors[palm.reference] for person in people for palm in person.palm_records]
        levels = np.array([row.levels for row in rows], np.int8).reshape(-1, DESCRIPTOR_SIZE)
        return cls(people, np.array([row.scale for row in rows], "<f4"), levels)

    def descriptors(self) -> dict[str, Descriptor]:
        rows = map(Descriptor, self.scales.tolist(), self.levels)
        return {palm.reference: row for palm, row in zip(self.palms, rows, strict=True)}

    @cached_property
    def by_id(self) -> dict[str, Person]:
        return {person.id: person for person in self.people}

    @cached_property
    def by_name_key(self) -> dict[str, list[Person]]:
        grouped: dict[str, list[Person]] = {}
        for person in self.people:
            grouped.setdefault(name_key(person.name), []).append(person)
        return grouped

    def to_bytes(self) -> bytes:
        table = json.dumps([person.to_row() for person in self.people], separators=(",", ":"))
        return table.encode() + b"\n" + self.scales.tobytes() + self.levels.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Page":
        rows, scales, levels = split_page(data)
        return cls([Person.from_row(row) for row in rows], scales, levels)


def split_page(data: bytes) -> tuple[list[Any], Floats, NDArray[np.int8]]:
    """In every format, a page is a line of JSON, then its descriptors' scales, then their levels."""
    table, _, numbers = data.partition(b"\n")
    count = len(numbers) // (4 + DESCRIPTOR_SIZE)
    levels = np.frombuffer(numbers, np.int8)[4 * count :].reshape(count, DESCRIPTOR_SIZE)
    return json.loads(table), np.frombuffer(numbers, "<f4", count), levels

"""A bounded, encrypted log of decisions and changes. It holds ids, never names, scores or templates."""

import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sql
from sqlalchemy.schema import CreateTable

from ...engines.errors import PalmEdgeError
from .key import Key
from .storage.database import File

log = logging.getLogger(__name__)

MAX_ENTRIES = 100_000
MAX_TEXT_LENGTH = 64

_entries = sql.Table(
    "palm_edge_audit",
    sql.MetaData(),
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
)


class AuditEntry(NamedTuple):
    time: float
    event: str
    person: str | None = None
    reason: str | None = None
    name: str | None = None
    """Looked up on reading, so it is gone once the person is removed."""
    source: str | None = None
    """Of a decision: `live`, `file` or `simulated`."""


class AuditLog:
    """A file of its own, so that logging never locks the gallery and goes on through a server outage."""

    def __init__(self, path: Path, key: Key) -> None:
        self._file = File(path)
        self._key = key
        self._failing = False

    def append(
        self, events: Sequence[tuple[str, str | None]], reason: str | None = None, source: str | None = None
    ) -> None:
        """Log (event, person id) pairs. A log that cannot be written is reported and stops nothing."""
        if not events:
            return
        now = round(time.time(), 3)
        try:
            self._file.create(folder=False)  # A missing folder may be a disk that is not mounted.
            with self._file.transaction(write=True) as connection:
                connection.execute(CreateTable(_entries, if_not_exists=True))
                last = connection.scalar(sql.select(sql.func.max(_entries.c.id))) or 0
                rows = [
                    self._row(number, [now, _code(event), person, _code(reason), None, _code(source)])
                    for number, (event, person) in enumerate(events, last + 1)
                ]
                connection.execute(_entries.insert(), rows)
                connection.execute(_entries.delete().where(_entries.c.id <= last + len(rows) - MAX_ENTRIES))
        except (PalmEdgeError, OSError):
            if not self._failing:
                log.warning("cannot write the audit log %s; check it and the disk", self._file.name)
            self._failing = True
        else:
            self._failing = False

    def latest(self, count: int) -> list[AuditEntry]:
        """Oldest first. An entry that was altered, or made under another key, reads as `unreadable`."""
        if not self._file.path.exists():
            return []
        query = sql.select(_entries.c.id, sql.cast(_entries.c.sealed, sql.LargeBinary))
        with self._file.connect() as connection:
            rows = connection.execute(query.order_by(_entries.c.id.desc()).limit(count)).all()
        opened = (self._key.unseal(f"audit {number}", sealed) for number, sealed in reversed(rows))
        return [AuditEntry(*json.loads(plain)) if plain else AuditEntry(0, "unreadable") for plain in opened]

    def close(self) -> None:
        self._file.close()

    def _row(self, number: int, entry: object) -> dict[str, object]:
        return {"id": number, "sealed": self._key.seal(f"audit {number}", json.dumps(entry).encode())}


def _code(text: str | None) -> str | None:
    return None if text is None else str(text)[:MAX_TEXT_LENGTH]

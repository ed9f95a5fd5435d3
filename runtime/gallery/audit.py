"""The encrypted log of decisions and changes. It holds ids, never names, scores or templates.

Each machine writes to a file of its own, so that logging never locks the gallery and goes on through an
outage. With a server, the entries are then copied there. To be found quickly, a row has its time in the
clear, as its id, and keyed tags of its person, terminal and event.
"""

import json
import logging
import math
import platform
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql

from ...engines.errors import PalmEdgeError
from .errors import UnreachableError
from .key import Key
from .storage.database import Database, File

log = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 64
UPLOAD_ROWS = 1000
RETRY_REFUSED_S = 60
EXPIRE_ROWS = 64
"""The most that a door deletes at a time, so that a clock that jumps ahead cannot empty the log."""
EVENTS = (
    *("match", "no_match", "retry", "enrol", "add", "rename", "groups", "change", "remove", "remove_palm"),
    *("update", "model", "hours", "clock", "retention", "rekey", "restore"),
)
CSV_COLUMNS = ("time", "event", "name", "person", "reason", "terminal", "source")
TAGGED = ("person", "terminal", "event")

_entries = sql.Table(
    "palm_edge_history",
    sql.MetaData(),
    # Nanoseconds since 1970, with random last digits to keep two doors apart.
    sql.Column(
        "id", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    *(sql.Column(column, sql.Text) for column in TAGGED),
    sql.Column("is_unsent", sql.Boolean),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
    *(sql.Index(f"palm_edge_history_{column}", column, "id") for column in (*TAGGED, "is_unsent")),
)
_FORMAT_1_TABLE = "palm_edge_audit"


class AuditEntry(NamedTuple):
    time: float
    event: str
    person: str | None = None
    reason: str | None = None
    name: str | None = None
    """Looked up on reading, so it is gone once the person is removed."""
    source: str | None = None
    """Of a decision: `live`, `file`, `simulated`, `program` or `upload`. An enrolment may be an `upload`."""
    terminal: str | None = None


@dataclass(frozen=True)
class AuditQuery:
    """Times are Unix times, and `person` is an id."""

    since: float = 0
    until: float | None = None
    person: str | None = None
    terminal: str | None = None
    event: str | tuple[str, ...] | None = None
    """One, or any of several."""


class AuditLog:
    def __init__(self, path: Path, key: Key, server: Database | None = None) -> None:
        self.key = key
        self._file, self._server = File(path), server
        self._is_failing = False
        self._may_have_unsent = True
        self._refused_at = -math.inf
        self._uploading = threading.Lock()

    def append(self, entries: Sequence[AuditEntry], expire_before: float) -> None:
        """A log that cannot be written is reported, and stops nothing."""
        if not entries:
            return
        first_id = _id_at(entries[0].time) + secrets.randbelow(1000)
        try:
            self._file.create(folder=False)  # A missing folder may be a disk that is not mounted.
            with self._writing() as connection:
                tag = cache(self._tag)  # The same few people, terminals and events recur.
                connection.execute(
                    _entries.insert(), [self._row(*row, tag) for row in enumerate(entries, first_id)]
                )
                _expire(connection, expire_before, EXPIRE_ROWS)
        except (PalmEdgeError, OSError):
            if not self._is_failing:
                log.warning("cannot write the audit log %s; check it and the disk", self._file.name)
            self._is_failing = True
        else:
            self._is_failing, self._may_have_unsent = False, True

    def find(self, query: AuditQuery, count: int | None) -> list[AuditEntry]:
        """The latest `count`, oldest first. One that was altered reads as `unreadable`."""
        select = sql.select(_entries.c.id, sql.cast(_entries.c.sealed, sql.LargeBinary))
        select = (
            select.where(_entries.c.id >= _id_at(query.since)).order_by(_entries.c.id.desc()).limit(count)
        )
        if query.until is not None:
            select = select.where(_entries.c.id < _id_at(query.until))
        for column in TAGGED:
            if (value := getattr(query, column)) is not None:
                choices = value if isinstance(value, tuple) else (value,)
                select = select.where(_entries.c[column].in_([self._tag(column, each) for each in choices]))
        rows: dict[int, bytes] = {}
        if self._file.path.exists():
            with self._writing() as connection:
                rows.update((row[0], row[1]) for row in connection.execute(select))
        if self._server:
            try:
                with self._server.connect() as connection:
                    if sql.inspect(connection).has_table(_entries.name):
                        rows.update((row[0], row[1]) for row in connection.execute(select))
            except PalmEdgeError as error:
                log.warning("%s. These are this machine's entries only", error)
        return [self._entry(row_id, rows[row_id]) for row_id in sorted(rows, reverse=True)[:count][::-1]]

    def expire(self, before: float) -> None:
        """Delete all that is older, here and, if this role may, on the server."""
        if self._file.path.exists():
            with self._writing() as connection:
                _expire(connection, before, None)
        if self._server:
            with suppress(PalmEdgeError), self._server.connect() as connection:
                _expire(connection, before, None)

    def claim_upload(self) -> bool:
        """True if the caller should now see to `share`."""
        if not self._may_have_unsent or time.monotonic() < self._refused_at + RETRY_REFUSED_S:
            return False
        self._may_have_unsent = False
        return True

    def share(self, server: Database, expire_before: float) -> None:
        """Copy some new entries to the server. Whatever does not arrive is sent again later."""
        try:
            if self.upload(server):
                self._may_have_unsent = True
                with suppress(PalmEdgeError), server.connect() as connection:
                    _expire(connection, expire_before, EXPIRE_ROWS)
        except PalmEdgeError as error:
            self._may_have_unsent = True
            if not isinstance(error, UnreachableError):
                if self._refused_at == -math.inf:
                    log.warning("the audit log stays on this machine for now: %s", error)
                self._refused_at = time.monotonic()

    def upload(self, server: Database) -> int:
        """One batch. Returns its size."""
        if not self._file.path.exists():
            return 0
        with self._uploading:
            with self._writing() as connection:
                unsent = sql.select(_entries).where(_entries.c.is_unsent == sql.true()).limit(UPLOAD_ROWS)
                rows = [{**row, "is_unsent": None} for row in connection.execute(unsent).mappings()]
            if rows:
                with server.connect() as connection:
                    _entries.create(connection, checkfirst=True)
                    connection.execute(postgresql.insert(_entries).on_conflict_do_nothing(), rows)
                with self._writing() as connection:
                    sent = _entries.c.id.in_([row["id"] for row in rows])
                    connection.execute(_entries.update().where(sent).values(is_unsent=None))
        return len(rows)

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _writing(self) -> Iterator[sql.Connection]:
        with self._file.transaction(write=True) as connection:
            tables = sql.inspect(connection).get_table_names()
            if _entries.name not in tables:
                _entries.create(connection)
            if _FORMAT_1_TABLE in tables:
                self._migrate(connection)
            yield connection

    def _migrate(self, connection: sql.Connection) -> None:
        rows, seconds = [], time.time()
        old = f"SELECT id, CAST(sealed AS BLOB) FROM {_FORMAT_1_TABLE} ORDER BY id DESC"
        for number, sealed in connection.exec_driver_sql(old).all():
            entry = self._entry(number, sealed)
            seconds = entry.time if entry.event != "unreadable" else seconds
            rows.append(
                self._row(round(seconds * 1000) * 10**6 + number % 10**6, entry._replace(time=seconds))
            )
        if rows:
            connection.execute(_entries.insert(), rows)
        connection.exec_driver_sql(f"DROP TABLE {_FORMAT_1_TABLE}")

    def _row(
        self, row_id: int, entry: AuditEntry, tag: Callable[[str, str | None], str | None] | None = None
    ) -> dict[str, Any]:
        tags = {column: (tag or self._tag)(column, getattr(entry, column)) for column in TAGGED}
        plain = json.dumps([round(entry.time, 3), *map(_code, entry[1:])]).encode()
        return {"id": row_id, **tags, "is_unsent": True, "sealed": self.key.seal(f"audit {row_id}", plain)}

    def _entry(self, row_id: int, sealed: bytes) -> AuditEntry:
        plain = self.key.unseal_with_any(f"audit {row_id}", sealed)
        return AuditEntry(*json.loads(plain)) if plain else AuditEntry(row_id / 1e9, "unreadable")

    def _tag(self, column: str, value: str | None) -> str | None:
        return None if value is None else self.key.tag(f"{column} {_code(value)!a}")


def entry_now(
    event: str,
    person: str | None,
    reason: str | None = None,
    source: str | None = None,
    terminal: str | None = None,
) -> AuditEntry:
    return AuditEntry(time.time(), event, person, reason, None, source, terminal or platform.node())


def _id_at(seconds: float) -> int:
    return round(seconds * 1e6) * 1000


def _code(text: object) -> str | None:
    return None if text is None else str(text)[:MAX_TEXT_LENGTH]


def _expire(connection: sql.Connection, before: float, count: int | None) -> None:
    old = sql.select(_entries.c.id).where(_entries.c.id < _id_at(before)).order_by(_entries.c.id).limit(count)
    connection.execute(_entries.delete().where(_entries.c.id.in_(old)))

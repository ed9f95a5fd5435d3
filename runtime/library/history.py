"""Decisions on their way to the audit log. One write for many costs far less than one for each."""

import threading

from ..events import Event
from ..gallery import Gallery
from ..gallery.audit import AuditEntry, entry_now

WRITE_EVERY_S = 1.0


class AuditBuffer:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._entries: list[AuditEntry] = []
        self._timer: threading.Timer | None = None
        self._changing, self._writing = threading.Lock(), threading.Lock()

    def add(self, event: Event) -> None:
        person = event.person_id or event.refused_id
        with self._changing:
            self._entries.append(entry_now(event.event, person, event.reason, event.source, event.terminal))
            if self._timer is None:
                self._timer = threading.Timer(WRITE_EVERY_S, self.flush)
                self._timer.daemon = False  # A program that ends without `close` still leaves its record.
                self._timer.start()

    def flush(self) -> None:
        with self._writing:
            with self._changing:
                entries, timer, self._entries, self._timer = self._entries, self._timer, [], None
            if timer:
                timer.cancel()
                self._gallery.audit_all(entries)

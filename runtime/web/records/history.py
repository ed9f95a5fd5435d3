"""The audit log, a page at a time or as CSV."""

import io
import math
from collections.abc import Sequence
from typing import Any

from ....engines.errors import PalmEdgeError
from ...gallery import Gallery
from ...gallery.audit import CSV_COLUMNS, EVENTS, AuditQuery
from ...gallery.rules.dates import clean_moment, end_of, start_of
from ...tables import iso_time, write_csv

PAGE_SIZE = 50
MAX_ENTRIES = 100_000  # They are decrypted in the door's own process.
MAX_BEFORE_MS = 9 * 10**12  # The log's ids, in nanoseconds, end soon after.
TOO_MANY = f"more than {MAX_ENTRIES:,} entries fit; choose fewer days"


def query(
    gallery: Gallery,
    events: Sequence[str],
    before_ms: int,
    since: str,
    until: str,
    person: str,
    terminal: str,
) -> AuditQuery:
    """Dates are the site's. Whatever is empty or 0 does not filter."""
    if unknown := set(events) - set(EVENTS):
        raise PalmEdgeError(f"there is no event {min(unknown)!r}; choose from {', '.join(EVENTS)}")
    zone = gallery.time_zone()
    start = start_of(clean_moment(since), zone) if since else 0
    ends = [end_of(clean_moment(until), zone)] if until else []
    if ends and ends[0] <= start:
        raise PalmEdgeError("the last day is before the first; exchange them")
    ends += [min(before_ms, MAX_BEFORE_MS) / 1000] if before_ms else []
    return AuditQuery(
        start, min(ends, default=None), person or None, terminal or None, tuple(set(events)) or None
    )


def page(gallery: Gallery, wanted: AuditQuery, offset: int) -> dict[str, Any]:
    """Newest first. Passing `before` back keeps new entries from shifting the later pages."""
    if offset > MAX_ENTRIES:
        raise PalmEdgeError(TOO_MANY)
    entries, zone = gallery.audit_log(offset + PAGE_SIZE + 1, wanted)[::-1], gallery.time_zone()
    return {
        "entries": [
            entry._asdict() | {"time": iso_time(entry.time, zone)} for entry in entries[offset:][:PAGE_SIZE]
        ],
        "offset": offset,
        "page_size": PAGE_SIZE,
        "more": len(entries) > offset + PAGE_SIZE,
        "before": math.ceil(entries[0].time * 1000) + 1 if entries else 0,
    }


def as_csv(gallery: Gallery, wanted: AuditQuery) -> bytes:
    """As `gallery audit --csv` prints it, after the mark by which Excel knows UTF-8."""
    entries, zone, text = gallery.audit_log(MAX_ENTRIES + 1, wanted), gallery.time_zone(), io.StringIO()
    if len(entries) > MAX_ENTRIES:
        raise PalmEdgeError(TOO_MANY)
    rows = ([iso_time(e.time, zone), *(getattr(e, key) for key in CSV_COLUMNS[1:])] for e in entries)
    write_csv(text, CSV_COLUMNS, rows)
    return text.getvalue().encode("utf-8-sig", "replace")

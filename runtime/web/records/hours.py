"""Each group's weekly hours and holidays."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from ...gallery import Gallery
from ...gallery.names import clean_name
from ...gallery.rules.schedule import ALWAYS, Schedule, clean_holidays, parse_hours
from ..wording import plain
from .conflict import ConflictError


def version_of(schedule: Schedule) -> str:
    return hashlib.sha256(json.dumps(schedule).encode()).hexdigest()[:16]


def overview(gallery: Gallery, groups: Sequence[str]) -> dict[str, Any]:
    head = gallery.head()
    doubt = gallery.clock_doubt()
    return {
        "groups": [_describe(group, head.schedules.get(group, ALWAYS)) for group in groups],
        "time_zone": head.time_zone,
        "clock_doubt": doubt and plain(doubt),
    }


def change(
    gallery: Gallery, group: str, hours: Sequence[str], holidays: Sequence[str], version: str
) -> dict[str, Any]:
    """No hours at all close the group. `version` is that of the schedule which the operator saw."""
    group, schedule = clean_name(group, "group"), Schedule(parse_hours(hours), clean_holidays(holidays))
    with gallery.edit() as edit:
        stored = edit.head.schedules.get(group, ALWAYS)
        if stored != schedule:
            if version != version_of(stored):
                raise ConflictError({"version": version_of(stored)}, "these hours")
            edit.set_schedule(group, schedule)
    return _describe(group, schedule)


def _describe(group: str, schedule: Schedule) -> dict[str, Any]:
    return {
        "group": group,
        "hours": list(map(str, schedule.spans)),
        "holidays": schedule.holidays,
        "version": version_of(schedule),
    }

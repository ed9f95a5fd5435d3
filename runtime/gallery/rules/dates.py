"""Days and times at the site, kept as ISO text so that they mean the same at every door."""

import os
import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ....engines.errors import PalmEdgeError

_MOMENT = re.compile(r"((?:19|2[01])\d\d-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::\d\d)?)?", re.ASCII)


def clean_moment(text: str) -> str:
    """A day, as 2030-01-31, or a minute, as 2030-01-31T18:00."""
    if isinstance(text, date):
        text = text.isoformat()
    if isinstance(text, str) and (found := _MOMENT.fullmatch(text.strip())):
        moment = "T".join(filter(None, found.groups()))
        with suppress(ValueError):
            datetime.fromisoformat(moment)
            return moment
    raise PalmEdgeError(f"{text!r} is not a date; write it as 2030-01-31, or as 2030-01-31T18:00 with a time")


def start_of(moment: str, zone: tzinfo | None = timezone.utc) -> float:
    """Unix time. With no zone, in this machine's."""
    return datetime.fromisoformat(moment).replace(tzinfo=zone).timestamp()


def end_of(moment: str, zone: tzinfo | None = timezone.utc) -> float:
    """A day counts whole, however long a clock change makes it."""
    if "T" in moment:
        return start_of(moment, zone)
    return start_of((date.fromisoformat(moment) + timedelta(days=1)).isoformat(), zone)


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        raise PalmEdgeError(
            f"this machine knows no time zone {name!r}; give one such as Europe/Lisbon, or install tzdata"
        ) from None


def machine_zone() -> str:
    setting = os.environ.get("TZ", "").lstrip(":") or "/etc/localtime"
    name = str(Path(setting).resolve()).rpartition("zoneinfo/")[2] if setting.startswith("/") else setting
    try:
        return find_zone(name).key
    except PalmEdgeError:
        raise PalmEdgeError(
            "the site's time zone is not known; set it with `palm-edge gallery clock ZONE`"
        ) from None

"""Authorising: whether someone who has been recognised may enter, here and now."""

import time
from datetime import datetime

from ...engines.errors import PalmEdgeError
from ..gallery import Gallery, Person
from ..gallery.index import Index
from ..gallery.rules.dates import end_of, find_zone, start_of
from ..gallery.rules.schedule import NEVER, Schedule
from . import verdict as reasons
from .verdict import Match


def refusal(
    match: Match, gallery: Gallery, index: Index, groups: frozenset[str], allow_print_only: bool
) -> str | None:
    """The reason, or None to admit. `groups` are the door's."""
    revoked = gallery.revoked_elsewhere(index)
    person = revoked.restrict(match.person)
    if revoked.is_removed(person) or match.palm not in person.palm_records:
        return reasons.REMOVED
    # Veins on one side alone were not checked: any veins would have done, or a photo.
    if match.palm.has_veins != match.probe.has_veins and not allow_print_only:
        return reasons.VEINS_REQUIRED
    if person.suspended:
        return reasons.SUSPENDED
    admitting = groups.intersection(person.groups) if groups else person.groups
    # Being taken out of a group must not free someone from its hours.
    if not admitting and (groups or _left_a_timed_group(person, gallery, index)):
        return reasons.NOT_IN_GROUP
    hours = [NEVER if revoked.on_hours(group) else index.head.schedules.get(group) for group in admitting]
    # One group with no hours is enough.
    schedules = [] if None in hours else [schedule for schedule in hours if schedule is not None]
    if schedules or person.valid_from or person.valid_until:
        return _time_refusal(person, schedules, gallery, index)
    return None


def _left_a_timed_group(person: Person, gallery: Gallery, index: Index) -> bool:
    return bool(index.head.schedules) and gallery.revocations().left_any_of(person, index.head.schedules)


def _time_refusal(person: Person, schedules: list[Schedule], gallery: Gallery, index: Index) -> str | None:
    now = time.time()
    try:
        zone = find_zone(index.head.time_zone or "")
    except PalmEdgeError:
        return reasons.CLOCK_UNTRUSTED
    if gallery.clock.doubt(now, index.head.latest_time):
        return reasons.CLOCK_UNTRUSTED
    if person.valid_from and now < start_of(person.valid_from, zone):
        return reasons.NOT_YET_VALID
    if person.valid_until and now >= end_of(person.valid_until, zone):
        return reasons.EXPIRED
    local = datetime.fromtimestamp(now, zone)
    if schedules and not any(schedule.is_open(local) for schedule in schedules):
        is_holiday = any(schedule._replace(holidays=()).is_open(local) for schedule in schedules)
        return reasons.HOLIDAY if is_holiday else reasons.OUTSIDE_HOURS
    return None

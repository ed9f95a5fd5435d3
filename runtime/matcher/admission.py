"""Authorising: whether someone who has been recognised may enter."""

from ..gallery.revocations import Revocations
from .verdict import NOT_IN_GROUP, REMOVED, VEINS_REQUIRED, Match


def refusal(match: Match, revoked: Revocations, groups: frozenset[str], allow_print_only: bool) -> str | None:
    """The reason, or None to admit. `revoked` is what another copy of the gallery has taken away."""
    person = revoked.restrict(match.person)
    if revoked.is_removed(person) or match.palm not in person.palm_records:
        return REMOVED
    # Veins on one side alone were not checked: any veins would have done, or a photo.
    if match.palm.has_veins != match.probe.has_veins and not allow_print_only:
        return VEINS_REQUIRED
    if groups and groups.isdisjoint(person.groups):
        return NOT_IN_GROUP
    return None

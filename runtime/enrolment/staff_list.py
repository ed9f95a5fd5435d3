"""Adds and updates people from a staff list, all in one transaction."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...engines.errors import PalmEdgeError
from ..gallery import Gallery, Person
from ..gallery.edit import Edit
from ..gallery.index import Index, choose_person
from ..gallery.names import name_key
from ..matcher import Matcher
from ..recognition.template import Template
from ..sources.stills import Still, stills_by_suffix
from .folder import PersonFiles, require_pairs
from .photos import palms_in
from .staff_file import StaffRow

LABELS = {"valid_from": "from", "valid_until": "until"}

log = logging.getLogger(__name__)


class _DryRun(Exception):
    """Rolls the transaction back."""


def import_staff(
    gallery: Gallery,
    rows: Sequence[StaffRow],
    open_matcher: Callable[[], Matcher],
    *,
    samples: int = 5,
    both_hands: bool = False,
    include_removed: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Returns a line for each person who changes or is skipped. A matcher is opened only for photos."""
    index, revocations = gallery.index(), gallery.revocations()
    known = _known_people(index, rows)
    skipped = {
        row.line
        for row in rows
        if not (known[row.line] or include_removed) and revocations.removed_under(row.name)
    }
    report = [
        f"Skip {row.name}: was removed; --include-removed adds them again"
        for row in rows
        if row.line in skipped
    ]
    rows = [row for row in rows if row.line not in skipped]
    # Photos are read before the gallery is locked, since other writers would have to wait for them.
    matcher, palms = cache(open_matcher), {}
    for row in (row for row in rows if row.photos):
        with _at(row):
            if (person := known[row.line]) and person.palms:
                if _may_be_namesake(row, person):
                    _require_owner(matcher(), person, _read_palms(matcher(), row, samples, both_hands))
            elif person and revocations.lost_a_palm(person) and not include_removed:
                log.warning("%s's palm was removed; --include-removed reads their photos again", row.name)
            else:
                palms[row.line] = _read_palms(matcher(), row, samples, both_hands)
    try:
        with gallery.edit() as edit:
            if _known_people(edit.index, rows) != {row.line: known[row.line] for row in rows}:
                raise PalmEdgeError(
                    "someone on the list was changed meanwhile, so nothing was imported; try again"
                )
            enroller = matcher().enroller(edit) if palms else None
            for row in rows:
                with _at(row):
                    before = known[row.line]
                    person = _apply(edit, row, before)
                    if enroller and row.line in palms:
                        person = enroller.enroll(person.id, palms[row.line], (), add_palm=True)
                if changes := _differences(before, person):
                    report.append(f"{'Change' if before else 'Add'} {person.name}: {changes}")
            edit.require_unique_numbers()
            if dry_run:
                raise _DryRun
    except _DryRun:
        pass
    return report


@contextmanager
def _at(row: StaffRow) -> Iterator[None]:
    try:
        yield
    except PalmEdgeError as error:
        raise PalmEdgeError(
            f"nothing was imported, because of line {row.line} ({row.name}): {error}"
        ) from None


def _known_people(index: Index, rows: Sequence[StaffRow]) -> dict[int, Person | None]:
    """By line, whom each row is about: by the site's reference, else by name."""
    by_ref = {person.ref.casefold(): person for person in index.people() if person.ref}
    known: dict[int, Person | None] = {}
    lines: dict[str, int] = {}
    for row in rows:
        with _at(row):
            ref = (row.details.get("ref") or "").casefold()
            person = known[row.line] = by_ref.get(ref) or choose_person(row.name, index.named_like(row.name))
            if person and ref and person.ref and ref != person.ref.casefold():
                raise PalmEdgeError(
                    f"{person.name!r} has the reference {person.ref}; give a namesake a name of their own, "
                    "or correct the reference with `palm-edge gallery set`"
                )
            # A reference that was given to a newcomer must not hand their rights to a leaver's palms.
            if person and person.palms and name_key(person.name) != name_key(row.name):
                raise PalmEdgeError(
                    f"the reference {person.ref} is that of {person.name!r}; if that is the same person, "
                    "`palm-edge gallery rename` them first"
                )
            if (first := lines.setdefault(person.id if person else name_key(row.name), row.line)) != row.line:
                raise PalmEdgeError(
                    f"line {first} is about the same person; keep one, or tell namesakes apart"
                )
    return known


def _may_be_namesake(row: StaffRow, person: Person) -> bool:
    """True if the row would change a record to which only its name ties it."""
    return not (person.ref and row.details.get("ref")) and bool(_changes(row, person))


def _require_owner(matcher: Matcher, person: Person, palms: list[list[Template]]) -> None:
    if not any(matcher.verify(person.id, sample).person for palm in palms for sample in palm):
        raise PalmEdgeError(
            f"the photos show no palm of the {person.name!r} who is enrolled; give a namesake a name of "
            "their own, or empty the cell if it is the same person"
        )


def _read_palms(matcher: Matcher, row: StaffRow, samples: int, both_hands: bool) -> list[list[Template]]:
    if len(row.photos) == 1 and row.photos[0].is_dir():
        return PersonFiles(row.name, [row.photos[0]]).palms(matcher.recognizer, samples, both_hands)
    stills = stills_by_suffix(row.photos)
    require_pairs(stills)
    return palms_in(matcher.recognizer, map(Still.read, stills), samples, 1 + both_hands)


def _apply(edit: Edit, row: StaffRow, before: Person | None) -> Person:
    person = before or edit.add_person(row.name)
    if name_key(person.name) != name_key(row.name):
        person = edit.rename(person.id, row.name)
    return edit.set_details(person.id, **changes) if (changes := _changes(row, person)) else person


def _changes(row: StaffRow, person: Person) -> dict[str, Any]:
    return {field: value for field, value in row.details.items() if value != getattr(person, field)}


def _differences(before: Person | None, after: Person) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return (" ".join(map(repr, value)) if isinstance(value, tuple) else str(value or "")) or "none"

    fields = ("name", "groups", *Person._field_defaults, "palms")
    if before is None:
        listed = [f"{LABELS.get(f, f)} {shown(getattr(after, f))}" for f in fields[1:] if getattr(after, f)]
        return ", ".join([*listed, *([] if after.palms else ["palms to follow"])])
    pairs = ((LABELS.get(field, field), getattr(before, field), getattr(after, field)) for field in fields)
    return ", ".join(f"{label} {shown(old)} -> {shown(new)}" for label, old, new in pairs if old != new)

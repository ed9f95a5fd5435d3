"""One person's record. Two operators may have it open, so a change names only what it changes."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....engines.errors import PalmEdgeError
from ...gallery import Gallery, Person
from ...gallery.names import clean_groups
from .conflict import ConflictError

FIELDS = {
    "name": "name",
    "ref": "reference",
    "card": "card",
    "valid_from": "first day",
    "valid_until": "last day",
    "suspended": "suspension",
}


def existing(person: Person | None) -> Person:
    if person is None:
        raise PalmEdgeError("this person was removed meanwhile, so nothing was changed")
    return person


def record(person: Person) -> dict[str, Any]:
    keys = "id", "samples", "has_veins", "enrolled"
    palms = [{key: getattr(palm, key) for key in keys} for palm in person.palm_records]
    return {"person": person.summary() | {"palm_records": palms}}


def details(gallery: Gallery, person_id: str) -> dict[str, Any]:
    person = gallery.stored_index().by_id(person_id)
    return record(person) if person else {"person": None}


def change(
    gallery: Gallery,
    person_id: str,
    values: Mapping[str, Any],
    was: Mapping[str, Any],
    join: Sequence[str],
    leave: Sequence[str],
) -> dict[str, Any]:
    """All of it or none. `was` holds the values that the operator saw, and guards a colleague's changes."""
    if unknown := values.keys() - FIELDS.keys():
        raise PalmEdgeError(f"{min(unknown)!r} cannot be set; choose from {', '.join(FIELDS)}")
    with gallery.edit() as edit:
        person = existing(edit.by_id(person_id))
        fields = {key: value for key, value in values.items() if value != getattr(person, key)}
        for key in fields:
            if key in was and was[key] != (now := getattr(person, key)):
                raise ConflictError(
                    {key: now}, f"the {FIELDS[key]}" + (f" to {now!r}" if isinstance(now, str) else "")
                )
        groups = {*person.groups, *clean_groups(join)} - {*clean_groups(leave)}
        if groups != set(person.groups):
            fields["groups"] = groups
        if "name" in fields:
            person = edit.rename(person_id, fields.pop("name"))
        if fields:
            person = edit.set_details(person_id, **fields)
    return record(person)


def remove_palm(gallery: Gallery, person_id: str, palm_id: str) -> dict[str, Any]:
    with gallery.edit() as edit:
        if all(palm.id != palm_id for palm in existing(edit.by_id(person_id)).palm_records):
            raise PalmEdgeError("that palm was removed already")
        person = edit.remove_palm(person_id, palm_id)
    return record(person)

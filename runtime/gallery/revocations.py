"""The marks that a removal or a withdrawn right leaves behind, so that no older copy can undo it.

They are kept in the clear in the state folder, so they hold random ids, keyed tags and dates, never a name:

    ID                   the person or palm with this id was removed
    TAG:PERSON           the person once had the name with this tag
    PERSON/FIELD=X/NONCE the person lost a right in this field of their record, such as groups=TAG;
                         an empty TAG says that they joined their first group, and so came under its hours
    /hours=TAG/NONCE     the hours of the group with this tag were cut
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .key import Key
from .names import name_key
from .records import Person, new_id
from .rules.dates import end_of, start_of


def name_mark(key: Key, person: Person) -> str:
    return f"{key.tag(name_key(person.name))}:{person.id}"


def hours_mark(key: Key, group: str) -> str:
    return f"/hours={key.tag(group)}/{new_id()}"


def lost_rights(key: Key, before: Person, after: Person) -> Iterator[str]:
    """The marks for whatever a change takes away."""
    palms = {palm.id for palm in before.palm_records} - {palm.id for palm in after.palm_records}
    yield from palms
    rights = [f"groups={key.tag(group)}" for group in set(before.groups) - set(after.groups)]
    if before.palms and after.groups and not before.groups:
        rights.append("groups=")
    if palms:
        rights.append("palms=")
    if before.card not in (None, after.card):
        rights.append("card=")
    if after.suspended and not before.suspended:
        rights.append("suspended=")
    for limit in ("valid_from", "valid_until"):
        if (moment := getattr(after, limit)) and _is_stricter(limit, moment, getattr(before, limit)):
            rights.append(f"{limit}={moment}")
    yield from (f"{before.id}/{right}/{new_id()}" for right in rights)


class Revocations:
    def __init__(self, key: Key, marks: Iterable[str]) -> None:
        self._key = key
        self.marks = frozenset(marks)

    @cached_property
    def _rights(self) -> dict[str, list[tuple[str, str, str]]]:
        """By person id: the field, its value, and the whole mark."""
        rights: dict[str, list[tuple[str, str, str]]] = {}
        for mark in self.marks:
            if "/" in mark:
                holder, right, _ = mark.split("/")
                kind, _, value = right.partition("=")
                rights.setdefault(holder, []).append((kind, value, mark))
        return rights

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """By a name's tag: the ids of those who had it."""
        names: dict[str, list[str]] = {}
        for mark in self.marks:
            if ":" in mark and "/" not in mark:
                tag, _, person_id = mark.partition(":")
                names.setdefault(tag, []).append(person_id)
        return names

    def is_removed(self, person: Person) -> bool:
        return person.id in self.marks

    def removed_under(self, name: str) -> list[str]:
        """The ids of the removed people who ever had this name."""
        tags = {self._key.tag(name_key(name)), self._key.tag(name)}  # Format 1 tagged the name as written.
        return [person for tag in tags for person in self._names.get(tag, ()) if person in self.marks]

    def on_fields(self, person: Person, fields: Iterable[str]) -> list[str]:
        """The marks that restrict these fields of the person's record."""
        return [mark for kind, _, mark in self._rights.get(person.id, ()) if kind in fields]

    def lost_a_palm(self, person: Person) -> bool:
        return bool(self.on_fields(person, ["palms"]))

    def left_any_of(self, person: Person, groups: Iterable[str]) -> bool:
        tags = {tag for kind, tag, _ in self._rights.get(person.id, ()) if kind == "groups"}
        return bool(tags) and not tags.isdisjoint(map(self._key.tag, groups))

    @property
    def limits_hours(self) -> bool:
        """True if any group's hours were cut, as they are when it is first given some."""
        return "" in self._rights

    def on_hours(self, group: str) -> list[str]:
        return [mark for _, tag, mark in self._rights.get("", ()) if tag == self._key.tag(group)]

    def restrict(self, person: Person) -> Person:
        """The person without the palms and rights that these marks take away."""
        if not self.marks:
            return person
        for kind, value, _ in self._rights.get(person.id, ()):
            change: dict[str, Any] = {}
            if kind == "groups":
                change = {kind: tuple(group for group in person.groups if self._key.tag(group) != value)}
            elif kind == "card":
                change = {kind: None}
            elif kind in ("valid_from", "valid_until"):
                change = {kind: value} if _is_stricter(kind, value, getattr(person, kind)) else {}
            elif kind != "palms":  # A kind from a later release suspends them too.
                change = {"suspended": True}
            person = person._replace(**change)
        return person._replace(palm_records=tuple(p for p in person.palm_records if p.id not in self.marks))


def _is_stricter(limit: str, moment: str, other: str | None) -> bool:
    if other is None:
        return True
    return start_of(moment) > start_of(other) if limit == "valid_from" else end_of(moment) < end_of(other)

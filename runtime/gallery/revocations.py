"""The marks that a removal or a withdrawn right leaves behind, so that no older copy can undo it.

They are kept in the clear in the state folder, so they hold random ids and keyed tags, never a name:

    ID                   the person or palm with this id was removed
    TAG:PERSON           the person once had the name with this tag
    PERSON/RIGHT/NONCE   the person lost a right: the group with this tag
"""

from collections.abc import Iterable, Iterator

from .key import Key
from .names import name_key
from .records import Person, new_id


def name_mark(key: Key, person: Person) -> str:
    return f"{key.tag(name_key(person.name))}:{person.id}"


def lost_rights(key: Key, before: Person, after: Person) -> Iterator[str]:
    """The marks for whatever a change takes away."""
    yield from {palm.id for palm in before.palm_records} - {palm.id for palm in after.palm_records}
    for group in set(before.groups) - set(after.groups):
        yield f"{before.id}/{key.tag(group)}/{new_id()}"


class Revocations:
    def __init__(self, key: Key, marks: Iterable[str]) -> None:
        self._key = key
        self.marks = frozenset(marks)
        self._rights: dict[str, list[str]] = {}
        self._names: dict[str, list[str]] = {}
        for mark in self.marks:
            if "/" in mark:
                self._rights.setdefault(mark.partition("/")[0], []).append(mark)
            elif ":" in mark:
                tag, _, person_id = mark.partition(":")
                self._names.setdefault(tag, []).append(person_id)

    def is_removed(self, person: Person) -> bool:
        return person.id in self.marks

    def removed_under(self, name: str) -> list[str]:
        """The ids of the removed people who ever had this name."""
        tags = {self._key.tag(name_key(name)), self._key.tag(name)}  # Format 1 tagged the name as written.
        return [
            person_id for tag in tags for person_id in self._names.get(tag, ()) if person_id in self.marks
        ]

    def rights_of(self, person: Person) -> list[str]:
        return self._rights.get(person.id, [])

    def restrict(self, person: Person) -> Person:
        """The person without the palms and rights that these marks take away."""
        if not self.marks:
            return person
        lost = {mark.split("/")[1] for mark in self.rights_of(person)}
        return person._replace(
            groups=tuple(group for group in person.groups if not lost or self._key.tag(group) not in lost),
            palm_records=tuple(palm for palm in person.palm_records if palm.id not in self.marks),
        )

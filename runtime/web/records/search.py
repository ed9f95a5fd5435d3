"""Finding people as a receptionist types them: in any order, with no accents or punctuation."""

import heapq
import re
import threading
import unicodedata
from itertools import islice
from typing import Any, NamedTuple

from ...gallery import Gallery, Person
from ...gallery.index import Index
from ...gallery.names import MAX_NAME_LENGTH, name_key
from ...gallery.records import Page

PAGE_SIZE = 50
_PUNCTUATION = re.compile(r"['.,-]")
# Letters that Unicode does not take apart into a plain one and an accent.
_PLAIN = str.maketrans(
    {
        "\xf8": "o",
        "\xe6": "ae",
        "\xf0": "d",
        "\xfe": "th",
        "\u0111": "d",
        "\u0131": "i",
        "\u0142": "l",
        "\u0153": "oe",
    }
)


def fold(text: str) -> str:
    key = name_key(text)
    if not key.isascii():
        key = "".join(c for c in unicodedata.normalize("NFD", key) if not unicodedata.combining(c))
        key = key.translate(_PLAIN)
    return _PUNCTUATION.sub("", key)


class Listing(NamedTuple):
    """One of the gallery's pages, ready to search."""

    rows: list[tuple[str, Person]]
    """Each person after their folded name and other words, in the order of the names."""
    groups: frozenset[str]

    @classmethod
    def of(cls, page: Page) -> "Listing":
        groups = {group: fold(group) for group in {g for person in page.people for g in person.groups}}

        def words(person: Person) -> str:
            own = map(fold, filter(None, (person.name, person.ref, person.card)))
            return " ".join((*own, *map(groups.__getitem__, person.groups)))

        return cls(sorted((words(person), person) for person in page.people), frozenset(groups))


class PeopleSearch:
    """A change redoes only the pages that it touched. No step sorts everyone, which would stall the door."""

    def __init__(self, gallery: Gallery, door_groups: frozenset[str]) -> None:
        self._gallery, self._door_groups = gallery, door_groups
        self._listings: dict[str, Listing] = {}
        self._updating = threading.Lock()

    def find(self, text: str, offset: int) -> dict[str, Any]:
        """`namesakes` have the very name that was asked for. An offset past the end gives the last page."""
        index, text = self._gallery.stored_index(), text[: 2 * MAX_NAME_LENGTH]
        hits = [listing.rows for listing in self._listings_of(index)]
        total = sum(map(len, hits))
        for word in set(map(fold, text.replace(",", " ").split())):
            hits = [[row for row in rows if word in row[0]] for rows in hits]
        found = sum(map(len, hits))
        offset = offset if offset < found else max(found - 1, 0) // PAGE_SIZE * PAGE_SIZE
        shown = islice(heapq.merge(*hits), offset, offset + PAGE_SIZE)
        return {
            "people": [person.summary() for _, person in shown],
            "offset": offset,
            "page_size": PAGE_SIZE,
            "found": found,
            "total": total,
            "namesakes": [person.summary() for person in index.named_like(text)] if text else [],
            "groups": self.groups(),
        }

    def groups(self) -> list[str]:
        """Those that have people or hours, and those that this door admits."""
        index = self._gallery.stored_index()
        in_use = (listing.groups for listing in self._listings_of(index))
        return sorted(self._door_groups.union(index.head.schedules, *in_use))

    def _listings_of(self, index: Index) -> list[Listing]:
        with self._updating:
            kept = self._listings
            self._listings = {key: kept.get(key) or Listing.of(page) for key, page in index.pages.items()}
            return list(self._listings.values())

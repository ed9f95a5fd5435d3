"""What stays in memory: who is enrolled, and one 8-bit descriptor per palm to search."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ..recognition.template import Template
from .names import clean_name, name_key
from .records import Descriptor, Head, Page, Palm, Person

# A larger gallery is searched by signs first, and only the finalists are scored in full.
EXACT_SEARCH_PALMS = 512
MIN_FINALISTS = 256
PALMS_PER_FINALIST = 400


class Candidate(NamedTuple):
    person: Person
    palm: Palm
    cosine: float

    @property
    def name(self) -> str:
        return self.person.name


class Index:
    """The gallery at one revision. It never changes, so threads share it freely. Its length is in palms."""

    def __init__(self, head: Head, pages: Mapping[str, Page]) -> None:
        self.head = head
        self.pages = pages
        self._ordered = list(pages.values())
        self._starts = [0, *accumulate(len(page.palms) for page in self._ordered)]
        self._scales = np.concatenate([np.empty(0, np.float32), *(page.scales for page in self._ordered)])
        self._searchable: dict[str, tuple[NDArray[np.intp], NDArray[np.uint8]]] = {}
        self.sample_count = sum(page.sample_count for page in self._ordered)
        self.palms_by_model: Counter[str] = Counter()
        for page in self._ordered:
            self.palms_by_model.update({model: len(rows) for model, rows in page.rows_by_model.items()})

    def __len__(self) -> int:
        return len(self._scales)

    def people(self) -> Iterator[Person]:
        return (person for page in self._ordered for person in page.people)

    def palms(self) -> Iterator[Palm]:
        return (palm for page in self._ordered for palm in page.palms)

    def by_id(self, person_id: str) -> Person | None:
        return next((page.by_id[person_id] for page in self._ordered if person_id in page.by_id), None)

    def name_of(self, person_id: str | None) -> str | None:
        """None once they are removed, whoever has taken the name since."""
        person = self.by_id(person_id) if person_id else None
        return person.name if person else None

    def named_like(self, name: str) -> list[Person]:
        """More than one only in a gallery from before look-alike names were refused."""
        return self._with_name_key(name_key(name))

    def find(self, name_or_id: str) -> Person | None:
        name = clean_name(name_or_id)
        return self.by_id(name) or choose_person(name, self.named_like(name))

    def look_alikes(self) -> list[list[Person]]:
        """Each set of people whose names can be mistaken for one another."""
        counts = Counter(name_key(person.name) for person in self.people())
        return [self._with_name_key(key) for key, count in counts.items() if count > 1]

    def references(self) -> set[str]:
        """Every record that this revision needs."""
        models = (reference for kept in self.head.snapshots.values() for reference, _ in kept.files.values())
        return {*self.pages, *models, *(record for person in self.people() for record in person.references)}

    def nearest(self, probe: Template, count: int) -> list[Candidate]:
        """The most alike palms of the probe's model, best first."""
        scale, levels = Descriptor.quantize(probe.descriptor)
        if not self.palms_by_model[probe.model_id]:
            return []
        numbers, signs = self._palms_of(probe.model_id)
        finalists = max(MIN_FINALISTS, len(numbers) // PALMS_PER_FINALIST, count)
        if len(numbers) > max(EXACT_SEARCH_PALMS, finalists):
            numbers = np.sort(numbers[_nearest_by_signs(levels, signs, finalists)])
        cosines = self._levels_of(numbers) @ levels.astype(np.float32) * self._scales[numbers]
        best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
        found = sorted(zip(cosines[best].tolist(), numbers[best].tolist(), strict=True), reverse=True)
        return [self._candidate(number, cosine * scale) for cosine, number in found]

    def _with_name_key(self, key: str) -> list[Person]:
        return [person for page in self._ordered for person in page.by_name_key.get(key, ())]

    def _palms_of(self, model_id: str) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """The numbers of one model's palms, and their descriptors' signs."""
        if model_id not in self._searchable:
            pages = zip(self._ordered, self._starts, strict=False)
            parts = [(p, at, p.rows_by_model[model_id]) for p, at in pages if model_id in p.rows_by_model]
            self._searchable[model_id] = (
                np.concatenate([start + rows for _, start, rows in parts]),
                np.concatenate([page.signs.take(rows, axis=0) for page, _, rows in parts]),
            )
        return self._searchable[model_id]

    def _levels_of(self, sorted_numbers: NDArray[np.intp]) -> NDArray[np.float32]:
        bounds = np.searchsorted(sorted_numbers, self._starts).tolist()
        spans = zip(self._ordered, self._starts, bounds, bounds[1:], strict=False)
        parts = [page.levels.take(sorted_numbers[a:b] - at, axis=0) for page, at, a, b in spans if a < b]
        return np.concatenate(parts).astype(np.float32)

    def _candidate(self, number: int, cosine: float) -> Candidate:
        place = bisect_right(self._starts, number) - 1
        page, row = self._ordered[place], number - self._starts[place]
        return Candidate(page.owners[row], page.palms[row], cosine)


def choose_person(name: str, alike: Sequence[Person]) -> Person | None:
    """Of the people whose names look like `name`, the one that is meant."""
    meant = [person for person in alike if person.name == name] or alike
    if len(meant) > 1:
        raise PalmEdgeError(f"{name!r} could be {describe_people(meant)}; give the id in its place")
    return meant[0] if meant else None


def describe_people(people: Sequence[Person]) -> str:
    return " or ".join(f"{person.name!r} (id {person.id})" for person in people)


def _nearest_by_signs(levels: NDArray[np.int8], signs: NDArray[np.uint8], count: int) -> NDArray[np.int32]:
    """A first pass over one bit per dimension: the search waits on memory, and this reads an eighth."""
    probe = np.packbits(levels > 0)[None]
    _, rows = cv2.batchDistance(probe, signs, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=count)
    return np.asarray(rows, np.int32).ravel()

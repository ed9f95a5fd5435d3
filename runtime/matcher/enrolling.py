"""Enrolling: the one way in which the commands, the page and programs store a person's palms."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ...engines.errors import PalmEdgeError
from ..gallery import Person
from ..gallery.edit import Edit, check_name, require_samples
from ..gallery.models import models_in_use, target_model
from ..recognition.reading import Reading
from ..recognition.template import Template
from .search import Comparer, by_model, identify_rate, likeliest, probes_for

if TYPE_CHECKING:
    from ..recognition.recognizer import Recognizer

SAME_PALM_RATE = 1e-3
# Enrolment has time to look further for a duplicate than a decision does.
DUPLICATE_SHORTLIST_PALMS = 12
DUPLICATE_SAMPLES = 2


def is_storable(template: Template) -> bool:
    return Reading(template).at_full_size().template is not None


def group_by_palm(recognizer: "Recognizer", templates: Sequence[Template]) -> list[list[Template]]:
    """A group grows by the earliest template that matches it, so its first few also match one another."""
    # Every other template is a chance for a stranger's to join the samples.
    rate = SAME_PALM_RATE / max(len(templates) - 1, 1)
    groups, apart = [], list(range(len(templates)))
    while apart:
        group, linked = [], [apart.pop(0)]
        while linked:
            group.append(newest := templates[linked.pop(0)])
            for number in list(apart):
                if recognizer.compare(newest, templates[number]) >= recognizer.threshold(
                    newest, templates[number], rate
                ):
                    apart.remove(number)
                    linked.append(number)
            linked.sort()
        groups.append(group)
    return groups


class Enroller:
    """Checks and stores palms within one edit, so that writers cannot race and a refusal stores nothing."""

    def __init__(self, edit: Edit, comparer: Comparer, allow_print_only: bool) -> None:
        self._edit, self._comparer, self._allow_print_only = edit, comparer, allow_print_only
        self._added: list[tuple[Person, list[Template]]] = []
        """The edit's own palms, which its index does not hold."""

    def enroll(
        self,
        name: str,
        palms: Sequence[Sequence[Template]],
        groups: Iterable[str],
        add_palm: bool,
        palm_id: str | None = None,
    ) -> Person:
        """`palm_id`, from `new_id`, goes to the first palm, so that the caller can find it after a crash."""
        edit, palms = self._edit, [require_samples(palm) for palm in palms]
        person = edit.find(name)
        check_name(name, person, add_palm, groups)
        if not palms:
            raise PalmEdgeError("there is no palm to enrol; give the samples of one or more")
        has_veins = (person and person.has_veins) or any(palm[0].has_veins for palm in palms)
        for palm in palms:
            if has_veins and not palm[0].has_veins and not self._allow_print_only:
                raise PalmEdgeError(
                    f"{name!r} is enrolled with infrared, so this palm needs it too; add --ir"
                )
            samples = self._samples_to_store(palm)
            self._refuse_duplicate(person, palm)
            recognizer = self._comparer.recognizer(samples[0].model_id)
            person = edit.add(name, samples, groups, add_palm=person is not None, palm_id=palm_id)
            palm_id = None
            self._added.append((person, samples))
            if len(group_by_palm(recognizer, samples)) > 1:
                raise PalmEdgeError(
                    "these samples are not all of one palm; give each palm's samples by themselves"
                )
            if recognizer.model_id not in edit.head.snapshots:
                edit.snapshot_model(recognizer.model_id, recognizer.files.folder)
        assert person
        return person

    def _samples_to_store(self, palm: Sequence[Template]) -> list[Template]:
        """The newest model's templates, even where a terminal was started with an older one."""
        index = self._edit.index
        readings, target = [probes_for(index, template) for template in palm], target_model(index.head)
        newest = [
            reading[target] for reading in readings if target in reading and is_storable(reading[target])
        ]
        if len(newest) == len(palm) or (newest and palm[0].model_id not in models_in_use(index)):
            return newest
        return list(palm)

    def _refuse_duplicate(self, person: Person | None, palm: Sequence[Template]) -> None:
        index = self._edit.index
        probes = [probe for template in palm for probe in by_model(template).values()]
        if unread := index.palms_by_model.keys() - {probe.model_id for probe in probes}:
            raise PalmEdgeError(
                f"model {min(unread)} has not read this palm, so it cannot be checked against that model's "
                "people; take the samples again, with `Recognizer(gallery.model())` in a program"
            )
        rate = identify_rate(index.sample_count + len(self._added) * len(palm), len(palm))
        count = DUPLICATE_SHORTLIST_PALMS + (person.palms if person else 0)
        for probe in probes:
            for owner, samples in self._neighbours(probe, count):
                is_other = person is None or owner.id != person.id
                if is_other and self._comparer.passes(
                    probe, likeliest(probe, samples, DUPLICATE_SAMPLES), rate
                ):
                    raise PalmEdgeError(f"this palm is already enrolled as {owner.name!r}, and has one owner")

    def _neighbours(self, probe: Template, count: int) -> Iterator[tuple[Person, list[Template]]]:
        for owner, palm, _ in self._edit.index.nearest(probe, count):
            yield owner, self._edit.store.get_samples(palm.reference, palm.model_id)
        added = [(owner, samples) for owner, samples in self._added if samples[0].model_id == probe.model_id]
        yield from heapq.nlargest(
            count, added, key=lambda palm: float(palm[1][0].descriptor @ probe.descriptor)
        )

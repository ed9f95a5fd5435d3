"""One change to a gallery, made inside a write transaction."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...engines.errors import PalmEdgeError
from ..recognition.template import Template
from . import models
from .errors import NotEnrolledError
from .index import Index, choose_person
from .names import clean_card, clean_groups, clean_name, name_key
from .records import FORMAT, Descriptor, Page, Palm, Person, new_id
from .revocations import Revocations, hours_mark, lost_rights, name_mark
from .rules.dates import clean_moment, end_of, machine_zone, start_of
from .rules.schedule import ALWAYS, Schedule
from .storage.store import RecordStore

PEOPLE_PER_PAGE = 1024
MAX_SAMPLES_PER_PALM = 32
MAX_PALMS_PER_PERSON = 16


def require_template(template: object) -> Template:
    if template is None:
        raise PalmEdgeError("a template is None, as `embed` gives for no usable palm; check for that")
    if not isinstance(template, Template):
        raise PalmEdgeError(f"a Template from `Recognizer.embed` is needed, not {type(template).__name__}")
    return template


def require_samples(templates: Iterable[Template]) -> list[Template]:
    """One palm's samples, as a list."""
    if not isinstance(templates, Iterable):
        raise PalmEdgeError(f"a palm's samples are a list of templates, not {type(templates).__name__}")
    samples = [require_template(template) for template in templates]
    if not 0 < len(samples) <= MAX_SAMPLES_PER_PALM:
        raise PalmEdgeError(f"a palm takes 1 to {MAX_SAMPLES_PER_PALM} samples, not {len(samples)}")
    if len({sample.has_veins for sample in samples}) > 1:
        raise PalmEdgeError("only some of this palm's samples have infrared; give it for all or none")
    if len({sample.model_id for sample in samples}) > 1:
        raise PalmEdgeError("this palm's samples come from two models and cannot be compared; use one")
    return samples


def check_name(
    name: str, known: Person | None, add_palm: bool, groups: Iterable[str], option: str = "--add-palm"
) -> None:
    """Two people must never become one by sharing a name. Someone with no palm yet may get their first."""
    if add_palm and not known:
        raise NotEnrolledError(name)
    if not known and not name_key(name):
        raise PalmEdgeError(f"the name {name!r} shows nothing; give one that can be read")
    if known and not add_palm and (known.palms or not set(clean_groups(groups)) <= set(known.groups)):
        raise PalmEdgeError(
            f"{known.name!r} is enrolled already; give a namesake a name of their own, "
            f"or choose {option} if it is the same person"
        )


class Edit:
    """`index` is the gallery as the edit found it. Nothing is stored unless the transaction commits."""

    def __init__(self, store: RecordStore, index: Index, elsewhere: Revocations | None = None) -> None:
        self.store = store
        self.index = index
        self.head = index.head
        self.source: str | None = None
        """What the audit log says the change came from."""
        self.events: list[tuple[str, str | None]] = []
        """For the audit log: what happened, and to which person id."""
        self._elsewhere = elsewhere
        self._has_new_numbers = False
        self._marks = list(index.head.revocations)
        self._untouched = dict(index.pages)
        # The contents of every page that has to be written again.
        self._people: dict[str, Person] = {}
        self._ids_by_name_key: dict[str, set[str]] = {}
        self._descriptors: dict[str, Descriptor] = {}

    def named_like(self, name: str) -> list[Person]:
        key = name_key(name)
        self._open_pages(lambda page: key in page.by_name_key)
        return [self._people[person_id] for person_id in self._ids_by_name_key.get(key, ())]

    def by_id(self, person_id: str) -> Person | None:
        self._open_pages(lambda page: person_id in page.by_id)
        return self._people.get(person_id)

    def find(self, name_or_id: str) -> Person | None:
        """The person as this edit has left them so far."""
        name = clean_name(name_or_id)
        return self.by_id(name) or choose_person(name, self.named_like(name))

    def person(self, name_or_id: str) -> Person:
        if person := self.find(name_or_id):
            return person
        raise NotEnrolledError(name_or_id)

    def add(
        self,
        name: str,
        templates: Sequence[Template],
        groups: Iterable[str] = (),
        *,
        add_palm: bool = False,
        palm_id: str | None = None,
    ) -> Person:
        """Store a new person with one palm or, with `add_palm`, one more palm, which changes no group."""
        name, samples, known = clean_name(name), require_samples(templates), self.find(name)
        check_name(name, known, add_palm, groups)
        person, now = known or _new_person(name, groups), int(time.time())
        if person.palms >= MAX_PALMS_PER_PERSON:
            raise PalmEdgeError(f"{name!r} already has {person.palms} palms; remove some first")
        palm = Palm(
            palm_id or new_id(),
            samples[0].model_id,
            self._put(samples),
            len(samples),
            samples[0].has_veins,
            now,
        )
        self.events.append(("enrol", person.id))
        return self.update(person._replace(palm_records=(*person.palm_records, palm)))

    def remove(self, name_or_id: str) -> str:
        """Erase a person, and return their id."""
        person = self.person(name_or_id)
        self.store.erase(person.references)
        del self._people[person.id]
        self._ids_by_name_key[name_key(person.name)].remove(person.id)
        self._marks += [person.id, name_mark(self.store.key, person)]
        self.events.append(("remove", person.id))
        return person.id

    def add_person(self, name: str) -> Person:
        """A record whose palms are to follow."""
        person = _new_person(self._free_name(name), ())
        self.events.append(("add", person.id))
        return self.update(person)

    def remove_palm(self, name_or_id: str, palm_id: str) -> Person:
        person = self.person(name_or_id)
        kept = tuple(palm for palm in person.palm_records if palm.id != palm_id)
        if len(kept) == person.palms:
            raise PalmEdgeError(
                f"{person.name!r} has no palm {palm_id!r}; `palm-edge gallery show` lists theirs"
            )
        if person.has_veins and kept and not any(palm.has_veins for palm in kept):
            raise PalmEdgeError(f"{person.name!r} would be left with print-only palms; remove those first")
        self.events.append(("remove_palm", person.id))
        return self.update(person._replace(palm_records=kept))

    def rename(self, name_or_id: str, new_name: str) -> Person:
        person = self.person(name_or_id)
        renamed = person._replace(name=self._free_name(new_name, person))
        self._marks.append(name_mark(self.store.key, person))  # Should they be removed, photos bear this one.
        self.events.append(("rename", person.id))
        return self.update(renamed)

    def set_details(self, name_or_id: str, **fields: Any) -> Person:
        """Any of `groups`, `ref`, `card`, `valid_from`, `valid_until` and `suspended`. None clears one."""
        person = self.person(name_or_id)
        changed = person._replace(**{field: _clean_field(field, value) for field, value in fields.items()})
        first, last = changed.valid_from, changed.valid_until
        if first and last and start_of(first) >= end_of(last):
            raise PalmEdgeError(f"{person.name!r} would be valid from {first} until {last}; check the dates")
        if first or last:
            self._need_time_zone()
        if self._elsewhere:  # What is set outright overrules a change made to another copy.
            self._marks += self._elsewhere.on_fields(person, fields)
        self._has_new_numbers |= bool(fields.keys() & {"ref", "card"})
        self.events.append(("groups" if list(fields) == ["groups"] else "change", person.id))
        return self.update(changed)

    def set_schedule(self, group: str, schedule: Schedule) -> None:
        group, schedules = clean_name(group, "group"), dict(self.head.schedules)
        if not schedule.includes(schedules.pop(group, ALWAYS)):
            self._marks.append(hours_mark(self.store.key, group))
        if self._elsewhere:
            self._marks += self._elsewhere.on_hours(group)
        if schedule != ALWAYS:
            self._need_time_zone()
            schedules[group] = schedule
        self.head = replace(self.head, schedules=schedules)
        self.events.append(("hours", None))

    def rekey(self) -> None:
        self.store.reseal(self.index, self.store.key.rotate())
        # Whoever holds the old key cannot know this mark, so no door accepts a gallery that they forge.
        self._marks.append(new_id())
        self.events.append(("rekey", None))

    def require_unique_numbers(self) -> None:
        """At the end of an edit, so that two people can swap cards."""
        owners: dict[object, Person] = {}
        untouched = (person for page in self._untouched.values() for person in page.people)
        for person in (*untouched, *self._people.values()) if self._has_new_numbers else ():
            numbers: list[tuple[str, object]] = [("reference", person.ref.casefold())] if person.ref else []
            numbers += [("card", tuple(map(int, person.card.split(":"))))] if person.card else []
            for number in numbers:
                other = owners.setdefault(number, person)
                if other is not person and self._people.keys() & {other.id, person.id}:
                    raise PalmEdgeError(
                        f"{other.name!r} and {person.name!r} would have the same {number[0]}, "
                        "so nothing was changed; give each their own"
                    )

    def hold_samples(self, person: Person, palm: Palm, samples: Sequence[Template]) -> None:
        """Keep the next model's samples beside a palm, until there are enough to replace its own."""
        self._use_model(samples[0].model_id)
        held = palm._replace(pending=self.store.put_samples(samples), pending_samples=len(samples))
        self._replace_palm(person, held)

    def replace_samples(self, person: Person, palm: Palm, samples: Sequence[Template]) -> None:
        moved = palm._replace(
            model_id=samples[0].model_id, reference=self._put(samples), samples=len(samples)
        )
        self._replace_palm(person, moved.without_pending())
        self.events.append(("update", person.id))

    def choose_model(self, model_id: str, folder: Path) -> None:
        """Make this the model that everyone moves to, with a fresh snapshot of it."""
        self._switch_to(model_id)
        self.snapshot_model(model_id, folder)
        self.head = replace(self.head, is_model_pinned=models.latest_successor(model_id) != model_id)
        if model_id not in self.index.palms_by_model:
            for other in self.index.palms_by_model:
                models.require_loadable(self.head, other)
        self.events.append(("model", None))

    def snapshot_model(self, model_id: str, folder: Path) -> None:
        self._keep_snapshots(self.head.snapshots.keys() - {model_id})
        snapshot = models.take_snapshot(self.store, model_id, folder)
        self.head = replace(self.head, snapshots={**self.head.snapshots, model_id: snapshot})

    def update(self, person: Person) -> Person:
        """Store a record that `find` gave, or a new one. Whatever it no longer has is erased and revoked."""
        if before := self._people.get(person.id):
            self.store.erase(before.references - person.references)
            self._marks += lost_rights(self.store.key, before, person)
            self._ids_by_name_key[name_key(before.name)].remove(person.id)
        self.insert([person], {})
        return person

    def insert(self, people: Iterable[Person], descriptors: Mapping[str, Descriptor]) -> None:
        self._descriptors.update(descriptors)
        for person in people:
            self._people[person.id] = person
            self._ids_by_name_key.setdefault(name_key(person.name), set()).add(person.id)

    def finish(self, revision: int | None = None) -> Index:
        """Write the pages and the head. Only a copy of the gallery gives the `revision` to keep."""
        self.require_unique_numbers()
        if self.head.format != FORMAT:
            self._open_pages(lambda page: True)
        elif self._people:  # Joining the part-filled pages keeps them few, however many people are removed.
            self._open_pages(lambda page: len(page.people) < PEOPLE_PER_PAGE)
        self.store.erase(self.index.pages.keys() - self._untouched.keys())
        pages, people = dict(self._untouched), list(self._people.values())
        for start in range(0, len(people), PEOPLE_PER_PAGE):
            page = Page.of(people[start : start + PEOPLE_PER_PAGE], self._descriptors)
            pages[self.store.put(page.to_bytes())] = page
        in_use = {model_id for page in pages.values() for model_id in page.rows_by_model}
        if len(self.index) and not in_use:  # With the last palm gone, any model may start afresh.
            self.head = replace(self.head, model_id=None, is_model_pinned=False)
        self._keep_snapshots([*in_use, self.head.model_id])
        if revision is None:
            self.head = replace(self.head, latest_time=max(self.head.latest_time, time.time()))
            revision = max(self.head.revision + 1, time.time_ns() // 1000)
        head = replace(
            self.head, pages=list(pages), revocations=self._marks, revision=revision, format=FORMAT
        )
        self.store.write_head(head)
        return Index(head, pages)

    def _free_name(self, name: str, owner: Person | None = None) -> str:
        name = clean_name(name)
        check_name(name, None, False, ())
        if others := [person for person in self.named_like(name) if person != owner]:
            raise PalmEdgeError(
                f"{others[0].name!r} is enrolled already; give a namesake a name of their own"
            )
        return name

    def _need_time_zone(self) -> None:
        self.head = replace(self.head, time_zone=self.head.time_zone or machine_zone())

    def _put(self, samples: Sequence[Template]) -> str:
        descriptor = Descriptor.quantize(np.mean([sample.descriptor for sample in samples], axis=0))
        self._use_model(samples[0].model_id)
        reference = self.store.put_samples(samples)
        self._descriptors[reference] = descriptor
        return reference

    def _use_model(self, model_id: str) -> None:
        if self.head.model_id in (None, model_id):
            self.head = replace(self.head, model_id=model_id)
        elif model_id == models.target_model(self.head) and (successor := models.bundled_model(model_id)):
            self._switch_to(model_id)
            self.snapshot_model(model_id, successor.folder)
        elif model_id not in self.index.palms_by_model:
            models.require_model(Index(self.head, self.index.pages), model_id)

    def _switch_to(self, model_id: str) -> None:
        """Samples that were gathered for another model are of no use any more."""
        if model_id != self.head.model_id:
            for waiting in [p for p in self.index.people() if any(palm.pending for palm in p.palm_records)]:
                if person := self.find(waiting.id):
                    self.update(
                        person._replace(palm_records=tuple(map(Palm.without_pending, person.palm_records)))
                    )
        self.head = replace(self.head, model_id=model_id)

    def _keep_snapshots(self, model_ids: Iterable[str | None]) -> None:
        snapshots = dict(self.head.snapshots)
        for model_id in snapshots.keys() - set(model_ids):
            self.store.erase(reference for reference, _ in snapshots.pop(model_id).files.values())
        self.head = replace(self.head, snapshots=snapshots)

    def _replace_palm(self, person: Person, new: Palm) -> None:
        person = self.person(person.id)
        palms = tuple(new if palm.id == new.id else palm for palm in person.palm_records)
        self.update(person._replace(palm_records=palms))

    def _open_pages(self, is_wanted: Callable[[Page], bool]) -> None:
        """Take these pages' people into the edit, to be written again."""
        for reference, page in list(self._untouched.items()):
            if is_wanted(page):
                del self._untouched[reference]
                self.insert(page.people, page.descriptors())


def _new_person(name: str, groups: Iterable[str]) -> Person:
    return Person(new_id(), name, clean_groups(groups), int(time.time()), ())


def _clean_field(field: str, value: Any) -> Any:
    if field == "groups":
        return clean_groups(value)
    if field == "suspended" and isinstance(value, bool):
        return value
    if field == "ref":
        return None if value is None else clean_name(value, "reference")
    if clean := {"card": clean_card, "valid_from": clean_moment, "valid_until": clean_moment}.get(field):
        return None if value is None else clean(value)
    raise PalmEdgeError(f"{field}={value!r} is not something that a person's record can hold")

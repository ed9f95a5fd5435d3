"""Repair a gallery from a backup, without undoing a revocation or losing a readable enrolment."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ...engines.files import draft_of
from . import models
from .edit import Edit
from .errors import DamagedError
from .gallery import Gallery
from .index import Index
from .key import Key
from .records import FORMAT, Head, Palm, Person, new_id
from .revocations import Revocations
from .rules.dates import machine_zone
from .rules.schedule import NEVER
from .storage.database import Database, File, open_database
from .storage.rollback import RollbackGuard, SeenState, is_older
from .storage.store import RecordStore, holds_gallery, open_store


@dataclass
class Restored:
    """What became of each name."""

    kept: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Removed since the backup."""
    brought_back: list[str] = field(default_factory=list)
    restricted: list[str] = field(default_factory=list)
    """Without a right or a palm that was taken from them since the backup."""
    closed_groups: list[str] = field(default_factory=list)
    """Their hours were cut since the backup, and have to be set again."""
    namesakes: list[str] = field(default_factory=list)
    """Left out, because someone else now has the name."""
    lost: list[str] = field(default_factory=list)
    """With a palm that is readable in neither the gallery nor the backup."""
    is_up_to_date: bool = False
    """False if changes made since the backup may have gone with the damage."""
    removals_known_until: float | None = None
    damaged_file: Path | None = None


class _Copy:
    """What can be read of the gallery, or of its backup."""

    def __init__(self, store: RecordStore) -> None:
        self.store, self.index = store, store.read_index(skip_damaged=True)
        self.head = self.index.head
        self.is_whole = len(self.index.pages) == len(self.head.pages)
        self.people = {person.id: person for person in self.index.people()}


def restore(
    backup: Path,
    location: str | Path | None = None,
    key_file: Path | None = None,
    *,
    include_removed: bool = False,
) -> Restored:
    """`backup` may be the gallery's own file, after an older copy was put in its place."""
    key, report = Key(key_file), Restored()
    with ExitStack() as stack:
        target = stack.enter_context(closing(open_database(location)))
        file = stack.enter_context(closing(File(backup)))
        if not holds_gallery(file):
            raise PalmEdgeError(f"there is no backup at {backup}; `palm-edge gallery backup` makes one")
        saved = None if file.name == target.name else _read_backup(stack, file, key)
        is_sound = not isinstance(target, File) or (target.path.exists() and target.is_sound())
        current = _lock_current(stack, target, key)
        key = current.store.key if current else key  # Never the backup's, which may have been replaced.
        merge = _Merge(current, saved, RollbackGuard(target), include_removed, report)
        if isinstance(target, File) and not (is_sound and current and current.is_whole):
            with _replacement(target, report) as draft, open_store(draft, key, write=True) as store:
                merge.write(store)
        elif current:
            merge.write(current.store)
        else:
            with open_store(target, key, write=True) as store:
                merge.write(store)
    with Gallery(location, key_file) as gallery:
        gallery.audit("restore", reason="include_removed" if include_removed else None)
    return report


def _read_backup(stack: ExitStack, file: File, key: Key) -> _Copy:
    with suppress(DamagedError):
        if (saved := _Copy(stack.enter_context(open_store(file, key)))).is_whole:
            return saved
    raise PalmEdgeError(f"the backup {file.name} is damaged or was altered; restore from another")


def _lock_current(stack: ExitStack, database: Database, key: Key) -> _Copy | None:
    """Other writers wait from here on. The head alone is worth having, since it lists the revocations."""
    with suppress(DamagedError), ExitStack() as attempt:
        if holds_gallery(database):
            store = attempt.enter_context(open_store(database, key, write=True))
            if not isinstance(database, File):
                store.create_tables()  # On a server, reading a missing table would end the transaction.
            current = _Copy(store)
            stack.push(attempt.pop_all())
            return current
    return None


@contextmanager
def _replacement(target: File, report: Restored) -> Iterator[File]:
    """A new file, which takes the old one's place only once it is whole."""
    with draft_of(target.path) as path:
        with closing(File(path)) as draft:
            draft.name = target.name
            yield draft
        if target.path.exists():
            report.damaged_file = target.free_name("damaged")
            try:
                os.link(target.path, report.damaged_file)
            except OSError:  # Not every file system has links.
                shutil.copy(target.path, report.damaged_file)
        # SQLite would play a journal that the old file left behind into the new one.
        Path(f"{target.path}-journal").unlink(missing_ok=True)


class _Merge:
    """The gallery has the last word on a person, and the backup fills in what it lacks."""

    def __init__(
        self,
        current: _Copy | None,
        saved: _Copy | None,
        guard: RollbackGuard,
        include_removed: bool,
        report: Restored,
    ) -> None:
        self._current, self._include_removed, self._report = current, include_removed, report
        self._copies = [copy for copy in (current, saved) if copy]
        if not self._copies:
            raise PalmEdgeError("this gallery is too damaged to repair from itself; restore from a backup")
        first, origin, here = self._copies[0].head, self._copies[-1].head, guard.last()
        guard.check_identity(first, here)
        evidence: list[Head | SeenState] = [*guard.anywhere(origin.gallery_id)]
        evidence += [copy.head for copy in self._copies[:-1]]
        same = [seen.revision for seen in evidence if seen.gallery_id == origin.gallery_id]
        if later := [revision for revision in same if revision >= origin.revision]:
            report.removals_known_until = max(later) / 1e6
        elif not include_removed:
            raise PalmEdgeError(
                "nothing here records who was removed after this backup was made; pass --include-removed to "
                "restore everyone in it, then check `palm-edge gallery list`"
            )
        evidence += [origin, here] if here else [origin]
        was_rolled_back = here is not None and is_older(first, here)
        if was_rolled_back and origin.revision > first.revision:
            self._copies.reverse()
        self._head = replace(
            self._copies[0].head,
            gallery_id=first.gallery_id,
            revision=max(seen.revision for seen in evidence),
            revocations=sorted({mark for seen in evidence for mark in seen.revocations}),
            snapshots={},
            is_backup=False,
            format=FORMAT,
        )
        if current and current.is_whole and origin.gallery_id == first.gallery_id:
            report.is_up_to_date = first.revision == self._head.revision

    def write(self, store: RecordStore) -> None:
        store.create_tables()
        edit = Edit(store, Index(self._head, {}))
        for copy in self._copies:
            for page in copy.index.pages.values():
                edit.insert((), page.descriptors())
        people = list(self._merge_people(edit))
        self._merge_hours(edit, people)
        self._merge_models(edit, {palm.model_id for person in people for palm in person.palm_records})
        store.sweep(edit.finish())
        for names in vars(self._report).values():
            if isinstance(names, list):
                names.sort()

    def _merge_people(self, edit: Edit) -> Iterator[Person]:
        report, known = self._report, Revocations(edit.store.key, self._head.revocations)
        homes = {person_id: copy for copy in reversed(self._copies) for person_id in copy.people}
        unknown = {c: Revocations(edit.store.key, known.marks - {*c.head.revocations}) for c in self._copies}

        def is_removed(person: Person, home: _Copy) -> bool:
            # The person may have been enrolled a second time, under another id, and then removed.
            namesakes = () if home is self._current else unknown[home].removed_under(person.name)
            return known.is_removed(person) or any(other not in home.people for other in namesakes)

        entries = [(copy.people[person_id], copy) for person_id, copy in homes.items()]
        entries.sort(key=lambda entry: (is_removed(*entry), self._copies.index(entry[1]), entry[0].enrolled))
        for stored, home in entries:
            removed = is_removed(stored, home)
            if any(other.id not in home.people or removed for other in edit.named_like(stored.name)):
                if not removed:
                    report.namesakes.append(stored.name)
            elif removed and not self._include_removed:
                report.left_out.append(stored.name)
            else:
                person = unknown[home].restrict(stored)
                # Their present groups are lost. In none, they would be free of those groups' hours.
                if known.limits_hours and not person.groups and unknown[home].on_fields(person, ["groups"]):
                    person = person._replace(suspended=True)
                if person != stored:
                    report.restricted.append(person.name)
                palms, suppliers = self._merge_palms(edit.store, person.id, known)
                self._outcome(suppliers or [home], removed).append(person.name)
                if palms or not suppliers:
                    # Terminals remember a removed id for good, so whoever returns needs a new one.
                    yield edit.update(
                        person._replace(id=new_id() if removed else person.id, palm_records=palms)
                    )

    def _merge_hours(self, edit: Edit, people: Sequence[Person]) -> None:
        """A group whose hours were cut, to what no copy here knows, stays closed until they are set again."""
        heads = [copy.head for copy in self._copies]
        schedules, known = dict(self._head.schedules), {*heads[0].revocations}
        if heads[0].gallery_id != heads[-1].gallery_id:  # The backup's people bring their hours with them.
            schedules, known = {**heads[-1].schedules, **schedules}, {*known, *heads[-1].revocations}
        unknown = Revocations(edit.store.key, {*self._head.revocations} - known)
        for group in {*schedules, *(group for person in people for group in person.groups)}:
            if unknown.on_hours(group):
                schedules[group] = NEVER
                self._report.closed_groups.append(group)
        is_timed = schedules or any(person.valid_from or person.valid_until for person in people)
        zone = heads[0].time_zone or heads[-1].time_zone or (machine_zone() if is_timed else None)
        edit.head = replace(edit.head, schedules=schedules, time_zone=zone)

    def _outcome(self, suppliers: Sequence[_Copy | None], was_removed: bool) -> list[str]:
        if None in suppliers:
            return self._report.lost
        if was_removed:
            return self._report.brought_back
        is_kept = all(supplier is self._current for supplier in suppliers)
        return self._report.kept if is_kept else self._report.restored

    def _merge_palms(
        self, store: RecordStore, person_id: str, known: Revocations
    ) -> tuple[tuple[Palm, ...], list[_Copy | None]]:
        """The readable palms, and where each palm came from: None for one that is lost."""
        palms: list[Palm] = []
        suppliers: dict[str, _Copy | None] = {}
        for copy in self._copies:
            if person := copy.people.get(person_id):
                for palm in known.restrict(person).palm_records:
                    if not suppliers.setdefault(palm.id, None) and store.adopt(copy.store, palm.reference):
                        suppliers[palm.id] = copy
                        palms.append(palm.without_pending())
        return tuple(palms), list(suppliers.values())

    def _merge_models(self, edit: Edit, in_use: set[str]) -> None:
        chosen = self._head.model_id or self._copies[-1].head.model_id
        needed, snapshots = in_use | ({chosen} if chosen else set()), {}
        for copy in self._copies:
            for model_id, snapshot in copy.head.snapshots.items():
                adopted = (edit.store.adopt(copy.store, record) for record, _ in snapshot.files.values())
                if model_id in needed and model_id not in snapshots and all(adopted):
                    snapshots[model_id] = snapshot
        edit.head = replace(edit.head, model_id=chosen, snapshots=snapshots)
        if len(needed) > 1:
            for model_id in needed:
                models.require_loadable(edit.head, model_id)

"""The gallery as programs use it."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ...engines.errors import PalmEdgeError
from ..model.files import ModelFiles
from ..recognition.companions import ModelInTransition
from ..recognition.template import Template
from . import models
from .audit import AuditEntry, AuditLog, AuditQuery, entry_now
from .background import BackgroundWriter
from .edit import Edit
from .errors import DamagedError, LoginRefusedError, NoGalleryError, NotEnrolledError, UnreachableError
from .index import Index, describe_people
from .key import Key
from .records import Head, Palm, Person, new_id
from .revocations import Revocations
from .rules.clock import Clock
from .rules.dates import find_zone
from .storage.database import Database, File, open_database
from .storage.mirror import Mirror, forget_contact, local_copy
from .storage.reader import FileReader, read_past_writer
from .storage.rollback import RollbackGuard
from .storage.store import RecordStore, holds_gallery, open_store

MAX_OUTAGE_HOURS = 24 * 30
MAX_AUDIT_DAYS = 3650

log = logging.getLogger(__name__)


class _Revoked(NamedTuple):
    state: tuple[int, int]
    elsewhere: Revocations
    everywhere: Revocations


class Gallery:
    """Enrolled people in a SQLite file or at `postgresql://...`. Threads and programs may share one.

    A person is given by name or by id. With `allow_backup`, a backup opens, but only to be looked at.
    """

    def __init__(
        self,
        location: str | Path | None = None,
        key_file: str | Path | None = None,
        create: bool = False,
        *,
        allow_backup: bool = False,
    ) -> None:
        with ExitStack() as resources:
            self.database = database = resources.enter_context(closing(open_database(location)))
            self.location = database.name
            self.guard = RollbackGuard(database)
            self.key, outage = self._connect(key_file, create)
            self.clock = Clock(database.state_folder)
            server = None if isinstance(database, File) else database
            self.history = resources.enter_context(closing(AuditLog(audit_path(database), self.key, server)))
            self._mirror: Mirror | None = None
            if isinstance(database, File):
                self._local = database
            else:
                self._mirror = resources.enter_context(closing(Mirror(database, self.key)))
                self._mirror.start(outage)
                self._local = self._mirror.copy
            self._reader = FileReader(self._local, self.key, self.guard, self.read_checked)
            resources.callback(self._reader.close)
            self.background = resources.enter_context(closing(BackgroundWriter()))
            self._revoked: _Revoked | None = None
            self._is_closed = False
            head = self.head()
            if not allow_backup:
                self._refuse_backup(head)
            self.history.key = self._reader.key
            if self._mirror:
                self._mirror.on_contact = self._share_history
                resources.callback(self._share_history)
            self._resources = resources.pop_all()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()
        self._is_closed = True

    def add(
        self, name: str, templates: Sequence[Template], groups: Iterable[str] = (), *, add_palm: bool = False
    ) -> None:
        """Store one palm as it is. `Matcher.enroll` also checks whose palm it is, and keeps the model."""
        with self.edit() as edit:
            edit.add(name, templates, groups, add_palm=add_palm)

    def remove(self, name: str) -> str:
        """Erase a person. Returns the id under which the audit log knows them."""
        with self.edit() as edit:
            person = edit.person(name)
            edit.remove(person.id)
        if others := [other for other in edit.index.named_like(person.name) if other.id != person.id]:
            log.warning("%s is still enrolled, under a name that looks the same", describe_people(others))
        return person.id

    def set_groups(self, name: str, groups: Iterable[str]) -> None:
        with self.edit() as edit:
            edit.set_details(name, groups=groups)

    def set_details(self, name: str, **fields: Any) -> Person:
        """Any of `ref`, `card`, `valid_from`, `valid_until`, `suspended` and `groups`. None clears one."""
        with self.edit() as edit:
            return edit.set_details(name, **fields)

    def rename(self, name: str, new_name: str) -> Person:
        with self.edit() as edit:
            return edit.rename(name, new_name)

    def set_clock(self, zone: str | None = None, trust: bool = False) -> None:
        """Set the site's time zone. `trust` vouches for this machine's clock, after one that ran ahead."""
        with self.edit() as edit:
            if zone is not None:
                edit.head = replace(edit.head, time_zone=find_zone(zone).key)
            if trust:
                edit.head = replace(edit.head, latest_time=0)
            edit.events.append(("clock", None))
        self.clock.note(reset=trust)

    def set_audit_days(self, days: int) -> None:
        if not (isinstance(days, int) and 0 < days <= MAX_AUDIT_DAYS):
            raise PalmEdgeError(f"the audit log is kept for 1 to {MAX_AUDIT_DAYS} whole days")
        with self.edit() as edit:
            edit.head = replace(edit.head, audit_days=days)
            edit.events.append(("retention", None))
        self.expire_audit_log()

    def set_outage_hours(self, hours: float) -> None:
        """How long every terminal goes on admitting people without reaching the server."""
        if not (isinstance(hours, int | float) and 0 < hours <= MAX_OUTAGE_HOURS):
            raise PalmEdgeError(f"the outage limit must be above 0 and at most {MAX_OUTAGE_HOURS} hours")
        with self.edit() as edit:
            edit.head = replace(edit.head, outage_hours=hours)

    def set_model(self, model: str | Path) -> None:
        """Start to move everyone to another model, or keep new thresholds for the same one."""
        files = ModelFiles.find(model)
        files.verify()
        files.require_trained()
        with self.edit() as edit:
            edit.choose_model(files.model_id, files.folder)

    @contextmanager
    def edit(self) -> Iterator[Edit]:
        """Any number of changes, stored together or not at all, while other writers wait."""
        with open_store(self.database, self.key, write=True) as store:
            index = self.read_checked(store)
            self._refuse_backup(index.head)
            edit = Edit(store, index, self.revoked_elsewhere(index))
            yield edit
            index = edit.finish()
        if self._mirror:
            self._mirror.try_sync()
        else:
            self.guard.note(index.head)
        with suppress(PalmEdgeError):  # The change is stored, and the next reader meets the same error.
            self._reader.index(force=True)
        self._log([entry_now(*event, source=edit.source) for event in edit.events])

    def people(self) -> list[Person]:
        return sorted(self.stored_index().people(), key=lambda person: person.name)

    def person(self, name: str) -> Person:
        if person := self.stored_index().find(name):
            return person
        raise NotEnrolledError(name)

    def head(self) -> Head:
        return self.stored_index().head

    def stored_index(self) -> Index:
        """For looking at the gallery. Decisions use `index`."""
        return self._reader.index()

    def index(self) -> Index:
        """The gallery as it is now, fit to decide on: an outage past its limit raises."""
        index = self.stored_index()
        self._refuse_backup(index.head)
        if self._mirror:
            self._mirror.require_current(index.head.outage_hours)
        return index

    def samples(self, palm: Palm) -> list[Template]:
        """A palm's templates, read from disk; none if they have just been removed or replaced."""
        try:
            return self._reader.samples(palm)
        except DamagedError:
            if self._mirror:
                self._mirror.copy_is_damaged = True
            raise

    def outage_seconds_left(self) -> float | None:
        """While the server cannot be reached, how much longer the local copy admits people."""
        outage_s = self._mirror.outage_s() if self._mirror else None
        return None if outage_s is None else max(self.head().outage_hours * 3600 - outage_s, 0)

    def revoked_elsewhere(self, index: Index) -> Revocations:
        """What this machine has seen revoked in other copies of this gallery, and `index` does not know."""
        return self._revoked_at(index.head).elsewhere

    def revocations(self) -> Revocations:
        """All that is known here to have been revoked."""
        return self._revoked_at(self.head()).everywhere

    def warnings(self) -> list[str]:
        """What an operator should put right. None of it stops the door."""
        index = self.stored_index()
        found = [
            f"these names look the same: {describe_people(people)}; rename or remove one"
            for people in index.look_alikes()
        ]
        revoked = self.revoked_elsewhere(index)
        if names := sorted(
            p.name for p in index.people() if revoked.is_removed(p) or revoked.restrict(p) != p
        ):
            found.append(
                f"{self.location} lacks changes made to another copy of it, and they hold here too: "
                f"{', '.join(names)} were removed or lost rights. `palm-edge gallery restore` repairs it"
            )
        is_timed = index.head.schedules or any(p.valid_from or p.valid_until for p in index.people())
        if is_timed and (doubt := self.clock_doubt()):
            found.append(f"people with dates or hours are refused: {doubt}")
        return found

    def time_zone(self) -> ZoneInfo | None:
        """The site's. It is set with the first date or hours, and until then this machine's serves."""
        name = self.head().time_zone
        return find_zone(name) if name else None

    def clock_doubt(self) -> str | None:
        """Why the time here cannot be trusted, if it cannot."""
        try:
            self.time_zone()
        except PalmEdgeError as error:
            return str(error)
        doubt = self.clock.doubt(time.time(), self.head().latest_time)
        return doubt and (
            f"this machine's clock cannot be trusted, as {doubt}; set it or, if it is right, "
            "run `palm-edge gallery clock --trust`"
        )

    def model(self, model_id: str | None = None) -> str | Path:
        """What to pass as `Recognizer(model=...)` in order to recognise everyone; or one model, by id."""
        index = self.stored_index()
        if model_id:
            return self._locate_model(index.head, model_id)
        target, *others = models.models_in_use(index) or [""]
        if target not in index.head.snapshots and not models.bundled_model(target):
            return models.DEFAULT_MODEL
        model = self._locate_model(index.head, target)
        if others:
            model = ModelInTransition(model)
            model.source = self
        return model

    def models_in_use(self) -> dict[str, bool]:
        """By id, the target first: True if the gallery holds palms of that model."""
        if not self._is_closed:
            with suppress(PalmEdgeError):  # The decision that follows meets the same error.
                return models.models_in_use(self.stored_index())
        return {}

    def audit(
        self,
        event: str,
        name: str | None = None,
        reason: str | None = None,
        source: str | None = None,
        terminal: str | None = None,
    ) -> None:
        """Log a decision. `event` and `reason` are short codes. It waits for the disk, and never raises."""
        person = None
        if name and (index := self._reader.latest) is not None:
            with suppress(PalmEdgeError):
                person = index.find(name)
        self._log([entry_now(event, person.id if person else None, reason, source, terminal)])

    def audit_all(self, entries: Sequence[AuditEntry]) -> None:
        """`audit` for several decisions, in one write."""
        self._log(entries)

    def audit_log(self, count: int | None = 100, query: AuditQuery | None = None) -> list[AuditEntry]:
        """The latest entries that fit, oldest first. With a server, those of every door."""
        index, query = self.stored_index(), query or AuditQuery()
        entries = self.history.find(replace(query, since=max(query.since, self._expiry())), count)
        names = {person: index.name_of(person) for person in {entry.person for entry in entries}}
        return [entry._replace(name=names[entry.person]) for entry in entries]

    def expire_audit_log(self) -> None:
        self.history.expire(self._expiry())

    def read_checked(self, store: RecordStore, known: Index | None = None) -> Index:
        """Read the index, refusing one that is older than this program or this machine has seen."""
        previous, seen = self._reader.committed, self.guard.last()
        mirrored = self._mirror.index if self._mirror else None
        # Any of them shares its pages, and saves reading them.
        index = store.read_index(next((i for i in (mirrored, known, previous) if i is not None), None))
        self.guard.check(index.head, seen)
        self.guard.check(index.head, None if previous is None else previous.head)
        return index

    def _revoked_at(self, head: Head) -> _Revoked:
        state, revoked = (head.revision, self.guard.revocation_count()), self._revoked
        if revoked is None or revoked.state != state:
            marks = {mark for seen in self.guard.anywhere(head.gallery_id) for mark in seen.revocations}
            elsewhere, everywhere = marks.difference(head.revocations), marks.union(head.revocations)
            revoked = _Revoked(state, Revocations(self.key, elsewhere), Revocations(self.key, everywhere))
            self._revoked = revoked
        return revoked

    def _log(self, entries: Sequence[AuditEntry]) -> None:
        self.history.key = self._reader.key
        self.history.append(entries, self._expiry())
        self.clock.note()

    def _share_history(self) -> None:
        """On another thread, so that a slow upload holds up no removal on its way here."""
        if self._mirror and self._mirror.is_online and self.history.claim_upload():
            self.background.submit(lambda: self.history.share(self.database, self._expiry()))

    def _expiry(self) -> float:
        """Audit entries from before this time are gone."""
        index = self._reader.committed
        return 0 if index is None else max(time.time() - index.head.audit_days * 86400, 0)

    def _locate_model(self, head: Head, model_id: str) -> str | Path:
        if name := models.bundled_name(head, model_id):
            return name
        with open_store(self._local, self.key) as store:
            head = self.read_checked(store).head
            models.require_loadable(head, model_id)
            return models.unpack_snapshot(store, head.snapshots[model_id])

    def _refuse_backup(self, head: Head) -> None:
        if head.is_backup:
            raise PalmEdgeError(
                f"{self.location} is a backup, which may hold people since removed; "
                "make a gallery from it with `palm-edge gallery restore`"
            )

    def _connect(self, key_file: str | Path | None, create: bool) -> tuple[Key, UnreachableError | None]:
        try:
            return self._open_or_create(key_file, create), None
        except LoginRefusedError:
            forget_contact(self.database)  # Or cutting the network next would count as an outage.
            raise
        except UnreachableError as outage:
            if not local_copy(self.database).path.exists():
                raise
            return Key(key_file), outage

    def _open_or_create(self, key_file: str | Path | None, create: bool) -> Key:
        database, seen = self.database, self.guard.last()
        file = database if isinstance(database, File) else None
        if read_past_writer(file, holds_gallery) if file else holds_gallery(database):
            return Key(key_file)
        if seen and file and not file.path.exists():
            raise PalmEdgeError(
                f"there is no gallery at {file.name}, though this machine knows one there; mount its disk, "
                "or `palm-edge gallery restore` a backup. To start afresh, run `palm-edge gallery forget`"
            )
        if seen:
            raise DamagedError(database.name, "it has been emptied")
        if not create:
            raise NoGalleryError(database.name)
        key = Key(key_file, create=True)
        if file:
            file.create()
        with open_store(database, key, write=True) as store:
            if store.create_tables():
                store.write_head(Head(new_id()))
        return key


def audit_path(database: Database) -> Path:
    if isinstance(database, File):
        return database.path.with_name(f"{database.path.name}.audit")
    return database.state_folder / "audit.db"

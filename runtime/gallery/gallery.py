"""The gallery as programs use it."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ..model.files import ModelFiles
from ..recognition.template import Template
from .audit import AuditEntry, AuditLog
from .database import Database, File, open_database
from .edit import Edit, new_id
from .errors import DamagedError, NoGalleryError, UnreachableError
from .index import Head, Index, Palm
from .kept_model import bundled_model, keep_model, unpack_model
from .key import Key
from .mirror import Mirror, local_copy
from .vault import Vault, holds_gallery, open_vault, read_samples
from .witness import Witness

# Changes close together can share a file time stamp, so one younger than this is rechecked at intervals.
COARSEST_STAMP_S = 3.0
RECHECK_S = 0.25
MAX_OUTAGE_HOURS = 24 * 30


@dataclass(frozen=True)
class Person:
    name: str
    id: str
    groups: tuple[str, ...]
    palms: int
    samples: int
    has_veins: bool
    enrolled: int
    """Unix time of the first enrolment."""


class Gallery:
    """Enrolled palms in a SQLite file or at `postgresql://...`. Threads and programs may share one."""

    def __init__(
        self, location: str | Path | None = None, key_file: Path | None = None, create: bool = False
    ) -> None:
        with ExitStack() as resources:
            self.database = database = open_database(location)
            resources.callback(database.close)
            self.location = database.name
            self.witness = Witness(database)
            outage = None
            try:
                self.key = self._open_or_create(key_file, create)
            except UnreachableError as error:
                if not local_copy(database).path.exists():
                    raise
                self.key, outage = Key(key_file), error
            self._mirror: Mirror | None = None
            if isinstance(database, File):
                self._local = database
            else:
                self._mirror = Mirror(database, self.key)
                resources.callback(self._mirror.close)
                self._mirror.start(outage)
                self._local = self._mirror.copy
            self._audit = AuditLog(audit_path(database), self.key)
            resources.callback(self._audit.close)
            self._refreshing = threading.Lock()
            self._index: Index | None = None
            self._stamp: object = None
            self._recheck_at = 0.0
            self._refresh()
            self._resources = resources.pop_all()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def add(self, name: str, templates: Sequence[Template], groups: Iterable[str] = ()) -> None:
        """Store one palm as it is. `Matcher.enroll` also refuses duplicates and keeps the model."""
        with self.edit() as edit:
            edit.add(name, templates, groups)

    def remove(self, name: str) -> str:
        """Erase all of a person's palms. Returns the id under which the audit log knows them."""
        with self.edit() as edit:
            return edit.remove(name)

    def set_groups(self, name: str, groups: Iterable[str]) -> None:
        with self.edit() as edit:
            edit.set_groups(name, groups)

    def set_outage_hours(self, hours: float) -> None:
        """How long every terminal goes on admitting people without reaching the server."""
        if not 0 < hours <= MAX_OUTAGE_HOURS:
            raise PalmEdgeError(f"the outage limit must be above 0 and at most {MAX_OUTAGE_HOURS} hours")
        with self.edit() as edit:
            edit.head = replace(edit.head, outage_hours=hours)

    @contextmanager
    def edit(self) -> Iterator[Edit]:
        """Any number of changes, stored together or not at all, while other writers wait."""
        with open_vault(self.database, self.key, write=True) as vault:
            edit = Edit(vault, self.read_checked(vault))
            yield edit
            index = edit.finish()
        if self._mirror:
            self._mirror.try_sync()
        else:
            self.witness.note(index.head)
        self._audit.append(edit.events)
        with suppress(PalmEdgeError):  # the change is stored, and the next reader meets the same error
            self._refresh(force=True)

    def people(self) -> list[Person]:
        grouped: dict[str, list[Palm]] = {}
        for palm in self._refresh():
            grouped.setdefault(palm.name, []).append(palm)
        return [
            Person(
                name=name,
                id=palms[0].person,
                groups=tuple(palms[0].groups),
                palms=len(palms),
                samples=sum(palm.samples for palm in palms),
                has_veins=any(palm.has_veins for palm in palms),
                enrolled=min(palm.enrolled for palm in palms),
            )
            for name, palms in sorted(grouped.items())
        ]

    def head(self) -> Head:
        return self._refresh().head

    def index(self) -> Index:
        """The gallery as it is now, fit to decide on: an outage past its limit raises."""
        index = self._refresh()
        if self._mirror:
            self._mirror.require_current(index.head.outage_hours)
        return index

    def outage_seconds_left(self) -> float | None:
        """While the server cannot be reached, how much longer the local copy admits people."""
        outage_s = self._mirror.outage_s() if self._mirror else None
        return None if outage_s is None else max(self.head().outage_hours * 3600 - outage_s, 0)

    def removed_elsewhere(self) -> list[str]:
        """Who is still here, though this machine has seen them removed from another copy of this gallery."""
        index = self._refresh()
        removed = {person for seen in self.witness.anywhere(index.head.gallery_id) for person in seen.removed}
        return sorted({palm.name for palm in index if palm.person in removed})

    def samples(self, palm: Palm, model_id: str) -> list[Template]:
        """A palm's templates, read from disk; none if it has just been removed."""
        try:
            return read_samples(self._local, self.key, palm, model_id)
        except DamagedError:
            current = self._refresh(force=True).palms_of(palm.name)
            if all(other.reference != palm.reference for other in current):
                return []
            if self._mirror:
                self._mirror.copy_is_damaged = True
            raise

    def model(self) -> str | Path:
        """What to pass as `Recognizer(model=...)`: the bundled model while it fits, else the kept copy."""
        if name := bundled_model(self.head()):
            return name
        with open_vault(self._local, self.key) as vault:
            return unpack_model(vault, self.read_checked(vault).head)

    def replace_model(self, model: str | Path) -> None:
        """Keep another edition of the same model, such as one with a site's own thresholds."""
        files = ModelFiles.find(model)
        with self.edit() as edit:
            if edit.head.model_id is None:
                raise PalmEdgeError("an empty gallery keeps no model; give --model at the first enrolment")
            edit.use_model(files.model_id)
            keep_model(edit, files.folder)
            edit.events.append(("model", None))

    def audit(self, event: str, name: str | None = None, reason: str | None = None) -> None:
        """Log a decision. `event` and `reason` are short codes. It waits for the disk, and never raises."""
        palms = self._index.palms_of(name) if name and self._index else []
        self._audit.append([(event, palms[0].person if palms else None)], reason)

    def audit_log(self, count: int = 100) -> list[AuditEntry]:
        names: dict[str | None, str] = {palm.person: palm.name for palm in self._refresh()}
        return [entry._replace(name=names.get(entry.person)) for entry in self._audit.latest(count)]

    def read_checked(self, vault: Vault) -> Index:
        """Read the index, refusing one that is older than this program or this machine has seen."""
        previous, seen = self._index, self.witness.last()
        mirrored = self._mirror.index if self._mirror else None  # shares its pages, and saves reading them
        index = vault.read_index(previous if mirrored is None else mirrored)
        self.witness.check(index.head, seen)
        self.witness.check(index.head, None if previous is None else previous.head)
        return index

    def _refresh(self, force: bool = False) -> Index:
        with self._refreshing:
            stamp, now = self._local.stamp(), time.monotonic()
            if force or self._index is None or stamp != self._stamp or now > self._recheck_at:
                self._stamp = None  # so that a failure repeats until its cause is gone
                age_s = time.time() - stamp.changed
                with open_vault(self._local, self.key) as vault:
                    index = self.read_checked(vault)
                if index is not self._index:
                    self.witness.note(index.head)
                self._index, self._stamp = index, stamp
                self._recheck_at = now + RECHECK_S if age_s < COARSEST_STAMP_S else math.inf
            return self._index

    def _open_or_create(self, key_file: Path | None, create: bool) -> Key:
        database = self.database
        if create and isinstance(database, File) and not database.path.exists():
            self.witness.retire()
        seen = self.witness.last()
        if holds_gallery(database):
            return Key(key_file)
        if seen and not (isinstance(database, File) and not database.path.exists()):
            raise DamagedError(database.name, "it has been emptied")
        if not create:
            raise NoGalleryError(database.name)
        key = Key(key_file, create=True)
        if isinstance(database, File):
            database.create()
        with open_vault(database, key, write=True) as vault:
            if vault.create_tables():
                vault.write_head(Head(new_id()))
        return key


def audit_path(database: Database) -> Path:
    if isinstance(database, File):
        return database.path.with_name(f"{database.path.name}.audit")
    return database.state_folder / "audit.db"

"""What this machine last saw of a gallery, kept apart from it.

An older copy of a whole gallery is authentic, so only a memory outside it can tell that it is old.
"""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....engines.errors import PalmEdgeError
from ....engines.files import draft_of
from ..records import Head
from .database import LOCK_WAIT_S, Database

log = logging.getLogger(__name__)


class SeenState(NamedTuple):
    gallery_id: str
    revision: int
    revocations: Sequence[str]


class RollbackGuard:
    def __init__(self, database: Database) -> None:
        self._gallery = database.name
        self.path = database.state_folder / "witness.json"
        # It grows by a byte whenever any gallery's revocations do, which a running door can see cheaply.
        self._counter = database.state_folder.with_name("revocations.count")

    def last(self) -> SeenState | None:
        """Read this before the gallery: the other way round, a writer in between looks like a rollback."""
        return _read(self.path)

    def anywhere(self, gallery_id: str) -> list[SeenState]:
        """What was seen of one gallery at every location that it has had."""
        states = map(_read, self.path.parents[1].glob("*/witness*.json"))
        return [seen for seen in states if seen and seen.gallery_id == gallery_id]

    def revocation_count(self) -> int:
        """Rises when `anywhere` has new revocations."""
        try:
            return self._counter.stat().st_size
        except OSError:
            return 0

    def check_identity(self, head: Head, seen: SeenState | Head | None) -> None:
        if seen and seen.gallery_id != head.gallery_id:
            raise PalmEdgeError(
                f"another gallery has taken the place of {self._gallery}; "
                "if that was intended, run `palm-edge gallery forget` and start again"
            )

    def check(self, head: Head, seen: SeenState | Head | None) -> None:
        self.check_identity(head, seen)
        if seen and is_older(head, seen):
            raise PalmEdgeError(
                f"{self._gallery} was put back to an older state, which may hold people since removed; "
                "run `palm-edge gallery restore` on it or on a backup, which keeps them out"
            )

    def note(self, head: Head, wait: bool = True) -> None:
        """A failure here must neither shut the door nor disown a change that is already stored."""
        try:
            if (seen := self.last()) is None or seen.revision < head.revision:
                from filelock import FileLock, Timeout

                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Whoever holds the lock is noting a change too.
                with suppress(Timeout), FileLock(self.path.with_suffix(".lock"), LOCK_WAIT_S * wait):
                    self._write(head)
        except OSError as error:
            log.warning("cannot write %s (%s), so an older gallery could go unnoticed", self.path, error)

    def forget(self) -> bool:
        """Make way for a new gallery here. The old one's revocations stay known, for its backups' sake."""
        try:
            self.path.rename(self.path.with_stem(f"witness-{time.time_ns()}"))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def _write(self, head: Head) -> None:
        seen = self.last()
        if seen is None or seen.revision < head.revision:
            with draft_of(self.path) as draft:
                draft.write_text(json.dumps([head.gallery_id, head.revision, head.revocations]))
            if len(head.revocations) > (len(seen.revocations) if seen else 0):
                with self._counter.open("ab") as counter:
                    counter.write(b".")


def is_older(head: Head, seen: SeenState | Head) -> bool:
    return head.revision < seen.revision or not set(seen.revocations) <= set(head.revocations)


def _read(path: Path) -> SeenState | None:
    try:
        return SeenState(*json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError):
        raise PalmEdgeError(f"{path} is damaged; check who is in the gallery, then delete it") from None

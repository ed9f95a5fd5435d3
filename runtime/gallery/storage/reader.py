"""Reading a gallery's file for decisions, which never wait for a writer.

SQLite shuts readers out from the moment that a writer wants to commit, which can last as long as another
reader holds on. The file is then read without a lock. That is safe because all that is read is authenticated:
a page that is half written fails, and is never believed.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ....engines.errors import PalmEdgeError
from ...recognition.template import Template
from ..errors import BusyError, DamagedError
from ..index import Index
from ..key import Key
from ..records import Palm
from .database import File, UnlockedFile
from .rollback import RollbackGuard
from .store import RecordStore, open_store, read_samples

# Changes close together can share a file time stamp, so one younger than this is rechecked at intervals.
COARSEST_STAMP_S = 3.0
RECHECK_S = 0.25
# A record can be out of reach for the instant in which a writer rearranges the rows around it.
RETRIES, RETRY_S = 50, 0.004

T = TypeVar("T")


def read_past_writer(file: File, read: Callable[[File], T]) -> T:
    """For opening a gallery: it waits only where there is no other way."""
    for attempt in (File(file.path, wait_s=0), UnlockedFile(file.path)):
        try:
            with suppress(BusyError if type(attempt) is File else PalmEdgeError):
                return read(attempt)
        finally:
            attempt.close()
    return read(file)


class FileReader:
    """Follows one file. `read_index` reads and checks an index, given one whose pages it may share."""

    def __init__(
        self,
        file: File,
        key: Key,
        guard: RollbackGuard,
        read_index: Callable[[RecordStore, Index | None], Index],
    ) -> None:
        self.committed: Index | None = None
        """The last index that was read under a lock."""
        self._file, self.key, self._guard, self._read_index = file, key, guard, read_index
        self._impatient, self._unlocked = File(file.path, wait_s=0), UnlockedFile(file.path)
        self.latest: Index | None = None
        self._stamp: object = None
        self._recheck_at = 0.0
        self._refreshing = threading.Lock()

    def index(self, force: bool = False) -> Index:
        with self._refreshing:
            stamp, now = self._impatient.stamp(), time.monotonic()
            if self.latest is not None and not force and stamp == self._stamp and now < self._recheck_at:
                return self.latest
            # Cleared, so that a failure repeats until its cause is gone.
            previous, self.latest, self._stamp = self.latest, None, None
            age_s = time.time() - stamp.changed
            try:
                index = self._read(self._impatient, previous)
            except BusyError:
                self.latest = self._read_while_busy(previous)
                return self.latest
            if index is not self.committed and not index.head.is_backup:
                self._guard.note(index.head, wait=self.committed is None)
            self.committed = self.latest = index
            self._stamp = stamp
            self._recheck_at = now + RECHECK_S if age_s < COARSEST_STAMP_S else math.inf
            return index

    def samples(self, palm: Palm) -> list[Template]:
        """Empty if the palm has just been removed, or has just moved to another model."""
        retries = 0
        while True:
            key = self.key
            try:
                return self._samples_now(palm)
            except (DamagedError, BusyError) as error:
                if all(other.reference != palm.reference for other in self.index(force=True).palms()):
                    return []
                retries += 1
                # After a rekey, a sound record reads as damaged under the key that was held.
                if retries > RETRIES or (isinstance(error, DamagedError) and key is self.key):
                    raise
            time.sleep(RETRY_S)

    def close(self) -> None:
        self._impatient.close()
        self._unlocked.close()

    def _samples_now(self, palm: Palm) -> list[Template]:
        try:
            return read_samples(self._impatient, self.key, palm)
        except BusyError:
            with suppress(DamagedError):
                return read_samples(self._unlocked, self.key, palm)
            raise

    def _read_while_busy(self, previous: Index | None) -> Index:
        """What it finds may be a commit that is yet to be confirmed, so the guard is not told of it."""
        try:
            return self._read(self._unlocked, previous)
        except PalmEdgeError:
            return self._read(self._file, None) if previous is None else previous

    def _read(self, file: File, previous: Index | None) -> Index:
        with open_store(file, self.key) as store:
            index = self._read_index(store, self.committed if previous is None else previous)
        self.key = store.key
        return index

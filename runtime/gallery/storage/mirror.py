"""A terminal's local copy of a gallery on a server."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ....engines.errors import PalmEdgeError
from ..errors import DamagedError, UnreachableError, WrongKeyError
from ..index import Index
from ..key import Key
from ..rules.clock import is_guessing
from .database import Database, File
from .rollback import RollbackGuard
from .store import open_store

log = logging.getLogger(__name__)

CONTACT_FILE = "last-contact"
POLL_S = 0.5
SILENT_S = 5.0
NOTE_CONTACT_EVERY_S = 60
"""The time of the last contact goes to disk this seldom, to spare a terminal's flash memory."""


def local_copy(server: Database) -> File:
    return File(server.state_folder / "copy.db")


def forget_contact(server: Database) -> None:
    """Until the server has been reached again, the local copy admits nobody."""
    (server.state_folder / CONTACT_FILE).unlink(missing_ok=True)


class Mirror:
    """A thread of its own talks to the server, so a slow or dead one never delays a decision."""

    def __init__(self, server: Database, key: Key) -> None:
        self.copy = local_copy(server)
        self.copy_is_damaged = False
        """Set this to have the copy fetched afresh."""
        self.index: Index | None = None
        self.on_contact: Callable[[], None] = lambda: None
        """Called from the mirror's thread while the server answers. It must not wait."""
        self._server, self._key = server, key
        self._guard = RollbackGuard(server)
        self._contact_file = server.state_folder / CONTACT_FILE
        self._contact = self._noted = -math.inf
        self._nonce: bytes | None = None
        self._fault: str | None = None
        self._offline = False
        self._syncing = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="gallery-mirror", daemon=True)

    @property
    def is_online(self) -> bool:
        return self.outage_s() is None and not self._fault

    def start(self, outage: UnreachableError | None) -> None:
        """Catch up with the server or, if it has just proved unreachable, carry on from the last contact."""
        if outage is None:
            self.sync()
        elif self._contact_file.exists() and self.copy.path.exists():
            age_s = time.time() - self._contact_file.stat().st_mtime
            # A clock that has gone back, or stood still while the power was off, cannot tell the copy's age.
            self._contact = time.monotonic() - age_s if age_s >= 0 and not is_guessing() else -math.inf
            self._report(outage)
        else:
            raise outage
        self._thread.start()

    def require_current(self, outage_hours: float) -> None:
        if fault := self._fault:
            raise PalmEdgeError(fault)
        if time.monotonic() - self._contact > outage_hours * 3600:
            raise PalmEdgeError(
                f"{self._server.name} was not reached within the last {outage_hours:g} hours, so removals "
                "may be missing here; nobody is admitted until the server is back"
            )

    def outage_s(self) -> float | None:
        """The time since the last contact, if the server is down or has hung."""
        silent_s = time.monotonic() - self._contact
        return silent_s if self._offline or silent_s > SILENT_S else None

    def sync(self) -> None:
        with self._syncing:
            started = time.monotonic()
            try:
                self._catch_up()
            except UnreachableError:
                raise
            except Exception as error:
                # The server is there, and refuses this terminal or holds what cannot be taken over.
                self._fault, self._noted = str(error) or repr(error), -math.inf
                forget_contact(self._server)
                raise
            self._contact, self._fault = started, None
            if started - self._noted > NOTE_CONTACT_EVERY_S:
                with suppress(OSError):
                    self._contact_file.touch()
                    self._noted = started

    def try_sync(self) -> None:
        known_fault = self._fault
        try:
            self.sync()
        except UnreachableError as outage:
            self._report(outage)
        except Exception as error:  # `require_current` raises it where decisions are made
            if not known_fault:
                log.error("nobody is admitted: %s", error)
        else:
            if self._offline:
                log.info("%s is back", self._server.name)
            self._offline = False

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(timeout=1)
        self.copy.close()

    def _follow(self) -> None:
        while not self._stop.wait(POLL_S):
            self.try_sync()
            if self.is_online:
                self.on_contact()

    def _report(self, outage: UnreachableError) -> None:
        if not self._offline:
            log.warning("%s. Working from the local copy meanwhile", outage)
        self._offline = True

    def _catch_up(self) -> None:
        with open_store(self._server, self._key) as server:
            nonce = server.head_nonce()
            if nonce != self._nonce:
                server.read_head()  # a wrong key must fail here, before it makes a good copy look damaged
        held = self._read_copy()
        if nonce is None or nonce != self._nonce or held is None or held is not self.index:
            self._pull(held)

    def _read_copy(self) -> Index | None:
        """None if there was no usable copy, in which case an empty file now stands in its place."""
        if self.copy.path.exists():
            if not self.copy.path.stat().st_size:
                return None
            if not self.copy_is_damaged:
                with suppress(DamagedError, WrongKeyError), open_store(self.copy, self._key) as copy:
                    return copy.read_index(self.index)
            self.copy.path.unlink(missing_ok=True)
        self.copy_is_damaged = False
        self.copy.create()
        return None

    def _pull(self, held: Index | None) -> None:
        # The copy is locked first, so that two programs here cannot store their snapshots out of order.
        with open_store(self.copy, self._key, write=True) as copy:
            is_new, seen = copy.create_tables(), self._guard.last()
            with open_store(self._server, self._key) as server:
                index, nonce = server.read_index(held), server.head_nonce()
                self._guard.check(index.head, seen)
                if is_new or copy.read_head() != index.head:
                    copy.copy_from(server, index)
        self.index, self._nonce = index, nonce
        self._guard.note(index.head)

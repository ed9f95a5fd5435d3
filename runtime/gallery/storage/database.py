"""Transactions on a SQLite file or a PostgreSQL server, with failures put in the user's words."""

import hashlib
import itertools
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sql
from platformdirs import user_data_path, user_state_path
from sqlalchemy.exc import ArgumentError, DBAPIError

from ....engines.errors import PalmEdgeError
from ..errors import BusyError, DamagedError, LoginRefusedError, NoGalleryError, UnreachableError

LOCK_WAIT_S = 30
LOGIN_AGAIN_S = 10
"""An open connection outlives its role's login, so none is kept for longer."""
# A role's or a database's own connection limit is not among them: setting it to 0 shuts a door out.
_PASSING_REFUSALS = ("the database system is", "too many clients", "connection slots")
_ADVISORY_LOCK = int.from_bytes(b"palmedge", "big")
_MISSING_TABLE_OR_COLUMN = ("42P01", "42703")
_NETWORK_LIMITS = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}


def default_gallery_path() -> Path:
    return user_data_path("palm-edge") / "gallery.db"


def open_database(location: str | Path | None) -> "Database":
    if not isinstance(location, str | PathLike | None):
        raise PalmEdgeError(f"a gallery is given as a path or an address, not {type(location).__name__}")
    if isinstance(location, str) and "://" in location:
        return Postgres(location)
    if str(location).startswith(("postgresql:/", "postgres:/")):
        raise PalmEdgeError("a server's address starts with postgresql:// and is given as text, not a Path")
    return File(default_gallery_path() if location is None else Path(location))


class Database(ABC):
    name: str
    """Safe to print: it never holds a password."""

    _engine: sql.Engine
    _begin_read: str
    _begin_write: str

    @cached_property
    def state_folder(self) -> Path:
        """Where this machine keeps what it knows about the gallery at this location."""
        digest = hashlib.sha256(self.name.encode(errors="surrogateescape")).hexdigest()
        return user_state_path("palm-edge") / "galleries" / digest[:16]

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sql.Connection]:
        """Readers see one moment's data, and writers take turns."""
        with self.connect() as connection:
            connection.exec_driver_sql(self._begin_write if write else self._begin_read)
            yield connection
            if write:
                connection.commit()
            else:
                connection.rollback()

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        with self.explaining(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._explain(error.orig, error.connection_invalidated) from None
        except UnicodeDecodeError as error:  # SQLite's complaint quotes the damaged schema
            raise self._explain(error) from None

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _explain(self, error: BaseException | None, disconnected: bool = False) -> PalmEdgeError: ...


class Stamp(NamedTuple):
    inode: int
    size: int
    changed: float


class File(Database):
    _begin_read = "BEGIN"
    _begin_write = "BEGIN IMMEDIATE"
    _access = "mode=rw"
    _pool: type[sql.Pool] = sql.QueuePool

    def __init__(self, path: Path, wait_s: float | None = None) -> None:
        """A `wait_s` of 0 is for reading only, and gives a `BusyError` where it would have to wait."""
        self.path = Path(path).expanduser().resolve()
        self._wait_s = LOCK_WAIT_S if wait_s is None else wait_s
        self.name = str(self.path)
        if self.path.is_dir():
            raise PalmEdgeError(f"{path} is a folder; a gallery is a file, such as {path / 'gallery.db'}")
        self._inode = 0
        self._reader: sqlite3.Connection | None = None
        self._reading = threading.Lock()
        self._engine = sql.create_engine(
            "sqlite://", creator=self._open, poolclass=self._pool, isolation_level="AUTOCOMMIT"
        )

    def close(self) -> None:
        with self._reading:
            if self._reader:
                self._reader.close()
            self._reader = None
        super().close()

    def create(self, folder: bool = True) -> None:
        if folder:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)

    def stamp(self) -> Stamp:
        """A cheap sign of change. Connections to a file that has since been replaced are dropped."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise NoGalleryError(self.name) from None
        if status.st_ino != self._inode:
            self.close()
            self._inode = status.st_ino
        return Stamp(status.st_ino, status.st_size, status.st_ctime)

    def free_name(self, label: str) -> Path:
        """A path beside the file, such as gallery.db.damaged, that is not taken."""
        names = (f"{self.path.name}.{label}{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        return next(path for path in map(self.path.with_name, names) if not path.exists())

    def is_sound(self) -> bool:
        """Whether SQLite's own structures are intact, so that the file can be repaired in place."""
        try:
            with self.connect() as connection:
                return connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        except DamagedError:
            return False

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        self.stamp()
        with super().connect() as connection:
            yield connection

    def scalar(self, statement: str, parameter: str) -> bytes | None:
        """For the one read inside a decision, where SQLAlchemy's own work would cost more than the read."""
        try:
            with self._reading:
                self._reader = self._reader or self._open()
                rows = self._reader.execute(statement, (parameter,)).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._explain(error) from None
        return rows[0][0] if rows else None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{self._access}", uri=True, timeout=self._wait_s, check_same_thread=False
        )
        if self._wait_s:
            # The default journal is deleted at each commit; a write-ahead log would keep removed rows.
            # Up to 256 MB of a change stay in memory until then, so that the file can be read meanwhile.
            connection.executescript(
                "PRAGMA secure_delete=ON; PRAGMA synchronous=EXTRA; PRAGMA cache_spill=65000"
            )
        return connection

    def _explain(self, error: BaseException | None, disconnected: bool = False) -> PalmEdgeError:
        detail = _first_line(error)
        # By wording, because Python 3.10 does not expose SQLite's error codes.
        if "is full" in detail or "I/O error" in detail:
            cure = "free some space, or check the disk"
        elif "locked" in detail:
            return BusyError(f"another program holds {self.name}, and nothing was changed; try again later")
        elif "readonly" in detail or "unable to open" in detail:
            cure = "check that this user may write to the file and its folder"
        else:
            return DamagedError(self.name, ascii(detail)[1:-1])
        return PalmEdgeError(f"cannot use {self.name} ({detail}), and nothing was changed; {cure}")


class UnlockedFile(File):
    """Reads the bytes as they lie, whatever a writer is doing. Nothing is cached between reads."""

    _access = "mode=ro&immutable=1"
    _pool = sql.NullPool

    def __init__(self, path: Path) -> None:
        super().__init__(path, wait_s=0)

    def scalar(self, statement: str, parameter: str) -> bytes | None:
        with self.connect() as connection:
            value: bytes | None = connection.exec_driver_sql(statement, (parameter,)).scalar()
        return value


class Postgres(Database):
    _begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ"
    # The idle limit frees the lock of a writer that lost power or its network halfway.
    _begin_write = (
        f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_WAIT_S}s'; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_S}s'; "
        f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
    )

    def __init__(self, address: str) -> None:
        url = _parse(address)
        place = {key: url.query[key] for key in ("host", "port", "dbname") if key in url.query}
        self.name = str(sql.URL.create("postgresql", None, None, url.host, url.port, url.database, place))
        try:
            self._engine = sql.create_engine(
                url.set(drivername="postgresql+psycopg", query={**_NETWORK_LIMITS, **url.query}),
                isolation_level="AUTOCOMMIT",
                pool_pre_ping=True,
                pool_recycle=LOGIN_AGAIN_S,
            )
        except ImportError:
            raise PalmEdgeError("a PostgreSQL gallery needs `pip install -e '.[postgres]'`") from None

    def _explain(self, error: BaseException | None, disconnected: bool = False) -> PalmEdgeError:
        detail, state = _first_line(error), getattr(error, "sqlstate", None)
        if state is None and not disconnected and self._refuses_login(str(error)):
            return LoginRefusedError(f"{self.name} refuses the login ({detail}); check the role and password")
        if state is None or disconnected:
            return UnreachableError(f"cannot reach {self.name} ({detail}); check the server and the address")
        if state in _MISSING_TABLE_OR_COLUMN:
            return DamagedError(self.name, detail)
        return PalmEdgeError(f"{self.name} refused ({detail}); check the server's log and this role's rights")

    def _refuses_login(self, message: str) -> bool:
        """A failed connection has no error code. In any language, two spaces follow the server's `FATAL:`."""
        has_answered = ":  " in message or "no password supplied" in message
        if not has_answered or any(words in message for words in _PASSING_REFUSALS):
            return False
        from psycopg import pq

        address = self._engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        return pq.PGconn.ping(address.encode()) not in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE)


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0]


def _parse(address: str) -> sql.URL:
    with suppress(ArgumentError, ValueError):
        url = sql.make_url(address)
        # A stray @ means that part of the password was taken for the host or the database.
        if url.get_backend_name() in ("postgresql", "postgres") and "@" not in f"{url.host}{url.database}":
            return url
    raise PalmEdgeError(
        "a gallery is a file or postgresql://USER:PASSWORD@HOST/DATABASE; write an @ in a password as %40"
    )

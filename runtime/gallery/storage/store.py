"""The stored format: one sealed head, and sealed records that never change.

The head names the pages and the model snapshots' files, and each page names its palms' samples. A name is a
random reference, known only to the record's parent, from which both the row's id and its cipher key
derive. So a row that is swapped or edited does not open, and one that was removed and put back is neither
looked for nor readable.
"""

import hashlib
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sql
from sqlalchemy.dialects import sqlite

from ....engines.errors import PalmEdgeError
from ...recognition.template import Template
from ..errors import DamagedError, WrongKeyError
from ..index import Index
from ..key import NONCE_BYTES, Key
from ..records import FORMAT, Head, Page, Palm
from . import format1
from .database import Database, File

_ROWS_PER_STATEMENT = 256

_schema = sql.MetaData()
_head = sql.Table(
    "palm_edge_head",
    _schema,
    sql.Column("format", sql.Integer, nullable=False),
    sql.Column("key_fingerprint", sql.Text, nullable=False),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
)
_records = sql.Table(
    "palm_edge_records",
    _schema,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
)
# SQLite lets any column hold any type, and an edited one may.
_SEALED_HEAD = sql.cast(_head.c.sealed, sql.LargeBinary)
_SEALED_RECORD = sql.cast(_records.c.sealed, sql.LargeBinary)
_SELECT_NONCE = sql.select(sql.func.substr(_SEALED_HEAD, 1, NONCE_BYTES))
_SELECT_RECORD = sql.select(_SEALED_RECORD).where(_records.c.id == sql.bindparam("id"))
_SQLITE_SELECT_RECORD = str(_SELECT_RECORD.compile(dialect=sqlite.dialect()))

T = TypeVar("T")


def holds_gallery(database: Database) -> bool:
    """False where a new gallery could be made. Another program's SQLite file is refused."""
    if isinstance(database, File) and not database.path.exists():
        return False
    with database.connect() as connection:
        tables = set(sql.inspect(connection).get_table_names())
    if tables & _schema.tables.keys():
        return True
    if tables and isinstance(database, File):
        raise PalmEdgeError(f"{database.name} is a database but not a gallery; pass another --gallery")
    return False


@contextmanager
def open_store(database: Database, key: Key, *, write: bool = False) -> Iterator["RecordStore"]:
    with database.transaction(write=write) as connection:
        yield RecordStore(database, connection, key)


class RecordStore:
    """A gallery's rows, seen through one connection."""

    def __init__(self, database: Database, connection: sql.Connection, key: Key) -> None:
        self.database = database
        self.key = key
        self._connection = connection

    def create_tables(self) -> bool:
        """True if the gallery had none."""
        with self.database.explaining():
            existed = sql.inspect(self._connection).has_table(_head.name)
            _schema.create_all(self._connection)
        return not existed

    def head_nonce(self) -> bytes | None:
        """Differs after every change, and costs no decryption."""
        with self.database.explaining():
            nonce: bytes | None = self._connection.scalar(_SELECT_NONCE)
        return nonce

    def read_head(self) -> Head:
        version, fingerprint, sealed = self._head_row()
        self.key = self.key.select(fingerprint)
        if plain := self.key.unseal(f"head {version}", sealed):
            with self._understanding():
                return format1.read_head(plain) if version == 1 else Head.from_bytes(plain)
        if fingerprint != self.key.fingerprint:
            raise WrongKeyError(self.database.name, self.key.path)
        raise DamagedError(self.database.name, "its head fails authentication")

    def write_head(self, head: Head) -> None:
        self._put_head_row(FORMAT, self.key.fingerprint, self.key.seal(f"head {FORMAT}", head.to_bytes()))

    def read_index(self, previous: Index | None = None, *, skip_damaged: bool = False) -> Index:
        """Only the pages that `previous` lacks are read."""
        head, get = self.read_head(), self.try_get if skip_damaged else self.get
        if previous is not None and previous.head == head:
            return previous
        known = {} if previous is None or head.format == 1 else previous.pages
        contents = {page: data for page in head.pages if page not in known and (data := get(page))}
        if head.format == 1:
            return Index(head, format1.read_pages(head, contents))
        with self._understanding():
            pages = {**known, **{page: Page.from_bytes(data) for page, data in contents.items()}}
        return Index(head, {page: pages[page] for page in head.pages if page in pages})

    def get(self, reference: str) -> bytes:
        with self.database.explaining():
            sealed = self._connection.scalar(_SELECT_RECORD, {"id": _row_id(reference)})
        return _unseal(self.database, self.key, reference, sealed)

    def try_get(self, reference: str) -> bytes | None:
        try:
            return self.get(reference)
        except DamagedError:
            return None

    def put(self, plain: bytes) -> str:
        reference = secrets.token_hex(16)
        self._insert(reference, plain)
        return reference

    def adopt(self, source: "RecordStore", reference: str) -> bool:
        """Take over one of `source`'s records under the same reference. False if it is unreadable there."""
        plain = source.try_get(reference)
        if plain is not None and source is not self:
            self.erase([reference])
            self._insert(reference, plain)
        return plain is not None

    def erase(self, references: Iterable[str]) -> None:
        self._delete([_row_id(reference) for reference in references])

    def get_samples(self, reference: str, model_id: str) -> list[Template]:
        return _templates(self.get(reference), model_id)

    def put_samples(self, templates: Sequence[Template]) -> str:
        blobs = [template.to_bytes() for template in templates]
        return self.put(b"".join(len(blob).to_bytes(4, "little") + blob for blob in blobs))

    def row_ids(self) -> set[str]:
        with self.database.explaining():
            return set(self._connection.scalars(sql.select(_records.c.id)))

    def stray_rows(self, index: Index) -> list[str]:
        """The ids of rows that `index` does not need."""
        return list(self.row_ids() - set(map(_row_id, index.references())))

    def sweep(self, index: Index) -> None:
        self._delete(self.stray_rows(index))

    def reseal(self, index: Index, key: Key) -> None:
        """Put every record under another key. The head is the caller's to write."""
        self.sweep(index)
        old, self.key = RecordStore(self.database, self._connection, self.key), key
        for reference in index.references():
            plain = old.get(reference)
            self.erase([reference])
            self._insert(reference, plain)

    def copy_from(self, source: "RecordStore", index: Index) -> None:
        """Become `source` at `index`, fetching and authenticating only the records that are missing here."""
        wanted = {_row_id(reference): reference for reference in index.references()}
        if self.key.fingerprint != source.key.fingerprint:  # A rekey keeps the ids and changes every row.
            self._delete(self.row_ids())
        present = self.row_ids()
        self._delete(list(present - wanted.keys()))
        for ids in _batches(wanted.keys() - present):
            query = sql.select(_records.c.id, _SEALED_RECORD).where(_records.c.id.in_(ids))
            with source.database.explaining():
                found = {row[0]: row[1] for row in source._connection.execute(query)}
            for row_id in ids:
                _unseal(source.database, source.key, wanted[row_id], found.get(row_id))
            with self.database.explaining():
                self._connection.execute(_records.insert(), [{"id": i, "sealed": found[i]} for i in ids])
        self._put_head_row(*source._head_row())

    def _head_row(self) -> tuple[int, str, bytes]:
        name = self.database.name
        with self.database.explaining():
            # The version is read alone, since a later format may have other columns.
            version = self._connection.scalar(sql.select(_head.c.format))
            if isinstance(version, int) and version > FORMAT:
                raise PalmEdgeError(
                    f"the gallery {name} has format {version}, and this release reads up to {FORMAT}; "
                    "upgrade palm-edge"
                )
            rows = self._connection.execute(sql.select(_head.c.key_fingerprint, _SEALED_HEAD).limit(2)).all()
        if len(rows) != 1 or version not in (1, FORMAT):
            raise DamagedError(name, "its head is missing or repeated")
        return version, rows[0][0], rows[0][1]

    def _put_head_row(self, version: int, fingerprint: str, sealed: bytes) -> None:
        with self.database.explaining():
            self._connection.execute(_head.delete())
            self._connection.execute(
                _head.insert().values(format=version, key_fingerprint=fingerprint, sealed=sealed)
            )

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        """An authentic record with an unknown field comes from a later release, and may hold a rule."""
        try:
            yield
        except TypeError:
            raise PalmEdgeError(
                f"the gallery {self.database.name} uses something that this release lacks; upgrade palm-edge"
            ) from None

    def _insert(self, reference: str, plain: bytes) -> None:
        row = {"id": _row_id(reference), "sealed": self.key.seal(f"record {reference}", plain)}
        with self.database.explaining():
            self._connection.execute(_records.insert(), row)

    def _delete(self, row_ids: Collection[str]) -> None:
        with self.database.explaining():
            for ids in _batches(row_ids):
                self._connection.execute(_records.delete().where(_records.c.id.in_(ids)))


def read_samples(file: File, key: Key, palm: Palm) -> list[Template]:
    """`RecordStore.get_samples` for decisions. A record never changes, so it needs no transaction."""
    sealed = file.scalar(_SQLITE_SELECT_RECORD, _row_id(palm.reference))
    return _templates(_unseal(file, key, palm.reference, sealed), palm.model_id)


def _templates(data: bytes, model_id: str) -> list[Template]:
    templates, start = [], 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        templates.append(Template.from_bytes(model_id, data[start + 4 : end]))
        start = end
    return templates


def _unseal(database: Database, key: Key, reference: str, sealed: bytes | None) -> bytes:
    plain = key.unseal(f"record {reference}", sealed)
    if plain is None:
        raise DamagedError(database.name, "a record is missing or fails authentication")
    return plain


def _row_id(reference: str) -> str:
    return hashlib.sha256(reference.encode()).hexdigest()[:32]


def _batches(items: Collection[T]) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[i : i + _ROWS_PER_STATEMENT] for i in range(0, len(listed), _ROWS_PER_STATEMENT))

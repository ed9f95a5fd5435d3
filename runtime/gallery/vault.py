"""The stored format: one sealed head, and sealed records that never change.

The head names the pages and the kept model's files, and each page names its palms' samples. A name is a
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

from ...engines.errors import PalmEdgeError
from ..recognition.template import Template
from .database import Database, File
from .errors import DamagedError, WrongKeyError
from .index import Head, Index, Page, Palm
from .key import NONCE_BYTES, Key

FORMAT = 1
_HEAD_LABEL = f"head {FORMAT}"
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
def open_vault(database: Database, key: Key, *, write: bool = False) -> Iterator["Vault"]:
    with database.transaction(write=write) as connection:
        yield Vault(database, connection, key)


class Vault:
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
        if len(rows) != 1 or version != FORMAT:
            raise DamagedError(name, "its head is missing or repeated")
        fingerprint, sealed = rows[0]
        if plain := self.key.unseal(_HEAD_LABEL, sealed):
            return Head.from_bytes(plain)
        if fingerprint != self.key.fingerprint:
            raise WrongKeyError(name, self.key.path)
        raise DamagedError(name, "its head fails authentication")

    def write_head(self, head: Head) -> None:
        sealed = self.key.seal(_HEAD_LABEL, head.to_bytes())
        with self.database.explaining():
            self._connection.execute(_head.delete())
            self._connection.execute(
                _head.insert().values(format=FORMAT, key_fingerprint=self.key.fingerprint, sealed=sealed)
            )

    def read_index(self, previous: Index | None = None) -> Index:
        """Only the pages that `previous` lacks are read."""
        head = self.read_head()
        if previous is not None and previous.head == head:
            return previous
        known = {} if previous is None else previous.pages
        return Index(head, {page: known.get(page) or Page.from_bytes(self.get(page)) for page in head.pages})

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

    def adopt(self, source: "Vault", reference: str) -> bool:
        """Take over one of `source`'s records under the same reference. False if it is unreadable there."""
        plain = source.try_get(reference)
        if plain is not None and source is not self:
            self.erase([reference])
            self._insert(reference, plain)
        return plain is not None

    def erase(self, references: Iterable[str]) -> None:
        self._delete([_row_id(reference) for reference in references])

    def get_samples(self, palm: Palm, model_id: str) -> list[Template]:
        return _templates(self.get(palm.reference), model_id)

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

    def copy_from(self, source: "Vault", index: Index) -> None:
        """Become `source` at `index`, fetching and authenticating only the records that are missing here."""
        wanted = {_row_id(reference): reference for reference in index.references()}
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
        self.write_head(index.head)

    def _insert(self, reference: str, plain: bytes) -> None:
        row = {"id": _row_id(reference), "sealed": self.key.seal(f"record {reference}", plain)}
        with self.database.explaining():
            self._connection.execute(_records.insert(), row)

    def _delete(self, row_ids: Collection[str]) -> None:
        with self.database.explaining():
            for ids in _batches(row_ids):
                self._connection.execute(_records.delete().where(_records.c.id.in_(ids)))


def read_samples(file: File, key: Key, palm: Palm, model_id: str) -> list[Template]:
    """`Vault.get_samples` for decisions. A record never changes, so it needs no transaction."""
    sealed = file.scalar(_SQLITE_SELECT_RECORD, _row_id(palm.reference))
    return _templates(_unseal(file, key, palm.reference, sealed), model_id)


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

"""Whole-gallery jobs: check, back up, move to a server, and forget."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ...engines.files import draft_of
from .edit import Edit
from .errors import DamagedError
from .gallery import Gallery
from .index import Index
from .storage.database import Database, File, open_database
from .storage.rollback import RollbackGuard
from .storage.store import RecordStore, open_store

log = logging.getLogger(__name__)


def check(gallery: Gallery) -> Index:
    """Authenticate every record, including those that a decision reads only when it needs them."""
    database = gallery.database
    if isinstance(database, File) and not database.is_sound():
        raise DamagedError(database.name, "SQLite's integrity check fails")
    with open_store(database, gallery.key) as store:
        index = gallery.read_checked(store)
        for snapshot in index.head.snapshots.values():
            for reference, _ in snapshot.files.values():
                store.get(reference)
        if names := sorted(p.name for p in index.people() if not all(map(store.try_get, p.references))):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            raise DamagedError(database.name, f"unreadable palms of {', '.join(map(repr, names[:5]))}{more}")
        if strays := store.stray_rows(index):
            raise DamagedError(database.name, f"rows that belong to nobody and are never used: {len(strays)}")
    return index


def backup(gallery: Gallery, path: Path) -> Index:
    """Write one consistent, verified moment of the gallery, under the same key, to a new SQLite file."""
    if path.exists():
        raise PalmEdgeError(f"{path} exists, and a backup overwrites nothing; choose a new file name")
    with draft_of(path) as draft, closing(File(draft)) as target:
        target.name = str(path)
        with open_store(gallery.database, gallery.key) as source:
            index = gallery.read_checked(source)
            _copy(source, index, target)
        with open_store(target, source.key, write=True) as store:
            _mark_as_backup(store, index)
    return index


def move(gallery: Gallery, address: str) -> Path:
    """Move a gallery file to a server. Returns the file's new name, under which it is a backup."""
    file = gallery.database
    with closing(open_database(address)) as server:
        if isinstance(server, File) or not isinstance(file, File):
            raise PalmEdgeError(
                "move takes a gallery file to postgresql://...; for a copy in a file, use `gallery backup`"
            )
        with open_store(file, gallery.key, write=True) as source:
            index = gallery.read_checked(source)
            if gallery.revoked_elsewhere(index).marks:  # Only this machine could go on enforcing them.
                raise PalmEdgeError(
                    f"{file.name} lacks removals or limits that were made in another copy of it; "
                    "move that copy, or first run `palm-edge gallery restore` on this one"
                )
            _copy(source, index, server)
            RollbackGuard(server).forget()
            # As a gallery, the file would go on admitting people who are later removed on the server.
            _mark_as_backup(source, index)
        try:
            while gallery.history.upload(server):
                pass
        except PalmEdgeError as error:
            log.warning("the gallery has moved, but not all of its audit log: %s", error)
    return file.path.rename(file.free_name("moved"))


def forget(location: str | Path | None) -> bool:
    """Let a new gallery take the place of one that is gone. False if this machine knew none there."""
    with closing(open_database(location)) as database:
        return RollbackGuard(database).forget()


def _copy(source: RecordStore, index: Index, target: Database) -> None:
    with open_store(target, source.key, write=True) as store:
        if not store.create_tables():
            raise PalmEdgeError(f"{target.name} already holds a gallery; use an empty database")
        store.copy_from(source, index)


def _mark_as_backup(store: RecordStore, index: Index) -> None:
    edit = Edit(store, index)
    edit.head = replace(edit.head, is_backup=True)
    edit.finish(index.head.revision)

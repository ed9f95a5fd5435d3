"""A person's record, and the key that it is kept under."""

import shutil
import subprocess
import sys

import pytest
from gallery_support import enrol, names, names_at, probe, records, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher


def test_a_rename_keeps_the_person_and_a_restore_does_not_undo_it(three, matcher, path, tmp_path):
    transfer.backup(three, tmp_path / "backup")
    person = three.person("simulated-1")
    assert three.rename("simulated-1", "Simulated-One") == person._replace(name="Simulated-One")
    assert len(restore(tmp_path / "backup", path).kept) == 3
    assert matcher.identify(probe(1)).name == three.audit_log()[0].name == "Simulated-One"
    assert not three.revocations().removed_under("simulated-1")
    three.remove(person.id)
    assert three.revocations().removed_under("simulated-1") == [person.id]


def test_a_palm_that_is_removed_stays_removed(three, matcher, path, tmp_path):
    three.add("simulated-1", samples(8), add_palm=True)
    transfer.backup(three, tmp_path / "backup")
    with three.edit() as edit:
        edit.remove_palm("simulated-1", edit.person("simulated-1").palm_records[1].id)
    for is_lost in (False, True):
        if is_lost:
            path.unlink()
        restore(tmp_path / "backup", path)
        assert [matcher.identify(probe(palm)).name for palm in (1, 8)] == ["simulated-1", None]
    assert len(transfer.check(three)) == 3


def test_removing_a_palm_never_revives_a_print_only_one(gallery):
    gallery.add("simulated-1", samples(1, veins=False))
    gallery.add("simulated-1", samples(2), add_palm=True)
    with pytest.raises(PalmEdgeError, match="remove those first"), gallery.edit() as edit:
        edit.remove_palm("simulated-1", edit.person("simulated-1").palm_records[1].id)


def test_a_card_and_a_reference_have_one_owner(three):
    three.set_details("simulated-1", card="0042", ref="e-7")
    for taken in ({"card": "42"}, {"ref": "E-7"}):
        with pytest.raises(PalmEdgeError, match="would have the same"):
            three.set_details("simulated-2", **taken)
    with three.edit() as edit:
        edit.set_details("simulated-2", card="0042")
        edit.set_details("simulated-1", card=None)
    assert [person.card for person in three.people()] == [None, "0042", None]


def test_someone_who_awaits_a_palm_takes_no_visitor_s(matcher, gallery):
    with gallery.edit() as edit:
        edit.set_details(edit.add_person("simulated-1").id, groups=["vault"])
    assert matcher.verify("simulated-1", probe(1)).reason == "unknown_palm"
    with pytest.raises(PalmEdgeError, match="--add-palm"):
        matcher.enroll("simulated-1", samples(2), ["visitors"])
    assert matcher.enroll("simulated-1", samples(1)).groups == ("vault",)


def rekey(gallery):
    with gallery.edit() as edit:
        edit.rekey()


def test_a_rekey_shuts_out_the_old_key_and_loses_nothing(three, recognizer, path, tmp_path):
    old_key, before = shutil.copy(three.key.path, tmp_path / "stolen.key"), records(path)
    three.set_groups("simulated-1", ["lab"])
    transfer.backup(three, tmp_path / "backup")
    three.set_groups("simulated-1", [])
    with Gallery(path) as door, Gallery(tmp_path / "other.db", create=True) as other:
        rekey(three)
        assert Matcher(recognizer, door).identify(probe(2)).name == "simulated-2"
        enrol(other, 9)
    content = path.read_bytes()
    assert not any(sealed[20:40] in content for sealed in before.values())
    with pytest.raises(PalmEdgeError, match="not the key"):
        Gallery(path, old_key)
    assert names_at(tmp_path / "other.db", old_key) == ["simulated-9"], "it keeps the key that its doors have"
    assert [entry.event for entry in three.audit_log()] == [*["enrol"] * 3, *["groups"] * 2, "rekey"]
    transfer.backup(three, tmp_path / "later")
    path.unlink()
    assert restore(tmp_path / "backup", path).restricted == ["simulated-1"]
    assert len(restore(tmp_path / "later", path).kept) == len(transfer.check(three)) == 3
    with pytest.raises(PalmEdgeError, match="not the key"):
        Gallery(path, old_key)


def test_a_gallery_carried_on_under_the_old_key_is_refused(three, path, tmp_path):
    old_key, copy = shutil.copy(three.key.path, tmp_path / "old.key"), shutil.copy(path, tmp_path / "copy")
    rekey(three)
    with Gallery(copy, old_key) as carried_on:
        enrol(carried_on, 9)
    shutil.copy(copy, path)
    with pytest.raises(PalmEdgeError, match="older state"):
        Gallery(path)


KILLED_REKEY = """
import os, sys
from palm_edge.runtime.gallery import Gallery
with Gallery(sys.argv[1]) as gallery, gallery.edit() as edit:
    edit.rekey()
    edit.finish()
    os._exit(9)
"""


def test_a_rekey_that_is_killed_can_be_repeated(three, path):
    assert subprocess.run([sys.executable, "-c", KILLED_REKEY, path]).returncode == 9
    with Gallery(path) as gallery:
        enrol(gallery, 4)
        assert len(transfer.check(gallery)) == 4
        rekey(gallery)
    assert len(names(three)) == len(transfer.check(three)) == 4

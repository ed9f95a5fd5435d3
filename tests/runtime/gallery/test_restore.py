import shutil
import subprocess
import sys

import pytest
from gallery_support import enrol, names, names_at, probe, put_record, records, sample_rows, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, edit, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher


@pytest.fixture
def backup(three, tmp_path):
    transfer.backup(three, tmp_path / "backup")
    return tmp_path / "backup"


def test_later_changes_hold(three, backup, path, matcher):
    three.remove("simulated-2")
    three.set_groups("simulated-3", ["lab"])
    enrol(three, 4)
    put_record(path, sample_rows(path)[0], b"rot")
    report = restore(backup, path)
    assert (report.restored, report.left_out, report.is_up_to_date) == (
        ["simulated-1"],
        ["simulated-2"],
        True,
    )
    found = [matcher.identify(probe(palm)).name for palm in (1, 2, 3, 4)]
    assert found == ["simulated-1", None, "simulated-3", "simulated-4"]
    assert three.people()[1].groups == ("lab",)


def test_removals_outlive_the_gallery_s_file(three, backup, path):
    three.remove("simulated-2")
    path.unlink()
    report = restore(backup, path)
    assert report.left_out == ["simulated-2"] and not report.is_up_to_date
    assert names_at(path) == ["simulated-1", "simulated-3"]


def test_removals_outlive_a_new_gallery_in_the_lost_one_s_place(three, backup, path):
    three.remove("simulated-2")
    path.unlink()
    transfer.forget(path)
    with Gallery(path, create=True) as fresh:
        enrol(fresh, 4)
    report = restore(backup, path)
    assert report.left_out == ["simulated-2"] and not report.is_up_to_date
    assert names_at(path) == ["simulated-1", "simulated-3", "simulated-4"]


def test_a_removal_covers_the_same_name_under_an_earlier_id(three, backup, path):
    path.unlink()
    transfer.forget(path)
    with Gallery(path, create=True) as fresh:
        enrol(fresh, 2)
        fresh.remove("simulated-2")
    assert restore(backup, path).left_out == ["simulated-2"]
    assert names_at(path) == ["simulated-1", "simulated-3"]


def test_someone_enrolled_again_before_the_backup_is_restored(three, path, tmp_path):
    three.remove("simulated-2")
    enrol(three, 2)
    transfer.backup(three, tmp_path / "backup")
    path.unlink()
    assert "simulated-2" in restore(tmp_path / "backup", path).restored


def test_a_new_machine_cannot_know_who_was_removed(backup, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "new-machine"))
    with pytest.raises(PalmEdgeError, match="--include-removed"):
        restore(backup, tmp_path / "new.db")
    assert not (tmp_path / "new.db").exists()
    assert restore(backup, tmp_path / "new.db", include_removed=True).removals_known_until is None
    assert len(names_at(tmp_path / "new.db")) == 3


def test_someone_removed_returns_only_on_request(three, backup, path, matcher):
    three.remove("simulated-2")
    assert restore(backup, path, include_removed=True).brought_back == ["simulated-2"]
    assert matcher.identify(probe(2)).name == "simulated-2"
    assert len(restore(backup, path).kept) == 3
    three.remove("simulated-2")
    assert restore(backup, path).left_out == ["simulated-2"]


def test_a_reused_name_does_not_revive_its_old_palm(three, backup, path, matcher):
    three.remove("simulated-2")
    three.add("simulated-2", samples(8))
    restore(backup, path)
    assert [matcher.identify(probe(palm)).name for palm in (2, 8)] == [None, "simulated-2"]


def test_a_removal_covers_palms_that_only_a_backup_holds(three, backup, path, tmp_path):
    three.add("simulated-2", samples(8), add_palm=True)
    transfer.backup(three, tmp_path / "later")
    path.unlink()
    restore(backup, path)
    three.remove("simulated-2")
    assert restore(tmp_path / "later", path).left_out == ["simulated-2"]


def test_palms_lost_everywhere_are_reported(three, backup, path):
    enrol(three, 4)
    put_record(path, sample_rows(path)[3], b"rot")
    assert restore(backup, path).lost == ["simulated-4"]


def test_a_damaged_file_is_kept(backup, path):
    path.write_bytes(b"garbage" * 1000)
    assert restore(backup, path).damaged_file.read_bytes() == b"garbage" * 1000


def test_a_bad_backup_changes_nothing(three, backup, path, tmp_path):
    before = path.read_bytes()
    with Gallery(tmp_path / "foreign", tmp_path / "foreign.key", create=True):
        pass
    with Gallery(tmp_path / "other-model", create=True) as other:
        other.add("simulated-9", samples(9, model="other"))
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:9000])
    problems = {
        "cut": "damaged",
        "absent": "no backup",
        "foreign": "not the key",
        "other-model": "another model",
    }
    for name, message in problems.items():
        with pytest.raises(PalmEdgeError, match=message):
            restore(tmp_path / name, path, include_removed=True)
    with pytest.raises(PalmEdgeError, match="not the key"):
        restore(tmp_path / "foreign", path, tmp_path / "foreign.key", include_removed=True)
    assert path.read_bytes() == before


def test_a_backup_overwrites_nothing_and_copies_no_damage(three, path, tmp_path):
    with pytest.raises(PalmEdgeError, match="overwrites nothing"):
        transfer.backup(three, path)
    put_record(path, sample_rows(path)[0], b"rot")
    with pytest.raises(PalmEdgeError, match="damaged"):
        transfer.backup(three, tmp_path / "backups" / "one")
    assert list((tmp_path / "backups").iterdir()) == []
    assert len(names(three)) == 3


def test_a_backup_is_no_gallery_until_it_is_restored(three, backup, recognizer, tmp_path):
    with pytest.raises(PalmEdgeError, match="is a backup"):
        Gallery(backup, create=True)
    with Gallery(backup, allow_backup=True) as opened:
        assert len(transfer.check(opened)) == 3
        for use in (lambda: Matcher(recognizer, opened).identify(probe(1)), lambda: enrol(opened, 4)):
            with pytest.raises(PalmEdgeError, match="is a backup"):
                use()
    restore(backup, tmp_path / "new.db")
    assert len(names_at(tmp_path / "new.db")) == 3


def test_a_copy_admits_nobody_whom_this_machine_saw_removed(three, path, recognizer, tmp_path):
    three.set_groups("simulated-1", ["lab"])
    with Gallery(shutil.copy(path, tmp_path / "copy.db")) as copy:
        door, lab = Matcher(recognizer, copy), Matcher(recognizer, copy, groups=["lab"])
        assert door.identify(probe(2)) and lab.identify(probe(1)) and not copy.warnings()
        three.remove("simulated-2")
        three.set_groups("simulated-1", [])
        assert door.identify(probe(2)).reason == door.verify("simulated-2", probe(2)).reason == "removed"
        assert lab.identify(probe(1)).reason == "not_in_group" and door.identify(probe(3))
        assert "simulated-1, simulated-2 were removed or lost rights" in copy.warnings()[0]
        copy.set_groups("simulated-1", ["lab"])
        assert lab.identify(probe(1))


@pytest.mark.parametrize("fate", ["intact", "deleted", "garbled", "replaced by the copy"])
def test_a_restore_never_gives_back_a_revoked_right(three, path, tmp_path, fate):
    three.set_groups("simulated-1", ["lab", "staff"])
    copy = shutil.copy(path, tmp_path / "copy.db")
    three.set_groups("simulated-1", ["staff"])
    with Gallery(copy) as later:
        enrol(later, 4)
    if fate == "deleted":
        path.unlink()
    elif fate != "intact":
        path.write_bytes(b"garbage" * 1000 if fate == "garbled" else copy.read_bytes())
    report = restore(copy, path)
    assert three.person("simulated-1").groups == ("staff",) and len(names(three)) == 4
    assert report.restricted == ["simulated-1"] * (fate != "intact")


def test_a_right_that_was_given_back_stays(three, path, tmp_path):
    for groups in (["lab"], [], ["lab"]):
        three.set_groups("simulated-1", groups)
    transfer.backup(three, tmp_path / "backup")
    path.unlink()
    restore(tmp_path / "backup", path)
    assert three.person("simulated-1").groups == ("lab",)


def test_a_namesake_in_the_backup_is_named_and_kept_out(three, backup, path, matcher):
    path.unlink()
    transfer.forget(path)
    with Gallery(path, create=True) as fresh:
        fresh.add("SIMULATED-2", samples(8))
        assert restore(backup, path).namesakes == ["simulated-2"]
        assert names(fresh) == ["SIMULATED-2", "simulated-1", "simulated-3"]
        fresh.remove("simulated-2")
        assert restore(backup, path).left_out == ["simulated-2"]


FAILING_RESTORE = """
import os, resource, sys
from pathlib import Path
from palm_edge.runtime.gallery import edit
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher
if sys.argv[3] == "killed":
    edit.Edit.finish = lambda *_: os._exit(9)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
restore(Path(sys.argv[1]), sys.argv[2])
"""


@pytest.mark.parametrize("failure", ["killed", "disk full"])
def test_a_failed_restore_leaves_the_old_file_in_place(gallery, path, tmp_path, monkeypatch, failure):
    monkeypatch.setattr(edit, "PEOPLE_PER_PAGE", 1)
    enrol(gallery, 1, 2, 3)
    transfer.backup(gallery, tmp_path / "backup")
    enrol(gallery, 4, 5)
    (first_page, *_) = (row_id for row_id in records(path) if row_id not in sample_rows(path))
    put_record(path, first_page, b"rot")
    damaged = path.read_bytes()
    command = [sys.executable, "-c", FAILING_RESTORE, tmp_path / "backup", path, failure]
    assert subprocess.run(command, capture_output=True).returncode == (9 if failure == "killed" else 1)
    assert path.read_bytes() == damaged
    assert restore(tmp_path / "backup", path).damaged_file.read_bytes() == damaged
    assert len(names_at(path)) == 5


def test_a_copy_that_lacks_a_removal_is_not_moved_to_a_server(three, path, tmp_path):
    pytest.importorskip("psycopg")
    with Gallery(shutil.copy(path, tmp_path / "copy.db")) as copy:
        three.remove("simulated-2")
        with pytest.raises(PalmEdgeError, match="lacks removals"):
            transfer.move(copy, f"postgresql:///palms?host={tmp_path}")
        assert restore(tmp_path / "copy.db", tmp_path / "copy.db").left_out == ["simulated-2"]
        assert not copy.revoked_elsewhere(copy.index()).marks

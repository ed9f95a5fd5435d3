"""Galleries, backups and audit logs that the code of 0.1.0 writes, here and now."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from gallery_support import execute, names, names_at, probe
from terminal_stand_ins import Collector, door_pipeline, film

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Recognizer
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.models import left_to_move
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.model.files import ModelFiles
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig(640, 480)
SITE = """
import palm_edge.runtime.gallery.edit
palm_edge.runtime.gallery.edit.PALMS_PER_PAGE = 2  # So that one person's palms lie on two pages.
with Gallery(sys.argv[1], create=True) as gallery:
    for palm, name in enumerate(["Ann Lee", "ann lee", "ann lee", "Ann\\u200b Lee", "simulated-4"]):
        gallery.add(name, samples(palm), ["lab"] * (palm == 0))
    transfer.backup(gallery, Path(sys.argv[2]))
    gallery.remove("simulated-4")
    gallery.audit("match", "ann lee")
"""
LOOK_ALIKES = ["Ann Lee", "Ann\u200b Lee", "ann lee"]
KILLED_MIGRATION = """
import itertools, os, sys
import sqlalchemy
from palm_edge.runtime.gallery import Gallery
for limit in itertools.count():
    if not (child := os.fork()):
        with Gallery(sys.argv[1]) as gallery:
            assert gallery.head().format == 1 and len(gallery.index()) == 4
            left = iter(range(limit, -1, -1))
            die = lambda *_: next(left) or os._exit(9)
            sqlalchemy.event.listen(gallery.database._engine, "after_cursor_execute", die)
            gallery.set_outage_hours(1)
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != 9:
        sys.exit(code or limit < 6)
"""


@pytest.fixture
def backup(first_release, path, tmp_path):
    first_release(SITE, path, tmp_path / "backup")
    return tmp_path / "backup"


def test_look_alikes_are_kept_and_reported(backup, path, recognizer, caplog):
    with Gallery(path) as gallery:
        matcher = Matcher(recognizer, gallery)
        assert [matcher.identify(probe(palm)).name for palm in range(5)] == [
            *("Ann Lee", "ann lee", "ann lee", "Ann\u200b Lee", None)
        ]
        assert gallery.audit_log(1)[0][1:5] == ("match", gallery.person("ann lee").id, None, "ann lee")
        assert [entry.event for entry in gallery.audit_log()] == [*["enrol"] * 5, "remove", "match"]
        (warning,) = gallery.warnings()
        assert all(person.id in warning for person in gallery.people())
        with pytest.raises(PalmEdgeError, match="give the id"):
            gallery.remove("ANN LEE")
        gallery.remove("Ann Lee")
        assert "'ann lee'" in caplog.text and "is still enrolled" in caplog.text
        path.unlink()
        assert restore(backup, path).left_out == ["simulated-4"]
        assert names(gallery) == LOOK_ALIKES[1:] and len(transfer.check(gallery)) == 3


def test_an_old_backup_admits_nobody_removed_and_gives_back_no_right(backup, path, recognizer):
    with Gallery(path) as gallery:
        gallery.set_groups("Ann Lee", [])
        with Gallery(backup) as copy:
            assert Matcher(recognizer, copy).identify(probe(4)).reason == "removed"
            copy.set_outage_hours(2)
        restore(backup, path)
        assert names(gallery) == LOOK_ALIKES and gallery.person("Ann Lee").groups == ()


def test_a_migration_killed_after_any_statement_loses_nothing(backup, path):
    with Gallery(path) as gallery:
        before = gallery.people()
    subprocess.run([sys.executable, "-c", KILLED_MIGRATION, path], check=True)
    assert execute(path, "SELECT format FROM palm_edge_head") == [(2,)]
    with Gallery(path) as gallery:
        assert gallery.people() == before and len(transfer.check(gallery)) == 4
        transfer.backup(gallery, backup.with_name("new"))
    path.unlink()
    restore(backup.with_name("new"), path)
    assert names_at(path) == LOOK_ALIKES


ENROLMENT = """
import json, shutil
rig, rng = SimulatedRig(640, 480), np.random.default_rng(0)
folder = Path(shutil.copytree("palm_edge/runtime/bundled/bpfnet", Path(sys.argv[1], "model")))
with Recognizer() as recognizer:
    shots = [rig.shoot(SimulatedHand(1), rig.pose(rng), seed) for seed in range(3)]
    palm = [recognizer.embed(shot.rgb, shot.ir) for shot in shots]
    for kind in ("bundled", "copied", "refitted"):
        with Gallery(Path(sys.argv[1], kind), create=True) as gallery:
            Matcher(recognizer, gallery).enroll("simulated-1", palm)
            if kind == "refitted":
                facts = json.loads((folder / "model.json").read_text())
                facts["thresholds"]["print"]["mean"] = 0.25
                (folder / "model.json").write_text(json.dumps(facts))
            if kind != "bundled":
                gallery.replace_model(folder)
"""


def test_people_enrolled_by_the_first_release_get_in_and_move_to_today_s_model(first_release, tmp_path):
    first_release(ENROLMENT, tmp_path)
    shutil.rmtree(tmp_path / "model")
    with Gallery(tmp_path / "copied") as copied, Gallery(tmp_path / "refitted") as refitted:
        assert copied.model() == "bpfnet"
        assert ModelFiles.find(refitted.model()).thresholds["print"].mean == 0.25
    rng, seen = np.random.default_rng(1), Collector()
    frames = []
    for seed, hand in enumerate((1, 2, 1, 1, 1)):
        shot, empty = RIG.shoot(SimulatedHand(hand), RIG.pose(rng), seed), RIG.shoot(None, None)
        frames += [(shot.rgb, shot.ir)] * 4 + [(empty.rgb, empty.ir)] * 11
    with Gallery(tmp_path / "bundled") as gallery, Recognizer(gallery.model()) as recognizer:
        with film(frames) as source:
            door_pipeline(source, Matcher(recognizer, gallery), [seen]).run()
        assert [event.name for event in seen.events] == ["simulated-1", None, *["simulated-1"] * 3]
        gallery.background.flush()
        assert not left_to_move(transfer.check(gallery))
        assert list(gallery.models_in_use()) == [ModelFiles.find("bpfnet").model_id]

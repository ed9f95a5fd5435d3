"""A gallery that moves from one model to another: first with mock models, then with the bundled two."""

import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from gallery_support import MODEL, CodeRecognizer, exported, names, put_record, records, sample, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Box, Reading, Recognizer, Template
from palm_edge.runtime.door import Door
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.models import left_to_move
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.model.files import ModelFiles
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig
from palm_edge.runtime.sources import Pair

NEW = "newer"


def open_mock(folder):
    return CodeRecognizer(folder, ModelFiles.find(folder).model_id, open_mock)


def hand(palm, shot=99, *, to_new=None, **options):
    """One presentation as both models read it. `to_new` is the palm that the new model takes it for."""
    new = sample(to_new or palm, shot, model=NEW, **options)
    return replace(new, companions=(sample(palm, shot, **options),))


def present(matcher, *templates):
    verdicts = []
    for template in templates:
        verdicts.append(matcher.identify(template))
        matcher.update_templates(verdicts[-1])
        matcher.gallery.background.flush()
    return [verdict.name or verdict.reason for verdict in verdicts]


def left(gallery):
    return {person.name: palm.pending_samples for person, palm in left_to_move(transfer.check(gallery))}


@pytest.fixture
def old(gallery, tmp_path):
    """A terminal that was started before the move: simulated-1 has veins, and simulated-2 has none."""
    matcher = Matcher(open_mock(exported(tmp_path / "old", MODEL)), gallery)
    matcher.enroll("simulated-1", samples(1), ["lab"])
    matcher.enroll("simulated-2", samples(2, veins=False))
    return matcher


@pytest.fixture
def moving(old, gallery, tmp_path):
    gallery.set_model(exported(tmp_path / "new", NEW))
    return Matcher(open_mock(tmp_path / "new"), gallery)


UNMOVED = {"simulated-1": 0, "simulated-2": 0}


def test_a_palm_moves_after_three_presentations_and_the_old_model_goes_with_the_last(moving, gallery, path):
    before, rows = gallery.person("simulated-1"), records(path)
    assert present(moving, hand(1, 10), hand(1, 11), hand(7)) == [*["simulated-1"] * 2, "unknown_palm"]
    assert left(gallery) == {"simulated-1": 2, "simulated-2": 0}
    assert not moving.identify(sample(1, model=NEW)), "samples that are still being gathered decide nothing"
    present(moving, hand(1, 12), *(hand(2, shot, veins=False) for shot in range(3)))
    after = gallery.person("simulated-1")
    assert (after[:4], after.palm_records[0].id) == (before[:4], before.palm_records[0].id)
    assert moving.identify(sample(1, model=NEW)).name == moving.verify(after.name, hand(1)).name == after.name
    assert not left(gallery) and gallery.models_in_use() == {NEW: True}
    assert len(rows.keys() & records(path).keys()) == 2, "only the new model's two files are left"
    assert [entry.event for entry in gallery.audit_log(2)] == ["update"] * 2


def test_the_same_picture_counts_once(moving, gallery):
    present(moving, *[hand(1)] * 4)
    assert left(gallery)["simulated-1"] == 1


def test_a_match_that_is_not_strong_admits_and_stores_nothing(moving, gallery):
    old_model = moving.recognizer.companions.get(gallery, MODEL)
    old_model.threshold = lambda a, b, rate: 0.5 if rate > 1e-7 else 2
    assert present(moving, hand(1)) == ["simulated-1"] and left(gallery) == UNMOVED


def test_a_stranger_whom_the_old_model_once_mistakes_never_gets_into_the_record(moving, gallery):
    present(moving, hand(1, 10), hand(1, 11, to_new=7))
    assert present(moving, hand(7, 12), hand(7, 13)) == ["unknown_palm"] * 2
    present(moving, hand(1, 14), hand(1, 15))
    assert left(gallery)["simulated-1"] == 2
    present(moving, hand(1, 16))
    assert present(moving, hand(1), hand(7)) == ["simulated-1", "unknown_palm"]
    assert "simulated-1" not in left(gallery)


def test_veins_are_stored_only_if_checked_and_never_dropped(moving, gallery):
    lenient = Matcher(moving.recognizer, gallery, allow_print_only=True)
    assert present(lenient, hand(1, veins=False), hand(2, veins=7)) == ["simulated-1", "simulated-2"]
    assert present(lenient, replace(hand(1), vein_code=b"")) == ["simulated-1"]
    assert left(gallery) == UNMOVED


def test_small_palms_and_refusals_store_nothing(moving, gallery, caplog):
    small_to_old = replace(hand(1), companions=(replace(sample(1), is_small=True),))
    assert present(moving, replace(hand(1), is_small=True), small_to_old) == ["simulated-1"] * 2
    assert present(Matcher(moving.recognizer, gallery, groups=["vault"]), hand(1)) == ["not_in_group"]
    assert left(gallery) == UNMOVED and not caplog.text


def test_two_models_that_name_two_people_admit_nobody(moving, gallery):
    moving.enroll("simulated-3", [hand(3, shot) for shot in range(3)])
    assert present(moving, hand(1, to_new=3)) == ["ambiguous"] and left(gallery) == UNMOVED


def test_the_odds_count_both_models_samples(moving, gallery):
    with gallery.edit() as edit:
        for palm in range(10, 110):
            edit.add(str(palm), samples(palm, model=(MODEL, NEW)[palm % 2]))
    moving.identify(hand(7), attempts=3)
    rates = moving.recognizer.rates + moving.recognizer.companions.get(gallery, MODEL).rates
    assert rates == pytest.approx([1e-3 / (306 * 3)] * len(rates)) and len(rates) > 2


def test_new_enrolments_use_the_new_model_and_the_duplicate_check_covers_both(old, moving):
    assert moving.enroll("simulated-3", [hand(3)]).palm_records[0].model_id == NEW
    from_old = [replace(sample(palm), companions=(sample(palm, model=NEW),)) for palm in (3, 4)]
    assert old.enroll("simulated-4", from_old[1:]).palm_records[0].model_id == NEW
    for matcher, template, words in (
        (moving, hand(1), "already enrolled as 'simulated-1'"),
        (old, from_old[0], "already enrolled as 'simulated-3'"),
        (moving, sample(1, model=NEW), "cannot be checked"),
    ):
        with pytest.raises(PalmEdgeError, match=words):
            matcher.enroll("simulated-5", [template])


def test_no_decision_waits_for_the_write_and_a_removal_meanwhile_holds(moving, gallery, path):
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        for shot in range(3):
            moving.update_templates(verdict := moving.identify(hand(1, shot)))
            assert verdict
    gallery.remove("simulated-1")
    moving.update_templates(verdict)
    gallery.background.flush()
    assert left(gallery) == {"simulated-2": 0} and names(gallery) == ["simulated-2"]


def test_a_change_of_plan_drops_what_was_gathered(moving, gallery, tmp_path):
    present(moving, hand(1))
    gallery.set_model(exported(tmp_path / "third", "third"))
    assert left(gallery) == UNMOVED and gallery.models_in_use() == {"third": False, MODEL: True}
    gallery.set_model(tmp_path / "old")
    assert not left(gallery) and gallery.head().snapshots.keys() == {MODEL}


def test_no_move_starts_from_a_model_that_could_not_be_loaded_again(three, tmp_path):
    with pytest.raises(PalmEdgeError, match="has no copy"):
        three.set_model(exported(tmp_path / "new", NEW))
    three.set_model(exported(tmp_path / "old", MODEL))
    three.set_model(tmp_path / "new")
    assert len(left(three)) == 3


def test_a_backup_from_before_the_move_repairs_a_gallery_after_it(old, gallery, path, tmp_path):
    transfer.backup(gallery, tmp_path / "backup")
    gallery.set_model(exported(tmp_path / "new", NEW))
    moving = Matcher(open_mock(tmp_path / "new"), gallery)
    present(moving, *(hand(palm, shot, veins=palm == 1) for palm in (1, 2) for shot in range(3)))
    put_record(path, max(records(path).items(), key=lambda row: len(row[1]))[0], b"rot")
    assert restore(tmp_path / "backup", path).restored == ["simulated-1"]
    assert left(gallery) == {"simulated-1": 0}
    assert present(moving, hand(1), hand(2, veins=False)) == ["simulated-1", "simulated-2"]


BOX = Box(100, 100, 60, 0)


@pytest.mark.parametrize(
    ("box", "ir_box", "is_same"),
    [
        (BOX.moved(0.05, 0, 0.05, 5), BOX, True),
        (BOX.moved(0.5, 0), BOX, False),
        (BOX.moved(0, 0, 0, 180), BOX, False),
        (BOX, BOX.moved(0.5, 0), False),
        (BOX, None, False),
    ],
)
def test_models_that_choose_different_hands_are_not_joined(moving, box, ir_box, is_same):
    own = Reading(sample(7, model=NEW), box=BOX, ir_box=BOX)
    both = moving.recognizer.companions.extend(own, lambda _: Reading(sample(1), box=box, ir_box=ir_box))
    assert bool(moving.identify(both.template)) == is_same


@pytest.mark.parametrize("fails", [True, False])
def test_a_model_that_is_still_loading_or_broken_stops_nobody(old, gallery, tmp_path, fails):
    loaded = threading.Event()

    def open_slowly(_):
        assert fails or loaded.wait(60)
        raise PalmEdgeError("no engine")

    recognizer = CodeRecognizer(tmp_path / "old", MODEL, open_slowly)
    matcher = Matcher(recognizer, gallery)
    gallery.set_model(exported(tmp_path / "new", NEW))
    readings = (recognizer.companions.extend(Reading(sample(1)), pytest.fail) for _ in range(2))
    assert present(matcher, *(reading.template for reading in readings)) == ["simulated-1"] * 2
    loaded.set()


def test_the_documented_program_recognises_everyone_at_every_stage(path, tmp_path):
    rig, rng = SimulatedRig(640, 480), np.random.default_rng(0)
    shots = {n: [rig.shoot(SimulatedHand(n), rig.pose(rng), seed) for seed in range(6)] for n in (1, 2, 3)}
    everyone = ["simulated-1", "simulated-2", None]

    def embed(recognizer, number, start, stop):
        return [recognizer.embed(shot.rgb, shot.ir) for shot in shots[number][start:stop]]

    def named_by(matcher):
        return [matcher.identify(*embed(matcher.recognizer, number, 5, 6)).name for number in shots]

    def named_afresh():
        with Gallery(path) as gallery, Recognizer(gallery.model()) as recognizer:
            probes = [embed(recognizer, number, 5, 6)[0] for number in shots]
            return [Matcher(recognizer, gallery).identify(probe).name for probe in probes]

    with Gallery(path, create=True) as gallery, Recognizer("bpfnet") as first:
        running = Matcher(first, gallery)
        for number in (1, 2):
            running.enroll(f"simulated-{number}", embed(first, number, 0, 2))
        kept = Template.from_bytes(first.model_id, embed(first, 2, 5, 6)[0].to_bytes())
        gallery.set_model("lpcanet")
        assert named_by(running) == named_afresh() == everyone
        with Recognizer(gallery.model()) as second:
            door = Door(second, matcher := Matcher(second, gallery))
            assert matcher.identify(kept).name == "simulated-2"
            for number, still_left in ((3, 2), (1, 1), (2, 0)):
                for shot in shots[number][2:5]:
                    list(door.see(Pair(shot.rgb, shot.ir, 0, tmp_path), second.read(shot.rgb, shot.ir)))
                gallery.background.flush()
                assert len(left(gallery)) == still_left
                assert named_by(running) == named_afresh() == everyone
        assert gallery.model() == "lpcanet"

"""Whatever is done to the file, nobody new gets in, and a restore repairs it."""

import shutil

import numpy as np
import pytest
from gallery_support import enrol, execute, names, names_at, probe, put_record, records, sample_rows

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher

EVERYONE = ["simulated-1", "simulated-2", "simulated-3"]


def test_swapped_rows_do_not_swap_people(three, matcher, path):
    rows, (first, second, _) = records(path), sample_rows(path)
    put_record(path, first, rows[second])
    put_record(path, second, rows[first])
    with pytest.raises(PalmEdgeError, match="damaged or was altered"):
        matcher.verify("simulated-1", probe(2))
    with pytest.raises(PalmEdgeError, match="damaged or was altered"):
        matcher.identify(probe(2))
    with pytest.raises(PalmEdgeError, match="'simulated-1', 'simulated-2'"):
        transfer.check(three)
    assert matcher.identify(probe(3)).name == "simulated-3"
    three.remove("simulated-1")


def test_removed_rows_put_back_let_nobody_in(three, recognizer, path):
    before = records(path)
    three.remove("simulated-2")
    for row_id, sealed in before.items():
        put_record(path, row_id, sealed)
    with Gallery(path) as reopened:
        assert Matcher(recognizer, reopened).identify(probe(2)).name is None
        with pytest.raises(PalmEdgeError, match="belong to nobody"):
            transfer.check(reopened)
    restore(path, path)
    transfer.check(three)


def test_an_old_page_in_the_new_one_s_place_is_refused(three, path):
    def page():
        (row_id,) = records(path).keys() - sample_rows(path)
        return row_id

    old = records(path)[page()]
    three.remove("simulated-2")
    put_record(path, page(), old)
    with pytest.raises(PalmEdgeError, match="damaged or was altered"):
        Gallery(path)


@pytest.mark.parametrize("put_back", [shutil.copy, shutil.move])
def test_an_older_file_put_back_is_refused(three, matcher, path, tmp_path, put_back):
    shutil.copy(path, tmp_path / "old")
    with Gallery(path) as other:
        other.remove("simulated-2")
    put_back(tmp_path / "old", path)
    for attempt in (lambda: matcher.identify(probe(2)), lambda: Gallery(path), lambda: enrol(three, 4)):
        with pytest.raises(PalmEdgeError, match="older state"):
            attempt()
    assert restore(path, path).left_out == ["simulated-2"]
    assert names(three) == ["simulated-1", "simulated-3"]


def test_an_older_file_is_refused_even_after_a_newer_change_elsewhere(three, path, tmp_path):
    shutil.copy(path, tmp_path / "fork")
    three.remove("simulated-2")
    with Gallery(tmp_path / "fork") as fork:
        enrol(fork, 4)
    shutil.copy(tmp_path / "fork", path)
    with pytest.raises(PalmEdgeError, match="older state"):
        Gallery(path)


def test_another_gallery_under_the_same_key_cannot_stand_in(three, path, tmp_path):
    with Gallery(tmp_path / "lobby.db", create=True) as lobby:
        enrol(lobby, 9)
    shutil.copy(tmp_path / "lobby.db", path)
    with pytest.raises(PalmEdgeError, match="another gallery"):
        Gallery(path)
    transfer.forget(path)
    assert names_at(path) == ["simulated-9"]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM palm_edge_head",
        "INSERT INTO palm_edge_head SELECT * FROM palm_edge_head",
        "UPDATE palm_edge_head SET sealed = 'text'",
        "UPDATE palm_edge_head SET format = 'one'",
        "UPDATE palm_edge_records SET sealed = 7",
        "DELETE FROM palm_edge_records WHERE length(sealed) < 9000",
        "ALTER TABLE palm_edge_records RENAME sealed TO other",
        "DROP TABLE palm_edge_records",
        "DROP TABLE palm_edge_head",
        0,
        100,
        20_000,
    ],
)
def test_damage_is_named_and_a_restore_repairs_it(three, path, tmp_path, damage):
    transfer.backup(three, tmp_path / "backup")
    three.remove("simulated-2")
    if isinstance(damage, str):
        execute(path, damage)
    else:
        path.write_bytes(path.read_bytes()[:damage])
    with pytest.raises(PalmEdgeError, match=r"damaged or was altered.*restore"):
        Gallery(path, create=True)
    assert restore(tmp_path / "backup", path).left_out == ["simulated-2"]
    assert names_at(path) == names(three) == ["simulated-1", "simulated-3"]
    transfer.check(three)


def test_a_flipped_byte_gives_the_right_name_or_a_clear_error(three, recognizer, path):
    three.close()
    intact, rng, refusals = path.read_bytes(), np.random.default_rng(0), 0
    structure = np.flatnonzero(np.frombuffer(intact[:16384], np.uint8))
    for position in [*rng.choice(structure, 100), *rng.integers(len(intact), size=30)]:
        damaged = bytearray(intact)
        damaged[position] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged)
        try:
            with Gallery(path) as gallery:
                matcher = Matcher(recognizer, gallery)
                assert [matcher.identify(probe(palm)).name for palm in (1, 2, 3, 4)] == [*EVERYONE, None]
        except PalmEdgeError as error:
            assert "\n" not in str(error)
            refusals += 1
    assert refusals > 30

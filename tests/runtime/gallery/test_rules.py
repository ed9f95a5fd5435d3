import shutil
import time
from datetime import datetime, timedelta

import pytest
from gallery_support import probe
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.gallery.rules import clock
from palm_edge.runtime.gallery.rules.schedule import DAYS, Schedule, parse_hours
from palm_edge.runtime.matcher import Matcher

MONDAY = datetime(2090, 1, 2)
QUICK = settings(max_examples=60, derandomize=True, deadline=None)
quarters = st.integers(0, 95)
shifts = st.lists(st.tuples(st.integers(0, 6), quarters, quarters).filter(lambda s: s[1] != s[2]), max_size=4)
days_off = st.sets(st.integers(-1, 7), max_size=2)


def schedule_of(shifts, days_off):
    texts = [f"{DAYS[day]} {a // 4}:{a % 4 * 15:02}-{b // 4}:{b % 4 * 15:02}" for day, a, b in shifts]
    return Schedule(
        parse_hours(texts), tuple((MONDAY + timedelta(day)).date().isoformat() for day in days_off)
    )


def open_quarters(schedule):
    return {n for n in range(7 * 96) if schedule.is_open(MONDAY + timedelta(minutes=15 * n))}


@QUICK
@given(shifts, days_off)
def test_a_schedule_agrees_with_walking_through_each_shift(shifts, days_off):
    expected = set()
    for day, start, end in shifts:
        for first_day in {day, day - 7} - days_off:
            walk = range(first_day * 96 + start, first_day * 96 + start + (end - start) % 96)
            expected |= {n for n in walk if 0 <= n < 7 * 96 and n // 96 not in days_off}
    schedule = schedule_of(shifts, days_off)
    assert open_quarters(schedule) == expected
    assert parse_hours(map(str, schedule.spans)) == schedule.spans


@QUICK
@given(shifts, shifts, days_off, days_off)
def test_no_cut_in_hours_goes_unnoticed(first, more, days_off, other_days_off):
    before, after = schedule_of(first, days_off), schedule_of(first[1:] + more, other_days_off)
    assert not after.includes(before) or open_quarters(after) >= open_quarters(before)
    assert schedule_of(first + more, set()).includes(before)


@pytest.mark.parametrize(
    "text", ["", "mon", "mon 9-17", "mo 09:00-10:00", "mon 09:00-09:00", "mon 08:00-24:01"]
)
def test_unclear_hours_are_refused(text):
    with pytest.raises(PalmEdgeError):
        parse_hours([text])


@pytest.fixture
def at(three, recognizer, monkeypatch, tmp_path):
    """What simulated-1 is told at a time in UTC, at a site in Berlin."""
    three.set_clock("Europe/Berlin")
    monkeypatch.setattr(clock, "HARDWARE_CLOCKS", tmp_path / "rtc")

    def outcome(moment, groups=(), gallery=three):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: datetime.fromisoformat(f"{moment}+00:00").timestamp())
            verdict = Matcher(recognizer, gallery, groups=groups).identify(probe(1))
        assert verdict.person.name == "simulated-1" and bool(verdict) == (verdict.reason is None)
        return verdict.reason

    return outcome


def set_hours(gallery, group, *hours, holidays=()):
    with gallery.edit() as edit:
        edit.set_schedule(group, Schedule(parse_hours(hours), holidays))


def test_dates_count_whole_days_across_a_clock_change(three, at):
    three.set_details("simulated-1", valid_from="2037-03-29", valid_until="2037-03-29")
    moments = "2037-03-28T22:59", "2037-03-28T23:00", "2037-03-29T21:59", "2037-03-29T22:00"
    assert list(map(at, moments)) == ["not_yet_valid", None, None, "expired"]


def test_an_hour_that_comes_twice_does_not_revive_an_expired_visitor(three, at):
    three.set_details("simulated-1", valid_until="2037-10-25 02:30")
    assert [at(f"2037-10-25T{utc}") for utc in ("00:29", "00:30", "01:15")] == [None, "expired", "expired"]


def test_a_night_shift_follows_the_wall_clock(three, at):
    three.set_groups("simulated-1", ["night"])
    set_hours(three, "night", "sat 22:00-06:00", holidays=("2037-10-31",))
    moments = (
        "2037-10-24T19:59",
        "2037-10-24T20:00",
        "2037-10-25T04:59",
        "2037-10-25T05:00",
        "2037-11-01T01:00",
    )
    assert list(map(at, moments)) == ["outside_hours", None, None, "outside_hours", "holiday"]


def test_only_the_groups_that_a_door_admits_lend_it_their_hours(three, at):
    three.set_groups("simulated-1", ["lab", "staff"])
    set_hours(three, "lab", "mon 09:00-10:00")
    doors = ["lab"], ["lab", "staff"], []
    assert [at("2037-10-25T12:00", groups) for groups in doors] == ["outside_hours", None, None]
    three.set_details("simulated-1", suspended=True)
    assert at("2037-10-25T12:00") == "suspended"


def test_a_clock_that_cannot_be_trusted_admits_nobody_with_a_time_rule(three, at, monkeypatch):
    assert at("1999-01-01T00:00") is None
    three.set_details("simulated-1", valid_until="2000-01-01")
    assert at("1999-01-01T00:00") == "clock_untrusted"
    three.set_details("simulated-1", valid_until="2099-01-01")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 3e9)
        three.audit("match")
    assert at("2037-01-01T00:00") == "clock_untrusted" and "--trust" in three.warnings()[0]
    three.set_clock(trust=True)
    assert at("2037-01-01T00:00") is None and not three.warnings()


@pytest.mark.parametrize(
    ("hardware_time", "has_server", "reason"),
    [
        (None, False, "clock_untrusted"),
        (None, True, None),
        ("90", False, "clock_untrusted"),
        ("2114384400", False, None),
    ],
)
def test_a_clock_is_set_by_a_server_or_by_hardware_that_kept_the_time(
    three, at, monkeypatch, hardware_time, has_server, reason
):
    three.set_details("simulated-1", valid_until="2099-01-01")
    assert clock.is_synchronised() in (True, False)
    monkeypatch.setattr(clock, "is_synchronised", lambda: has_server)
    clock.HARDWARE_CLOCKS.mkdir()
    if hardware_time:
        (clock.HARDWARE_CLOCKS / "rtc0").mkdir()
        (clock.HARDWARE_CLOCKS / "rtc0" / "since_epoch").write_text(hardware_time)
    assert at("2037-01-01T00:00") == reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda g: g.set_details("simulated-1", suspended=True), "suspended"),
        (lambda g: g.set_details("simulated-1", valid_until="2036-01-01"), "expired"),
        (lambda g: g.set_details("simulated-1", valid_from="2038-01-01T08:00"), "not_yet_valid"),
        (lambda g: set_hours(g, "lab", "mon 09:00-10:00"), "outside_hours"),
    ],
)
def test_neither_a_copy_nor_a_restore_lifts_a_limit(three, at, path, tmp_path, change, reason):
    three.set_details("simulated-1", groups=["lab"], card="7")
    transfer.backup(three, tmp_path / "backup")
    with Gallery(shutil.copy(path, tmp_path / "copy")) as copy:
        change(three)
        three.set_details("simulated-1", card="8")
        assert at("2037-10-25T12:00", gallery=copy) == reason
    path.unlink()
    restore(tmp_path / "backup", path)
    assert at("2037-10-25T12:00") == reason and three.person("simulated-1").card is None


def test_leaving_one_s_last_group_does_not_lift_its_hours(three, at):
    three.set_groups("simulated-1", ["lab"])
    set_hours(three, "night", "mon 22:00-23:00")
    outcomes = []
    for groups in ([], ["night"], [], ["lab"]):
        three.set_groups("simulated-1", groups)
        outcomes.append(at("2037-10-25T12:00"))
    assert outcomes == [None, "outside_hours", "not_in_group", None]


@pytest.mark.parametrize("before", [[], ["staff"]])
def test_a_restore_does_not_lift_the_hours_of_a_group_that_was_joined_since(
    three, at, path, tmp_path, before
):
    three.set_groups("simulated-1", before)
    transfer.backup(three, tmp_path / "backup")
    three.set_groups("simulated-1", ["night"])
    set_hours(three, "night", "mon 22:00-23:00")
    path.unlink()
    assert restore(tmp_path / "backup", path).restricted == ["simulated-1"]
    assert at("2037-10-25T12:00") == "suspended"

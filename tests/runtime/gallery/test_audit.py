import time

from gallery_support import enrol, execute, names

from palm_edge.runtime.gallery.audit import EXPIRE_ROWS, AuditEntry, AuditQuery

DAY = 86400


def test_the_audit_log_forgets_a_removed_name(three):
    three.audit("match", "simulated-1")
    three.audit("no_match", reason="unknown_palm" * 99)
    assert three.audit_log(2)[0].name == "simulated-1"
    person = three.remove("simulated-1")
    enrol(three, 1)
    assert [entry[1:5] for entry in three.audit_log(4)[:3]] == [
        ("match", person, None, None),
        ("no_match", None, ("unknown_palm" * 99)[:64], None),
        ("remove", person, None, None),
    ]


def test_every_filter_agrees_with_a_scan(gallery):
    now = round(time.time())
    entries = [
        AuditEntry(
            now - 3600 * (60 - n), ("match", "no_match")[n % 2], f"id-{n % 5}", terminal=f"door-{n % 3}"
        )
        for n in range(60)
    ]
    for entry in entries:
        gallery.history.append([entry], 0)
    since, until = entries[10].time, entries[50].time
    assert gallery.audit_log(None, AuditQuery(since, until)) == entries[10:50]
    assert gallery.audit_log(3, AuditQuery(person="id-2")) == entries[2::5][-3:]
    assert gallery.audit_log(None, AuditQuery(terminal="door-0", event="match")) == entries[::6]


def test_entries_expire_and_a_clock_that_jumps_ahead_cannot_empty_the_log(gallery, path, monkeypatch):
    def stored():
        return execute(f"{path}.audit", "SELECT count(*) FROM palm_edge_history")[0][0]

    now = time.time()
    gallery.history.append([AuditEntry(now - 40 * DAY, "match")] * 100, 0)
    gallery.history.append([AuditEntry(now - 20 * DAY, "no_match")] * 100, 0)
    gallery.set_audit_days(30)
    assert stored() == 101 and {entry.event for entry in gallery.audit_log(None)} == {"no_match", "retention"}
    monkeypatch.setattr(time, "time", lambda: now + 1000 * DAY)
    gallery.audit("match")
    assert stored() == 102 - EXPIRE_ROWS and len(gallery.audit_log()) == 1


def test_an_entry_that_is_moved_in_time_reads_as_unreadable(three, path):
    execute(f"{path}.audit", "UPDATE palm_edge_history SET id = id - 5000000000")
    assert [entry.event for entry in three.audit_log()] == ["unreadable"] * 3


def test_a_broken_audit_log_warns_once_and_stops_nothing(gallery, path, caplog):
    path.with_name("gallery.db.audit").write_bytes(b"garbage" * 1000)
    enrol(gallery, 1, 2)
    assert len(names(gallery)) == 2
    assert caplog.text.count("cannot write the audit log") == 1

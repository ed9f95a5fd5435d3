"""Against a real PostgreSQL that these tests start on loopback."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from gallery_support import enrol, names, names_at, probe, put_record, sample, sample_rows, samples
from postgres_server import PASSWORD, needs_postgres, postgres_server
from terminal_stand_ins import until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, audit, transfer
from palm_edge.runtime.gallery.audit import AuditQuery
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.gallery.storage import database, mirror
from palm_edge.runtime.matcher import Matcher

psycopg = pytest.importorskip("psycopg", reason="needs the postgres extra")
pytestmark = needs_postgres


def query(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def server():
    with postgres_server() as postgres:
        yield postgres


@pytest.fixture
def url(server):
    return server.empty()


@pytest.fixture
def terminal(url, recognizer, tmp_path, monkeypatch):
    """Opens a Matcher as the named machine: each has a state folder of its own, and all have the key."""
    opened = []

    def open_terminal(machine, **options):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / machine))
        opened.append(Gallery(url, create=True))
        return Matcher(recognizer, opened[-1], **options)

    yield open_terminal
    for gallery in opened:
        gallery.close()


def outcome(matcher, palm):
    try:
        verdict = matcher.identify(probe(palm))
    except PalmEdgeError as error:
        return str(error)
    return verdict.name or verdict.reason


def wait_for(matcher, palm, expected, seconds=20):
    deadline = time.monotonic() + seconds
    while expected not in (last := outcome(matcher, palm)):
        assert time.monotonic() < deadline, last
        time.sleep(0.05)


def test_changes_at_one_terminal_hold_at_another(terminal):
    front, lab = terminal("front"), terminal("lab", groups=["lab"])
    front.enroll("simulated-1", samples(1))
    assert outcome(front, 1) == "simulated-1"
    with pytest.raises(PalmEdgeError, match="already enrolled"):
        lab.enroll("simulated-2", samples(1))
    wait_for(lab, 1, "not_in_group")
    front.gallery.set_groups("simulated-1", ["lab"])
    wait_for(lab, 1, "simulated-1")
    assert (lab.gallery.model() / "embedder.onnx").exists()
    front.gallery.remove("simulated-1")
    assert outcome(front, 1) == "unknown_palm"
    wait_for(lab, 1, "unknown_palm", seconds=2)
    assert sample_rows(lab.gallery.database.state_folder / "copy.db") == []


def test_the_server_sees_only_ciphertext(terminal, url):
    terminal("front").enroll("simulated-1", samples(1), groups=["night-shift"])
    rows = query(url, "SELECT sealed FROM palm_edge_records UNION ALL SELECT sealed FROM palm_edge_head")
    content = b"".join(sealed for (sealed,) in rows)
    for secret in (b"simulated", b"night-shift", b"stand-in", sample(1).print_code[:16]):
        assert secret not in content


def test_two_terminals_write_at_once(terminal):
    galleries = [terminal(machine).gallery for machine in ("front", "lab")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda first: enrol(galleries[first], *range(first, 16, 2)), (0, 1)))
    assert [len(transfer.check(gallery)) for gallery in galleries] == [16, 16]


def test_a_terminal_works_through_an_outage_and_a_restart_of_its_own(terminal, server, caplog):
    front, lab = terminal("front"), terminal("lab")
    enrol(front.gallery, 1, 2)
    wait_for(lab, 2, "simulated-2")
    until(lambda: lab.gallery.outage_seconds_left() is None)
    server.stop()
    until(lab.gallery.outage_seconds_left)
    with pytest.raises(PalmEdgeError, match="cannot reach") as refusal:
        front.gallery.remove("simulated-1")
    assert outcome(lab, 1) == "simulated-1"
    lab.gallery.close()
    lab = terminal("lab")
    assert outcome(lab, 1) == "simulated-1"
    assert 11 * 3600 < lab.gallery.outage_seconds_left() < 12 * 3600
    lab.gallery.audit("match", "simulated-1")
    assert lab.gallery.audit_log()[-1].name == "simulated-1"
    with pytest.raises(PalmEdgeError, match="cannot reach"):
        terminal("never-connected")
    server.start()
    front.gallery.remove("simulated-1")
    wait_for(lab, 1, "unknown_palm")
    until(lambda: lab.gallery.outage_seconds_left() is None)
    assert "local copy" in caplog.text and PASSWORD not in caplog.text + str(refusal.value)


def test_the_outage_is_bounded(terminal, server):
    front = terminal("front")
    enrol(front.gallery, 1)
    front.gallery.set_outage_hours(1 / 3600)
    server.stop()
    wait_for(front, 1, "nobody is admitted")
    assert "nobody is admitted" in outcome(terminal("front"), 1)
    server.start()
    wait_for(front, 1, "simulated-1")


def test_a_clock_set_back_does_not_extend_the_outage(terminal, server):
    front = terminal("front")
    enrol(front.gallery, 1)
    front.gallery.close()
    server.stop()
    os.utime(front.gallery.database.state_folder / "last-contact", (time.time() + 3600,) * 2)
    assert "nobody is admitted" in outcome(terminal("front"), 1)


def test_a_board_that_did_not_count_its_time_switched_off_does_not_ride_out_an_outage(
    terminal, server, monkeypatch
):
    enrol(terminal("front").gallery, 1)
    server.stop()
    monkeypatch.setattr(mirror, "is_guessing", lambda: True)
    assert "nobody is admitted" in outcome(terminal("front"), 1)


def test_a_hung_server_delays_no_decision_and_counts_as_an_outage(terminal, url):
    front = terminal("front")
    enrol(front.gallery, 1)
    front.gallery.set_outage_hours(2 / 3600)
    others = (
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    backends = [pid for (pid,) in query(url, others)]
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        assert outcome(front, 1) == "simulated-1"
        wait_for(front, 1, "nobody is admitted")
        until(lambda: front.gallery.outage_seconds_left() == 0)
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)
    wait_for(front, 1, "simulated-1")


def test_a_server_put_back_is_refused_until_restored(terminal, url, tmp_path):
    lab, front = terminal("lab"), terminal("front")
    enrol(front.gallery, 1, 2)
    transfer.backup(front.gallery, tmp_path / "backup")
    query(url, "CREATE TABLE head AS TABLE palm_edge_head; CREATE TABLE records AS TABLE palm_edge_records")
    wait_for(lab, 2, "simulated-2")
    front.gallery.remove("simulated-2")
    wait_for(lab, 2, "unknown_palm")
    query(
        url,
        "DELETE FROM palm_edge_head; INSERT INTO palm_edge_head TABLE head; "
        "DELETE FROM palm_edge_records; INSERT INTO palm_edge_records TABLE records",
    )
    wait_for(lab, 1, "older state")
    assert restore(tmp_path / "backup", url).left_out == ["simulated-2"]
    wait_for(lab, 1, "simulated-1")
    assert outcome(lab, 2) == "unknown_palm"


@pytest.mark.parametrize(
    "damage", ["DROP TABLE palm_edge_head, palm_edge_records", "UPDATE palm_edge_head SET sealed = 'x'"]
)
def test_a_damaged_server_admits_nobody_until_restored(terminal, url, tmp_path, damage):
    front = terminal("front")
    enrol(front.gallery, 1)
    transfer.backup(front.gallery, tmp_path / "backup")
    query(url, damage)
    wait_for(front, 1, "is damaged")
    with pytest.raises(PalmEdgeError, match="is damaged"):
        terminal("front")
    restore(tmp_path / "backup", url)
    wait_for(front, 1, "simulated-1")


def test_a_damaged_local_copy_is_fetched_again(terminal):
    front = terminal("front")
    enrol(front.gallery, 1)
    copy = front.gallery.database.state_folder / "copy.db"
    put_record(copy, sample_rows(copy)[0], b"rot")
    assert "damaged" in outcome(front, 1)
    wait_for(front, 1, "simulated-1")
    front.gallery.close()
    copy.write_bytes(b"garbage" * 1000)
    assert outcome(terminal("front"), 1) == "simulated-1"


def test_a_terminal_needs_only_to_read(terminal, url, recognizer):
    enrol(terminal("front").gallery, 1)
    query(
        url,
        f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA public TO reader; "
        "GRANT SELECT ON palm_edge_head, palm_edge_records TO reader",
    )
    terminal("lab").gallery.close()
    with Gallery(url.replace("door", "reader")) as gallery:
        assert outcome(Matcher(recognizer, gallery), 1) == "simulated-1"
        with pytest.raises(PalmEdgeError, match="this role's rights"):
            gallery.remove("simulated-1")


@pytest.mark.parametrize(
    "revocation",
    [
        "ALTER ROLE lab NOLOGIN",
        "ALTER ROLE lab PASSWORD 'another'",
        "ALTER ROLE lab CONNECTION LIMIT 0",
        "DROP OWNED BY lab; DROP ROLE lab",
    ],
)
def test_a_revoked_login_is_no_outage(terminal, url, recognizer, server, monkeypatch, revocation):
    monkeypatch.setattr(database, "LOGIN_AGAIN_S", 0.1)
    with Gallery(url, create=True) as front:
        enrol(front, 1)
    query(
        url,
        f"DROP ROLE IF EXISTS lab; CREATE ROLE lab LOGIN PASSWORD '{PASSWORD}'; "
        "GRANT USAGE ON SCHEMA public TO lab; GRANT SELECT ON palm_edge_head, palm_edge_records TO lab",
    )
    own_url = url.replace("door", "lab")
    with Gallery(own_url) as gallery:
        lab = Matcher(recognizer, gallery)
        assert outcome(lab, 1) == "simulated-1"
        query(url, revocation)
        wait_for(lab, 1, "refuses the login")
        with pytest.raises(PalmEdgeError, match="refuses the login"):
            Gallery(own_url)
        server.stop()
        until(lambda: gallery.outage_seconds_left() is not None)
        assert "refuses the login" in outcome(lab, 1)
    with pytest.raises(PalmEdgeError, match="cannot reach"):
        Gallery(own_url)


def test_a_server_that_is_full_is_an_outage(terminal, url, recognizer, monkeypatch):
    monkeypatch.setattr(database, "LOGIN_AGAIN_S", 0.1)
    enrol(terminal("front").gallery, 1)
    query(url, f"CREATE ROLE hall LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    with Gallery(url.replace("door", "hall")) as gallery, ExitStack() as others:
        with suppress(psycopg.OperationalError):
            while True:
                others.enter_context(psycopg.connect(url))
        until(gallery.outage_seconds_left)
        assert outcome(Matcher(recognizer, gallery), 1) == "simulated-1"


def test_a_gallery_of_the_first_release_opens_and_waits_to_be_changed(terminal, url, first_release, tmp_path):
    first_release(
        """
        with Gallery(sys.argv[1], create=True) as gallery:
            gallery.add("simulated-1", samples(1), ["lab"])
            gallery.add("simulated-1", samples(2))
            gallery.add("simulated-3", samples(3))
            transfer.backup(gallery, Path(sys.argv[2]))
            gallery.remove("simulated-3")
            gallery.audit("match", "simulated-1")
        """,
        url,
        tmp_path / "backup",
    )
    with Gallery(url) as gallery:
        assert [(p.name, p.palms, p.groups) for p in gallery.people()] == [("simulated-1", 2, ("lab",))]
        assert [entry.event for entry in gallery.audit_log()] == [*["enrol"] * 3, "remove", "match"]
    lab = terminal("lab")
    assert [outcome(lab, palm) for palm in (1, 2, 3)] == ["simulated-1", "simulated-1", "unknown_palm"]
    assert query(url, "SELECT format FROM palm_edge_head") == [(1,)]
    enrol(terminal("front").gallery, 4)
    wait_for(lab, 4, "simulated-4")
    assert restore(tmp_path / "backup", url).left_out == ["simulated-3"]
    assert len(transfer.check(lab.gallery)) == 3 and outcome(lab, 2) == "simulated-1"


def test_the_history_covers_every_door_and_catches_up_after_an_outage(terminal, server, url, caplog):
    def history(door):
        return [(e.terminal, e.name) for e in door.gallery.audit_log(query=AuditQuery(event="match"))]

    front, lab = terminal("front"), terminal("lab")
    enrol(front.gallery, 1)
    wait_for(lab, 1, "simulated-1")
    front.gallery.audit("match", "simulated-1", terminal="front")
    until(lambda: history(lab))
    server.stop()
    lab.gallery.audit("match", "simulated-1", terminal="lab")
    assert history(lab) == [("lab", "simulated-1")] and "this machine's entries only" in caplog.text
    server.start()
    until(lambda: history(front) == history(lab) == [("front", "simulated-1"), ("lab", "simulated-1")])
    assert "lab" not in str(query(url, "SELECT person, terminal, event FROM palm_edge_history"))


def test_a_short_command_s_entries_reach_the_server(terminal, url):
    with terminal("front").gallery as gallery:
        enrol(gallery, 1)
    assert [entry.event for entry in terminal("lab").gallery.audit_log()] == ["enrol"]


def test_a_door_s_history_arrives_once_its_role_may_insert(terminal, url, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(audit, "RETRY_REFUSED_S", 0)
    front = terminal("front")
    enrol(front.gallery, 1)
    until(lambda: query(url, "SELECT to_regclass('palm_edge_history')")[0][0])
    query(
        url,
        f"CREATE ROLE side LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA public TO side; "
        "GRANT SELECT ON palm_edge_head, palm_edge_records TO side",
    )
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "side"))
    with Gallery(url.replace("door", "side")) as side:
        side.audit("match", "simulated-1")
        until(lambda: "stays on this machine" in caplog.text)
        query(url, "GRANT INSERT ON palm_edge_history TO side")
        until(lambda: front.gallery.audit_log(query=AuditQuery(event="match")))


def test_after_a_rekey_a_door_works_only_with_the_new_key(terminal, url, recognizer, tmp_path, monkeypatch):
    front = terminal("front")
    enrol(front.gallery, 1)
    key = shutil.copy(front.gallery.key.path, tmp_path / "lab.key")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "lab"))
    with Gallery(url, key) as gallery:
        lab = Matcher(recognizer, gallery)
        with front.gallery.edit() as edit:
            edit.rekey()
        wait_for(lab, 1, "not the key")
        shutil.copy(front.gallery.key.path, key)
        wait_for(lab, 1, "simulated-1")
    assert outcome(front, 1) == "simulated-1"


def test_move(matcher, url, path, tmp_path):
    matcher.enroll("simulated-1", samples(1), groups=["lab"])
    retired = transfer.move(matcher.gallery, url)
    assert "no gallery" in outcome(matcher, 1)
    with Gallery(url) as moved:
        assert outcome(Matcher(matcher.recognizer, moved, groups=["lab"]), 1) == "simulated-1"
        assert (moved.model() / "embedder.onnx").exists()
        assert [entry.event for entry in moved.audit_log()] == ["enrol"]
        moved.remove("simulated-1")
    assert restore(retired, url).left_out == ["simulated-1"]
    transfer.forget(path)
    with Gallery(path, create=True) as second:
        enrol(second, 2)
        with pytest.raises(PalmEdgeError, match="already holds a gallery"):
            transfer.move(second, url)
        assert names(second) == ["simulated-2"] and names_at(url) == []


def test_a_wrong_key_spares_the_local_copy(terminal, url, tmp_path):
    front = terminal("front")
    enrol(front.gallery, 1)
    Gallery(tmp_path / "other.db", tmp_path / "other.key", create=True).close()
    with pytest.raises(PalmEdgeError, match="not the key of postgresql"):
        Gallery(url, tmp_path / "other.key")
    assert outcome(front, 1) == "simulated-1"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://door:wrong-secret@127.0.0.1:{port}/postgres",
        "postgres://door@127.0.0.1:{port}/postgres?password=wrong-secret",
        "postgresql://door:wrong@secret@127.0.0.1:{port}/postgres",
        "postgresql://door:wrong-secret@127.0.0.1:port/postgres",
        "mysql://door:wrong-secret@127.0.0.1:{port}/postgres",
    ],
)
def test_a_bad_address_never_shows_its_password(url, server, address):
    with pytest.raises(PalmEdgeError) as refusal:
        Gallery(address.format(port=server.port))
    assert "secret" not in str(refusal.value) and "\n" not in str(refusal.value)

import json
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import gallery_support
import pytest
from gallery_support import enrol, names, names_at, probe, samples
from terminal_stand_ins import until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.gallery.storage.database import File
from palm_edge.runtime.matcher import Matcher


def python(*arguments):
    paths = str(Path(gallery_support.__file__).parent), os.environ.get("PYTHONPATH")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output_of(process):
    with process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return output


def test_200_kills_lose_no_acknowledged_change(path):
    result = json.loads(output_of(python(Path(__file__).with_name("crash_writer.py"), path, 200)))
    assert result["hot_journals"] > 0 and result["stored"] > 2


WRITER = """
import sys
from gallery_support import enrol
from palm_edge.runtime.gallery import Gallery
with Gallery(sys.argv[1], create=True) as gallery:
    enrol(gallery, *range(int(sys.argv[2]), 40, 2))
"""


def test_two_programs_create_and_fill_one_gallery(path):
    for writer in [python("-c", WRITER, path, first) for first in (0, 1)]:
        output_of(writer)
    with Gallery(path) as gallery:
        assert len(transfer.check(gallery)) == len(gallery.audit_log()) == 40


def test_two_writers_cannot_both_claim_a_palm(gallery, recognizer, path):
    together = threading.Barrier(2)

    def claim(name):
        with Gallery(path) as own:
            together.wait()
            Matcher(recognizer, own).enroll(name, samples(1))

    with ThreadPoolExecutor() as pool:
        claims = [pool.submit(claim, name) for name in ("simulated-1", "simulated-2")]
    (refusal,) = filter(None, (claim.exception() for claim in claims))
    assert "already enrolled" in str(refusal) and len(names(gallery)) == 1


def test_decisions_go_on_while_other_threads_write(three, matcher):
    def churn(palm):
        for _ in range(8):
            enrol(three, palm)
            three.remove(f"simulated-{palm}")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(churn, palm) for palm in (4, 5)]
        while not all(writer.done() for writer in writers):
            assert matcher.identify(probe(1)).name == "simulated-1"
            assert matcher.identify(probe(4)).name in (None, "simulated-4")
    assert [writer.result() for writer in writers] == [None, None]
    assert len(transfer.check(three)) == 3


@pytest.mark.parametrize("writer", ["waiting behind a reader", "committing"])
def test_decisions_never_wait_for_a_writer(three, recognizer, path, writer):
    """The lock is held until the decisions are in, so one that waited would end in an error."""
    with Gallery(path) as door, closing(sqlite3.connect(path)) as holder, ThreadPoolExecutor() as pool:
        matcher = Matcher(recognizer, door)
        three.remove("simulated-1")  # The door has not seen this yet.
        if writer == "committing":
            holder.execute("BEGIN EXCLUSIVE")
        else:
            holder.execute("BEGIN").execute("SELECT * FROM palm_edge_head").fetchall()
        removal = pool.submit(three.remove, "simulated-2")
        until(lambda: is_locked(path))
        with Gallery(path) as newcomer:
            for each in (matcher, Matcher(recognizer, newcomer)):
                assert [each.identify(probe(palm)).reason for palm in (1, 3)] == ["unknown_palm", None]
        assert not removal.done() and is_locked(path)
        holder.rollback()
        removal.result()
        assert not matcher.identify(probe(2))


def is_locked(path):
    """Asked from another process, which shows too that no reader here has dropped this one's lock."""
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('PRAGMA schema_version')"
    return b"locked" in subprocess.run([sys.executable, "-Sc", program, path], capture_output=True).stderr


def test_a_full_disk_loses_nothing(three, recognizer, path, monkeypatch):
    """A page limit makes SQLite fail with the error of a full disk."""
    plain_open = File._open

    def open_on_full_disk(file):
        connection = plain_open(file)
        connection.execute("PRAGMA max_page_count=1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(File, "_open", open_on_full_disk)
        with Gallery(path) as gallery:
            with pytest.raises(PalmEdgeError, match=r"is full.*nothing was changed.*free some space"):
                enrol(gallery, 4)
            matcher = Matcher(recognizer, gallery)
            assert [matcher.identify(probe(palm)).name for palm in (3, 4)] == ["simulated-3", None]
    enrol(three, 4)
    assert len(transfer.check(three)) == 4


REFUSED_WRITES = """
import resource, sys
from gallery_support import enrol
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery
with Gallery(sys.argv[1]) as gallery:
    for limit in range(0, int(sys.argv[2]) + 1, 4096):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            enrol(gallery, 4)
        except PalmEdgeError as error:
            print(error)
"""


def test_a_disk_that_refuses_writes_at_any_point_loses_nothing(three, path):
    size = path.stat().st_size
    errors = output_of(python("-c", REFUSED_WRITES, path, size)).splitlines()
    assert len(errors) == size // 4096 + 1 and all("free some space" in error for error in errors)
    assert len(names_at(path)) == len(transfer.check(three)) == 3

"""Uploads to a real server on loopback. Every answer is checked against the OpenAPI file."""

import gc
import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPResponse
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import jsonschema
import openapi_spec_validator
import pytest
from camera_servers import PROGRAM
from output_support import call, free_port, secret_file
from photo_support import ONE, TWO, jpeg, samples, shot, write_the_docs_photos
from terminal_stand_ins import Collector, running, until

from palm_edge.runtime import Gallery, PalmEdgeError, Palms, Settings, open_server, open_terminal
from palm_edge.runtime.web.api import limits, upload
from palm_edge.runtime.web.api.photos import OPENAPI

ROOT = Path(__file__).parents[3]
SPEC = json.loads(OPENAPI.read_text())
OPERATOR, KIOSK = "o" * 32, "k" * 32
IDENTIFY, VERIFY, ENROL = (f"/api/photos/{name}" for name in ("identify", "verify", "enrol"))
FORM = {"Content-Type": "multipart/form-data; boundary=between-parts"}


def checked(path, status, text):
    [operation] = SPEC["paths"][urlsplit(path).path].values()
    response = operation["responses"][str(status)]
    response = SPEC["components"]["responses"].get(response.get("$ref", "").rpartition("/")[2], response)
    schema = response["content"]["application/json"]["schema"] | {"components": SPEC["components"]}
    jsonschema.Draft202012Validator(schema).validate(answer := json.loads(text))
    return answer


def form(**parts):
    head = '--between-parts\r\nContent-Disposition: form-data; name="{}"\r\n\r\n'
    pieces = [
        head.format(name).encode() + (value.encode() if isinstance(value, str) else value) + b"\r\n"
        for name, values in parts.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return b"".join(pieces) + b"--between-parts--\r\n"


@pytest.fixture
def settings(tmp_path):
    return Settings(
        gallery=tmp_path / "staff.db",
        web_address=str(free_port()),
        web_token_file=secret_file(tmp_path / "operator.token", OPERATOR),
        web_recognize_token_file=secret_file(tmp_path / "kiosk.token", KIOSK),
    )


@contextmanager
def client_of(opening, settings):
    url = f"http://127.0.0.1:{settings.web_address}"

    def ask(path, body=None, token=OPERATOR, headers=(), **parts):
        response = call(url, path, token, form(**parts) if parts else body, FORM if parts else headers)
        return response.status, checked(path, response.status, response.text)

    with opening as pipeline, running(pipeline) as errors:
        yield SimpleNamespace(url=url, ask=ask, port=int(settings.web_address))
    assert not errors


@pytest.fixture
def server(settings):
    with client_of(open_server(settings), settings) as server:
        assert server.ask(ENROL, name=ONE, photo=[jpeg(each.rgb) for each in samples(1)])[0] == 200
        yield server


@contextmanager
def begun(server, length, body=b"", header="X: y"):
    """A request whose body has not all been sent."""
    with socket.create_connection(("127.0.0.1", server.port), 30) as link:
        head = f"POST {IDENTIFY} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KIOSK}\r\n{header}\r\n"
        link.sendall((head + (f"Content-Length: {length}\r\n" if length else "") + "\r\n").encode() + body)
        yield link


def answer_on(link):
    with closing(HTTPResponse(link)) as response:
        response.begin()
        return response.status, checked(IDENTIFY, response.status, response.read())["error"]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl, which .ci/packages installs")
def test_the_docs_commands_run(tmp_path):
    write_the_docs_photos(tmp_path)
    start, requests = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    port, log = free_port(), tmp_path / "log"
    command = [PROGRAM, *start.splitlines()[-1].split()[1:], "--web-address", str(port)]
    with log.open("w") as errors, subprocess.Popen(command, cwd=tmp_path, stderr=errors) as process:
        try:
            until(lambda: "the page is at" in log.read_text() or process.poll() is not None, 120)
            printed = subprocess.check_output(
                ["bash", "-ec", requests.replace("curl ", r"curl --noproxy '*' -w '\n' ")],
                cwd=tmp_path,
                env=os.environ | {"URL": f"http://127.0.0.1:{port}"},
                text=True,
            )
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in log.read_text()
    paths = re.findall(r"\$URL(\S+)", requests)
    enrolled, *results, removed = (
        checked(p, 200, t) for p, t in zip(paths, printed.splitlines(), strict=True)
    )
    assert [result["name"] for result in results] == [ONE, ONE] and removed["id"] == enrolled["person"]["id"]
    with Gallery(tmp_path / "staff.db") as gallery:
        uploads = [entry.event for entry in gallery.audit_log() if entry.source == "upload"]
    assert uploads == ["enrol", "match", "match"]


def test_eight_clients_at_once_get_the_answers_that_one_gets(server):
    def identify(hand):
        status, result = server.ask(IDENTIFY, photo=jpeg(shot(hand).rgb))
        return status, result["name"] or result["reason"], result["score"], result["box"]

    alone = [identify(hand) for hand in (1, 3, 0)]
    assert [answer[:2] for answer in alone] == [(200, ONE), (200, "unknown_palm"), (200, "no_palm")]
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(identify, (1, 3, 0) * 8)) == alone * 8
    state = json.loads(call(server.url, "/api/state", OPERATOR).text)
    assert state["healthy"] and not state["camera"] and state["decisions"][0]["source"] == "upload"


def test_the_kiosks_token_only_recognises(server, tmp_path, monkeypatch, capsys):
    probe = jpeg(shot(1).rgb)
    assert server.ask(f"{VERIFY}?name={ONE}", probe, KIOSK)[1]["admitted"]
    assert server.ask(IDENTIFY, jpeg(shot(3).rgb), KIOSK)[1]["score"] is None
    openapi_spec_validator.validate(server.ask("/api/openapi.json", token=KIOSK)[1])
    for path, body in (
        (ENROL, probe),
        ("/api/search", {}),
        ("/api/remove", {"name": ONE}),
        ("/health", None),
    ):
        assert server.ask(path, body, KIOSK)[0] == 401
    assert call(server.url, "/api/state", KIOSK).status == server.ask(IDENTIFY, probe, None)[0] == 401
    assert server.ask(IDENTIFY, probe, headers={"Origin": "https://example.org"})[0] == 403
    assert server.ask("/health")[0] == 200 and server.ask("/api/search", {})[1]["total"] == 1
    assert "no camera" in call(server.url, "/api/enrol", OPERATOR, {"name": TWO}).text

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("probe.jpg").write_bytes(probe)
    monkeypatch.setattr(sys, "argv", ["kiosk.py", server.url, "kiosk.token", "probe.jpg"])
    runpy.run_path(ROOT / "examples/kiosk.py")
    assert capsys.readouterr().out == f"Welcome, {ONE}\n"


def test_bad_uploads_are_refused_with_their_cause(server, monkeypatch):
    probe = jpeg(shot(1).rgb)
    for path, parts, status, words in (
        (IDENTIFY, {"photo": probe[: len(probe) // 2]}, 400, "cut short"),
        (IDENTIFY, {"photo": b""}, 400, "not an image"),
        (IDENTIFY, {"photo": "/etc/hostname"}, 400, "not an image"),
        (IDENTIFY, {"photo": [probe, probe]}, 400, "more than one"),
        (IDENTIFY, {"image": probe}, 400, "use only photo, ir"),
        (IDENTIFY, {"photo": probe, "name": ONE}, 400, "use only"),
        (IDENTIFY, {"photo": [b""] * 400}, 413, "300 parts"),
        (VERIFY, {"photo": probe}, 400, "no name"),
        (VERIFY, {"photo": probe, "name": ""}, 400, "name"),
        (VERIFY, {"photo": probe, "name": b"\xff"}, 400, "UTF-8"),
        (ENROL, {"name": TWO}, 400, "no photo"),
        (ENROL, {"name": TWO, "photo": probe}, 400, "already enrolled as"),
        (ENROL, {"name": TWO, "photo": probe, "add_palm": "maybe"}, 400, "true or false"),
        (ENROL, {"name": TWO, "photo": jpeg(shot(0).rgb)}, 422, "no usable palm in photo 1"),
    ):
        answer = server.ask(path, **parts)
        assert answer[0] == status and words in answer[1]["error"], answer
    for body in (form(photo=probe)[:-500], form(photo=probe)[:30], b"junk"):
        assert "cut short" in server.ask(IDENTIFY, body, headers=FORM)[1]["error"]

    monkeypatch.setattr(upload, "WINDOW_S", 0.1)
    for length, header, status in (
        (10**9, "X: y", 413),
        (None, "Transfer-Encoding: chunked", 411),
        (99, "Content-Encoding: gzip", 415),
        (len(probe), "X: y", 408),
    ):
        with begun(server, length, probe[:999] * (status == 408), header) as link:
            assert answer_on(link)[0] == status
    monkeypatch.undo()
    monkeypatch.setattr(limits, "HELD_BYTES", len(probe))
    with begun(server, len(probe)):
        until(lambda: server.ask(IDENTIFY, b"x")[0] == 503)
    until(lambda: server.ask(IDENTIFY, probe)[0] == 200)


def test_nothing_of_an_upload_is_kept(server, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))  # So that a temporary file fails.
    large = jpeg(shot(0).rgb) + bytes(2 * limits.MB)
    gc.disable()  # It must not take a collection to free them.
    tracemalloc.start()
    try:
        for _ in range(4):
            assert server.ask(IDENTIFY, photo=large)[0] == 200
            assert server.ask(IDENTIFY, photo=large[9:])[0] == 400
            assert server.ask(IDENTIFY, form(photo=large)[:-99], headers=FORM)[0] == 400
            with begun(server, 2 * len(large), large):
                pass
        until(lambda: tracemalloc.get_traced_memory()[0] < len(large), 10)
    finally:
        gc.enable()
        tracemalloc.stop()


def test_at_a_door_an_upload_reaches_no_sink_and_keeps_to_its_rate(settings, monkeypatch):
    settings = replace(settings, camera="simulated", ir="simulated", web=True, web_uploads_per_minute=2)
    photos = {"photo": [jpeg(each.rgb) for each in samples(2)], "ir": [jpeg(each.ir) for each in samples(2)]}
    probe = {"photo": jpeg(shot(2).rgb), "ir": jpeg(shot(2).ir)}
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: 0))
    with client_of(open_terminal(settings, [seen := Collector()]), settings) as door:
        assert door.ask(ENROL, name=TWO, group="lab", **photos)[1]["person"]["has_veins"]
        assert door.ask(IDENTIFY, **probe)[1]["name"] == TWO
        assert door.ask(IDENTIFY, **probe)[0] == 429
        assert door.ask(IDENTIFY, token=KIOSK, photo=probe["photo"])[1]["reason"] == "veins_required"
        monkeypatch.setattr(Palms, "identify", lambda *_, **__: Gallery("/no/such/place.db"))
        status, answer = door.ask(IDENTIFY, token=KIOSK, **probe)
        assert status == 503 and "place" not in answer["error"]
    assert not seen.events


def test_it_has_the_pages_rules_on_tokens_and_tls(settings):
    for changes, words in (
        ({"web_address": "0.0.0.0:0"}, "must be encrypted"),
        ({"web_recognize_token_file": settings.web_token_file}, "a file of its own"),
    ):
        with pytest.raises(PalmEdgeError, match=words), open_server(replace(settings, **changes)):
            pass

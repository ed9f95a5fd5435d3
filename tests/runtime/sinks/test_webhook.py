import json
import socket
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
import standardwebhooks
from door_scene import door
from output_support import certificates, event, free_port, secret_file, webhook_receiver
from terminal_stand_ins import FIRST, SECOND, STRANGER, until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sinks import network
from palm_edge.runtime.sinks.network import BACKLOG
from palm_edge.runtime.sinks.webhook import Webhook


@pytest.fixture
def secret(tmp_path):
    return tmp_path / "webhook.secret"


def ids(receiver):
    return [json.loads(post.body)["id"] for post in receiver.posts]


def test_the_standard_library_for_receivers_accepts_the_signature(tmp_path, secret):
    ca, cert = certificates(tmp_path)
    with webhook_receiver(cert) as receiver:
        Webhook(f"{receiver.url}/t\u00fcr 1?key=a%20b", secret, ca).emit(sent := event(name='"\u6a21\u62df"'))
        (distrustful := Webhook(receiver.url, secret)).emit(event())
    (post,) = receiver.posts
    verifier = standardwebhooks.Webhook(secret.read_text().strip())
    assert verifier.verify(post.body, post.headers)["name"] == sent.name
    assert (post.path, post.headers["webhook-id"]) == ("/t%C3%BCr%201?key=a%20b", sent.id)
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verifier.verify(post.body.replace(b"front", b"vault"), post.headers)
    assert "certificate" in distrustful.fault and secret.stat().st_mode & 0o077 == 0


def test_a_refusal_is_repeated_and_a_match_is_not(matcher, secret):
    with webhook_receiver() as receiver, door(matcher, sink := Webhook(receiver.url, secret)) as scene:
        receiver.status = 503
        match, refusal = scene.present(FIRST), scene.present(STRANGER)
        until(lambda: ids(receiver).count(refusal.id) > 1)
        receiver.status = 200
        until(lambda: not sink.fault)
    assert ids(receiver).count(match.id) == scene.pipeline.latency.undelivered == 1


@pytest.mark.parametrize("status", [302, 404])
def test_a_rejection_is_final_and_no_redirect_is_followed(secret, status, caplog):
    with webhook_receiver() as receiver:
        receiver.status = status
        (sink := Webhook(f"{receiver.url}/hook/hunter2", secret)).emit(event("no_match"))
        until(lambda: sink.undelivered)
        sink.close()
    assert len(receiver.posts) == sink.undelivered == 1
    assert f"HTTP {status}" in caplog.text and "hunter2" not in caplog.text


def never_answer(handler):
    handler.rfile.read(1)


def drip(handler):
    while True:
        handler.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        time.sleep(0.05)


@pytest.mark.parametrize("stall", [never_answer, drip])
def test_matches_do_not_wait_behind_a_refusal_that_gets_no_answer(matcher, secret, stall, monkeypatch):
    monkeypatch.setattr(network, "PATIENCE_S", 60)
    with webhook_receiver() as receiver, door(matcher, Webhook(receiver.url, secret)) as scene:
        receiver.stall = lambda handler, sent: sent["event"] == "match" or stall(handler)
        scene.present(STRANGER)
        until(lambda: receiver.posts)
        for hand in (FIRST, SECOND):
            match = scene.present(hand)
            until(lambda match=match: match.id in ids(receiver), 5)


@pytest.mark.parametrize("stall", [never_answer, drip])
def test_a_request_has_a_total_deadline_and_a_stuck_backlog_stays_a_fault(secret, stall, monkeypatch):
    monkeypatch.setattr(network, "PATIENCE_S", 0.3)
    with webhook_receiver() as receiver, closing(Webhook(receiver.url, secret)) as sink:
        receiver.stall = lambda handler, sent: sent["event"] == "match" or stall(handler)
        threading.Thread(target=sink.emit, args=[event("no_match")], daemon=True).start()
        until(lambda: len(receiver.posts) > 1, 10)
        sink.emit(match := event())
        assert match.id in ids(receiver) and sink.fault == "timed out"


def test_a_name_look_up_that_hangs_costs_the_match_and_no_more(secret, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: answered.wait(60) and [])
    with closing(Webhook("http://localhost", secret)) as sink:
        sink.emit(event())
        assert (sink.undelivered, sink.fault) == (1, "timed out")
    answered.set()


def test_a_run_on_files_loses_no_refusal_to_a_slow_receiver(secret, monkeypatch):
    monkeypatch.setattr(network, "BACKLOG", 1)
    sent = [replace(event("no_match"), source="file") for _ in range(4)]
    with webhook_receiver() as receiver, closing(Webhook(receiver.url, secret)) as sink:
        for refusal in sent:
            sink.emit(refusal)
    assert ids(receiver) == [refusal.id for refusal in sent]


def test_a_match_is_not_sent_once_it_is_old(secret, monkeypatch):
    connect = socket.create_connection
    old = (datetime.now(timezone.utc) - timedelta(seconds=0.8)).isoformat()
    with webhook_receiver() as receiver:
        monkeypatch.setattr(socket, "create_connection", lambda *where: time.sleep(0.3) or connect(*where))
        (sink := Webhook(receiver.url, secret)).emit(replace(event(), time=old))
    assert not receiver.posts and sink.undelivered == 1


def test_the_backlog_is_bounded(secret):
    sink = Webhook(f"http://127.0.0.1:{free_port()}", secret)
    for _ in range(BACKLOG + 5):
        sink.emit(event("no_match"))
    until(lambda: sink.fault)
    assert sink.undelivered == 5 and "refused" in sink.fault
    sink.close()
    assert sink.undelivered == BACKLOG + 5


@pytest.mark.parametrize(
    ("content", "mode", "words"),
    [("hunter2", 0o600, "base64"), ("", 0o600, "one line"), ("whsec_" + "A" * 44, 0o644, "chmod 600")],
)
def test_a_weak_or_exposed_secret_is_refused(secret, content, mode, words):
    secret_file(secret, content).chmod(mode)
    with pytest.raises(PalmEdgeError, match=words):
        Webhook("http://127.0.0.1", secret)

import json
import socket
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
import standardwebhooks
from door_scene import door
from output_support import certificates, event, free_port, secret_file, webhook_receiver
from terminal_stand_ins import FIRST, SECOND, STRANGER, until

from palm_edge.engines.errors import PalmEdgeError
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
        sink.tick()
    assert len(receiver.posts) == sink.undelivered == 1
    assert f"HTTP {status}" in caplog.text and "hunter2" not in caplog.text


def test_the_door_decides_on_while_a_receiver_hangs(matcher, secret, monkeypatch):
    with webhook_receiver() as receiver, door(matcher, Webhook(receiver.url, secret)) as scene:
        receiver.delay_s = 60
        first = scene.present(STRANGER)
        until(lambda: receiver.posts)
        assert scene.present(SECOND).event == "match" and ids(receiver) == [first.id]
        until(lambda: scene.pipeline.latency.undelivered)
    assert set(ids(receiver)) == {first.id}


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
    assert sink.undelivered == 5 and "refused" in sink.fault


@pytest.mark.parametrize(
    ("content", "mode", "words"),
    [("hunter2", 0o600, "base64"), ("", 0o600, "one line"), ("whsec_" + "A" * 44, 0o644, "chmod 600")],
)
def test_a_weak_or_exposed_secret_is_refused(secret, content, mode, words):
    secret_file(secret, content).chmod(mode)
    with pytest.raises(PalmEdgeError, match=words):
        Webhook("http://127.0.0.1", secret)

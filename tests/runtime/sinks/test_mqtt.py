"""Against a real Mosquitto on loopback."""

import time
from contextlib import ExitStack, closing

import pytest
from door_scene import door
from output_support import PASSWORD, Broker, event, events_in, needs_mosquitto, secret_file
from terminal_stand_ins import FIRST, SECOND, STRANGER, until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sinks.mqtt import Mqtt, default_topic

pytestmark = needs_mosquitto
ONLINE, OFFLINE = ("door/availability", "online"), ("door/availability", "offline")


def ids(heard):
    return [found["id"] for found in events_in(heard)]


def test_the_door_works_through_a_restart_of_the_broker(matcher, broker):
    with door(matcher, sink := Mqtt(broker.url, "door")) as scene:
        with broker.subscriber() as heard:
            until(lambda: ONLINE in heard)
            match, refusal = scene.present(FIRST), scene.present(STRANGER)
            until(lambda: ids(heard) == [match.id, refusal.id])
            assert (events_in(heard)[0]["name"], events_in(heard)[0]["terminal"]) == ("simulated-1", "front")
        broker.close()
        assert scene.present(SECOND).event == "match"
        until(lambda: scene.pipeline.latency.undelivered == 1 and sink.fault)
        broker.start()
        with broker.subscriber() as heard:
            until(lambda: ONLINE in heard)
            match = scene.present(FIRST)
            until(lambda: ids(heard) == [match.id])
    with broker.subscriber() as heard:
        until(lambda: heard)
    assert heard == [OFFLINE] and not scene.errors and not sink.fault


def test_a_refusal_outlasts_an_outage_and_a_match_does_not(broker):
    with closing(Mqtt(broker.url, "door")) as sink, ExitStack() as listening:
        broker.close()
        sink.emit(event())
        sink.emit(refusal := event("no_match"))
        until(lambda: sink.fault)
        with sink._connecting:  # Until the subscriber is there to hear it.
            broker.start()
            heard = listening.enter_context(broker.subscriber())
        until(lambda: ids(heard) == [refusal.id])


def test_a_match_sent_to_a_frozen_broker_never_comes_out(broker):
    with broker.subscriber() as heard, closing(Mqtt(broker.url, "door")) as sink:
        sink.tick()
        until(lambda: sink._connection)
        with broker.frozen():
            sink.emit(event())
        until(lambda: OFFLINE in heard)
        sink.emit(fresh := event())
        until(lambda: fresh.id in ids(heard))
    assert ids(heard) == [fresh.id] and sink.undelivered == 1


@pytest.mark.parametrize("outcome", ["match", "no_match"])
def test_an_event_on_a_topic_that_the_broker_denies_counts_as_lost(tmp_path, caplog, outcome):
    with (
        closing(Broker(tmp_path, access_list="topic readwrite door/availability")) as broker,
        closing(Mqtt(broker.url, "door")) as sink,
    ):
        for _ in range(25):  # More than may be in flight at once.
            sink.emit(event(outcome))
        until(lambda: sink.undelivered == 25, 5)
    assert "Not authorized" in sink.fault and "was not confirmed" in caplog.text


def test_the_broker_keeps_no_match_for_a_subscriber_that_is_away(broker):
    with broker.subscriber("lock"):
        pass
    with closing(Mqtt(broker.url, "door")) as sink:
        sink.emit(event())
        sink.emit(refusal := event("no_match"))
    time.sleep(2.1)
    with broker.subscriber("lock") as heard:
        until(lambda: refusal.id in ids(heard))
    assert ids(heard) == [refusal.id] and not sink.undelivered


@pytest.mark.parametrize("wrong", [None, "password", "ca", "cert"])
def test_tls_and_credentials(broker, tmp_path, caplog, wrong):
    password = secret_file(tmp_path / "password", f"\ufeff{PASSWORD}{'x' * (wrong == 'password')}\r\n")
    ca, cert = broker.ca if wrong != "ca" else None, broker.cert if wrong != "cert" else None
    address = f"mqtts://door@127.0.0.1:{broker.tls_port}"
    with (
        broker.subscriber() as heard,
        closing(Mqtt(address, default_topic("a/+#"), password, ca, cert)) as sink,
    ):
        sink.emit(event("no_match"))
        until(lambda: sink.fault if wrong else "palm-edge/a%2F%2B%23/event" in dict(heard))
    assert bool(sink.fault) == bool(wrong) == (not heard) and PASSWORD not in caplog.text
    assert {"password": "authorized", "ca": "certificate"}.get(wrong, "") in caplog.text


@pytest.mark.parametrize(
    ("address", "topic", "words"),
    [
        ("127.0.0.1", "door", "mqtts://HOST"),
        ("mqtt://127.0.0.1:port", "door", "mqtts://HOST"),
        (f"mqtt://door:{PASSWORD}@127.0.0.1", "door", "leave it out"),
        ("mqtt://127.0.0.1/door", "door", "no path"),
        ("mqtt://127.0.0.1", "doors/#", "cannot be a topic"),
    ],
)
def test_a_mistake_is_named(address, topic, words):
    with pytest.raises(PalmEdgeError, match=words) as caught:
        Mqtt(address, topic)
    assert PASSWORD not in str(caught.value)

"""Events over MQTT 5, with a topic that says whether the terminal is there."""

import hashlib
import math
import socket
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from urllib.parse import quote, unquote

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ...engines.errors import PalmEdgeError
from ..events import Event
from ..secret_files import load_identity, read_secret
from .base import STALE_S, encoded
from .network import Receiver, RejectedError, discard_unsent, seconds_until

KEEPALIVE_S = 10
MAX_TOPIC_LENGTH = 200


def default_topic(terminal: str) -> str:
    """Escaped, so that the terminal's id is one level and no wildcard."""
    return f"palm-edge/{quote(terminal, safe='', errors='replace')}"


class Mqtt(Receiver):
    """Every connection has a new client and a clean session, so that neither side can resend a match."""

    kind = "mqtt"

    def __init__(
        self,
        address: str,
        topic: str,
        password_file: Path | None = None,
        ca: Path | None = None,
        cert: Path | None = None,
    ) -> None:
        super().__init__(address, "mqtt", "mqtts", ca)
        topic = topic.rstrip("/")
        if not (0 < len(topic) <= MAX_TOPIC_LENGTH and topic.isprintable()) or {*"+#$"} & {*topic}:
            raise PalmEdgeError(
                f"{topic!r} cannot be a topic; give --mqtt-topic 1 to {MAX_TOPIC_LENGTH} characters, no +#$"
            )
        if self._url.path.strip("/"):
            raise PalmEdgeError("--mqtt takes no path; give the topic as --mqtt-topic")
        if password_file and not self._url.username:
            raise PalmEdgeError("a password needs a user; write --mqtt as mqtts://USER@HOST")
        if cert:
            if not self._tls:
                raise PalmEdgeError("--mqtt-cert needs TLS; begin the address with mqtts://")
            load_identity(self._tls, cert)
        self._events, self._availability = f"{topic}/event", f"{topic}/availability"
        self._password = read_secret(password_file) if password_file else None
        self._client: Client | None = None
        self._answers: SimpleQueue[tuple[ReasonCode, Properties | None] | None] = SimpleQueue()
        self._best_qos = 2

    def close(self) -> None:
        super().close()
        if client := self._client:
            with suppress(OSError):
                deadline = time.monotonic() + STALE_S
                self._publish(self._availability, b"offline", 1, deadline, retain=True)
                client.disconnect()
                self._answer(deadline)
            self._cut()

    def _send(self, event: Event, deadline: float) -> None:
        if event.event != "match":
            self._publish(self._events, encoded(event), 1, deadline)
            return
        # At QoS 2 Mosquitto holds a message until we release it, so one read after a stall goes nowhere.
        expiring = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        expiring.MessageExpiryInterval = math.ceil(STALE_S)
        self._publish(self._events, encoded(event), 2, deadline, properties=expiring)

    def _stay_connected(self, deadline: float) -> None:
        if self._client and self._client.is_connected() and self._answers.empty():
            return
        self._cut()
        try:
            client = self._client = self._new_client()
            client.connect_timeout = seconds_until(deadline)
            client.connect(self._host, self._url.port or (8883 if self._tls else 1883), KEEPALIVE_S)
            client.loop_start()
            self._best_qos = getattr(self._answer(deadline), "MaximumQoS", 2)
            self._publish(self._availability, b"online", 1, deadline, retain=True)
        except OSError as error:
            self._cut()
            raise OSError(error.strerror or str(error)) from None  # No event is to blame for it.
        self._note(None)

    def _new_client(self) -> Client:
        # A lasting id makes the broker end the old connection first, so its will cannot follow "online".
        name = "palmedge" + hashlib.sha256(self._events.encode()).hexdigest()[:15]
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTv5, reconnect_on_failure=False)
        answers = self._answers = SimpleQueue()
        client.on_connect = client.on_publish = lambda *details: answers.put(details[-2:])
        client.on_disconnect = lambda *_: answers.put(None)
        client.will_set(self._availability, b"offline", 1, retain=True)
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def _publish(
        self,
        topic: str,
        payload: bytes,
        qos: int,
        deadline: float,
        retain: bool = False,
        properties: Properties | None = None,
    ) -> None:
        assert self._client
        seconds_until(deadline)
        self._client.publish(topic, payload, min(qos, self._best_qos), retain, properties)
        self._answer(deadline)

    def _answer(self, deadline: float) -> Properties | None:
        try:
            answer = self._answers.get(timeout=max(deadline - time.monotonic(), 0))
        except Empty:
            self._cut()
            raise TimeoutError("timed out") from None
        if answer is None:
            self._cut()
            raise ConnectionError("the broker closed the connection")
        reason, properties = answer
        if reason.is_failure:
            raise RejectedError(f"the broker says: {reason}")
        return properties

    def _cut(self) -> None:
        """With no goodbye: nothing more is sent, the client's thread ends, and the will is published."""
        client, self._client = self._client, None
        if client and isinstance(link := client.socket(), socket.socket):
            discard_unsent(link)
            with suppress(OSError):  # Beneath TLS, whose state is that thread's.
                socket.socket.shutdown(link, socket.SHUT_RDWR)

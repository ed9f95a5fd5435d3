"""Events over MQTT 5, with a topic that says whether the terminal is there."""

import hashlib
import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from ...engines.errors import PalmEdgeError
from ..events import STALE_S, Event
from ..secret_files import load_identity, read_secret
from .base import encoded
from .mqtt_connection import Connection
from .network import NetworkSink, seconds_until

MAX_TOPIC_LENGTH = 200


def default_topic(terminal: str) -> str:
    """Escaped, so that the terminal's id is one level and no wildcard."""
    return f"palm-edge/{quote(terminal, safe='', errors='replace')}"


class Mqtt(NetworkSink):
    """Every connection has a new client and a clean session, so that neither side can resend a match."""

    kind, ports = "mqtt", (1883, 8883)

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
        self._connection: Connection | None = None
        self._connecting = threading.Lock()
        self._closed = False

    def close(self) -> None:
        super().close()
        with self._connecting:  # A connection that is being made must not outlive the sink.
            self._closed = True
        if (connection := self._connection) and connection.is_open:
            with suppress(OSError):
                deadline = time.monotonic() + STALE_S
                connection.deliver(self._availability, b"offline", 1, deadline, retain=True)
                connection.leave(deadline)
            connection.cut()

    def _send(self, event: Event, deadline: float) -> None:
        if not self._connection:
            raise ConnectionError("the sink is closed")
        if event.event == "match":
            # At QoS 2 Mosquitto holds a message until we release it, so one read after a stall goes nowhere.
            self._connection.deliver(self._events, encoded(event), 2, deadline, expiry_s=math.ceil(STALE_S))
        else:
            self._connection.deliver(self._events, encoded(event), 1, deadline)

    def _stay_connected(self, deadline: float) -> bool:
        if not self._connecting.acquire(timeout=seconds_until(deadline)):
            raise TimeoutError("timed out")
        try:
            if self._closed or (self._connection and self._connection.is_open):
                return False
            # A lasting id makes the broker end the old connection first, so its will cannot follow "online".
            connection = self._new_connection(
                "palmedge" + hashlib.sha256(self._events.encode()).hexdigest()[:15]
            )
            connection.will_set(self._availability, b"offline", 1, retain=True)
            try:
                connection.open(self._host, self._port, deadline)
                connection.deliver(self._availability, b"online", 1, deadline, retain=True)
            except OSError as error:
                connection.cut()
                raise OSError(error.strerror or str(error)) from None  # No event is to blame for it.
            self._connection = connection
            return True
        finally:
            self._connecting.release()

    def _probe(self, deadline: float) -> None:
        connection = self._new_connection("")  # The terminal's own id would push it off the broker.
        try:
            connection.open(self._host, self._port, deadline)
            connection.leave(deadline)
        finally:
            connection.cut()

    def _new_connection(self, client_id: str) -> Connection:
        connection = Connection(client_id)
        if self._url.username:
            connection.username_pw_set(unquote(self._url.username), self._password)
        if self._tls:
            connection.tls_set_context(self._tls)
        return connection

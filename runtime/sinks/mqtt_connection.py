"""One MQTT 5 connection, on which any thread may publish and wait for the broker's verdict."""

import socket
import threading
import time
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from .network import RejectedError, cut, seconds_until

KEEPALIVE_S = 10
CONNECT = 0  # The key of the answer to CONNECT. No message has this id.
FIRST_FAILURE_CODE = 0x80


class Connection(Client):
    """It never reconnects, so nothing that it was given can be sent twice or late."""

    def __init__(self, client_id: str) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5, reconnect_on_failure=False)
        self.is_open = True
        self._best_qos, self._release_by = 2, 0.0
        self._answers: dict[int, tuple[ReasonCode, Properties | None]] = {}
        self._answered = threading.Condition()
        self.on_connect = lambda *details: self._note_answer(CONNECT, *details[-2:])
        self.on_publish = lambda *details: self._note_answer(*details[-3:])
        self.on_disconnect = lambda *_: self._note_closed()

    def open(self, host: str, port: int, deadline: float) -> None:
        self.connect_timeout = seconds_until(deadline)
        self.connect(host, port, KEEPALIVE_S)
        self.loop_start()
        self._best_qos = getattr(self._wait_for(CONNECT, deadline), "MaximumQoS", 2)

    def deliver(
        self, topic: str, payload: bytes, qos: int, deadline: float, retain: bool = False, expiry_s: int = 0
    ) -> None:
        """Publish, and raise unless the broker has accepted the message by the monotonic `deadline`."""
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        if expiry_s:
            properties.MessageExpiryInterval = expiry_s
        if qos == 2:
            self._release_by = deadline
        seconds_until(deadline)
        self._wait_for(
            self.publish(topic, payload, min(qos, self._best_qos), retain, properties).mid, deadline
        )

    def leave(self, deadline: float) -> None:
        """Disconnect in good order, so that the broker drops the will."""
        self.disconnect()
        with self._answered:
            self._answered.wait_for(lambda: not self.is_open, deadline - time.monotonic())

    def cut(self) -> None:
        """With no goodbye: nothing more is sent, the client's thread ends, and the will is published."""
        self._note_closed()
        if isinstance(link := self.socket(), socket.socket):
            cut(link)

    def _wait_for(self, message_id: int, deadline: float) -> Properties | None:
        with self._answered:
            self._answered.wait_for(
                lambda: message_id in self._answers or not self.is_open, deadline - time.monotonic()
            )
            answer = self._answers.pop(message_id, None)
        if answer is None:
            self.cut()
            seconds_until(deadline)
            raise ConnectionError("the broker closed the connection")
        reason, properties = answer
        if reason.is_failure:
            raise RejectedError(f"the broker says: {reason}")
        return properties

    def _note_answer(self, message_id: int, *answer: Any) -> None:
        with self._answered:
            self._answers[message_id] = answer
            self._answered.notify_all()

    def _note_closed(self) -> None:
        with self._answered:
            self.is_open = False
            self._answered.notify_all()

    def _handle_pubrec(self) -> MQTTErrorCode:
        """paho ignores a PUBREC's reason and has no callback for it, so a refusal would look like success."""
        packet = self._in_packet["packet"]
        message_id, code = int.from_bytes(packet[:2], "big"), packet[2] if len(packet) > 2 else 0
        if code >= FIRST_FAILURE_CODE and message_id in self._out_messages:
            reason = ReasonCode(PacketTypes.PUBREC, identifier=code)
            return self._do_on_publish(message_id, reason, Properties(PacketTypes.PUBREC))  # type: ignore[no-untyped-call]
        if time.monotonic() > self._release_by:  # This process was paused, and the match is stale.
            return MQTTErrorCode.MQTT_ERR_CONN_LOST
        return super()._handle_pubrec()

"""Delivery over a network: a match arrives at once or never, and a refusal may wait."""

import ipaddress
import logging
import socket
import ssl
import struct
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from ...engines.errors import PalmEdgeError
from ..events import Event
from .base import STALE_S, Sink, age_s

PATIENCE_S = 3.0
RETRY_S = 2.0
BACKLOG, KEEP_S = 256, 600.0

log = logging.getLogger(__name__)


class RejectedError(OSError):
    """The receiver is there and does not want this event, so repeating it is of no use."""


class Receiver(Sink, ABC):
    """`fault` says why the last attempt failed. The address is never shown whole, as it may be a secret."""

    kind: str

    def __init__(self, address: str, plain: str, secure: str, ca: Path | None) -> None:
        self.fault: str | None = None
        self.next_tick = 0.0
        self._url = parse_url(address, self.kind, plain, secure)
        self._host = str(self._url.hostname)
        self._refusals: deque[Event] = deque()
        self._tls = trusting(ca) if self._url.scheme == secure else None
        if ca and not self._tls:
            raise PalmEdgeError(f"--{self.kind}-ca needs TLS; begin the address with {secure}://")
        if not (self._tls or is_loopback(self._host)):
            log.warning("%s to %s is not encrypted; prefer %s://", self.kind, self._host, secure)

    @abstractmethod
    def _send(self, event: Event, deadline: float) -> None:
        """Raises unless the receiver has taken the event by the monotonic `deadline`."""

    def _stay_connected(self, deadline: float) -> None:
        """For protocols that hold a connection between events."""

    def emit(self, event: Event) -> None:
        if event.event == "match":
            self._attempt(event, STALE_S - age_s(event))
        else:
            self._refusals.append(event)
            if not self.fault:
                self.tick()
        while len(self._refusals) > BACKLOG:
            self._give_up()

    def tick(self) -> None:
        while self._refusals and age_s(self._refusals[0]) > KEEP_S:
            self._give_up()
        if not self._refusals:
            self._attempt(None, PATIENCE_S)
        elif self._attempt(self._refusals[0], PATIENCE_S):
            self._refusals.popleft()
        # One at a time, so that a match never waits behind the backlog.
        self.next_tick = time.monotonic() + (0 if self._refusals and not self.fault else RETRY_S)

    def close(self) -> None:
        self.undelivered += len(self._refusals)

    def _give_up(self) -> None:
        self._refusals.popleft()
        self.undelivered += 1

    def _attempt(self, event: Event | None, seconds: float) -> bool:
        """Whether the event is done with."""
        deadline = time.monotonic() + seconds
        try:
            self._stay_connected(deadline)
            if event:
                self._send(event, deadline)
                self._note(None)
        except (OSError, HTTPException) as error:
            self._note(describe(error))
            if event is None or (event.event != "match" and not isinstance(error, RejectedError)):
                return False
            self.undelivered += 1
            log.warning("%s: %s %s was not confirmed, and is not repeated", self.kind, event.event, event.id)
        return True

    def _note(self, fault: str | None) -> None:
        if fault != self.fault:
            log.warning("%s to %s %s", self.kind, self._host, f"fails: {fault}" if fault else "works again")
        self.fault = fault


def describe(error: Exception) -> str:
    if isinstance(error, HTTPException) and not isinstance(error, OSError):
        return "the answer is not HTTP"  # Its text would be the other side's bytes.
    return getattr(error, "strerror", None) or str(error)


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def discard_unsent(connection: socket.socket) -> None:
    """Else the kernel goes on sending after the close, and a healed network delivers an old match."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def parse_url(address: str, kind: str, plain: str, secure: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(address.strip())
        if url.scheme in (plain, secure) and url.hostname and url.hostname.encode("idna") and url.port != 0:
            if url.password is not None:
                raise PalmEdgeError(f"other users could see a password in --{kind}; leave it out")
            return url
    raise PalmEdgeError(
        f"--{kind} is not a usable address; write it as {secure}://HOST or {plain}://HOST:PORT"
    )


def trusting(ca: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise PalmEdgeError(f"{ca} cannot be used ({error.strerror}); name a PEM certificate") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Delivery over a network: a match arrives at once or never, and a refusal may wait."""

import ipaddress
import logging
import socket
import ssl
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from queue import Empty, SimpleQueue
from urllib.parse import SplitResult, urlsplit

from ...engines.errors import PalmEdgeError
from ..events import STALE_S, Event
from .base import Sink

PATIENCE_S = 3.0
RETRY_S = 2.0
GRACE_S = 0.1  # For an attempt to end by its own timeout, and close its connection first.
BACKLOG, KEEP_S = 256, 600.0

log = logging.getLogger(__name__)


class RejectedError(OSError):
    """The receiver is there and does not want this event, so repeating it is of no use."""


class NetworkSink(Sink, ABC):
    """Sends a match at once, and everything else from a second thread, so no match waits behind a retry.

    The address is never shown whole, as it may be a secret.
    """

    ports: tuple[int, int]
    """The usual port without TLS, and with."""

    def __init__(self, address: str, plain: str, secure: str, ca: Path | None) -> None:
        self.next_tick = 0.0
        self._url = parse_url(address, self.kind, plain, secure)
        self._host = str(self._url.hostname)
        self._tls = trusting(ca) if self._url.scheme == secure else None
        self._port = self._url.port or self.ports[bool(self._tls)]
        if ca and not self._tls:
            raise PalmEdgeError(f"--{self.kind}-ca needs TLS; begin the address with {secure}://")
        if not (self._tls or is_loopback(self._host)):
            log.warning("%s to %s is not encrypted; prefer %s://", self.kind, self._host, secure)
        self._backlog: deque[Event] = deque()
        self._last_fault: str | None = None
        self._backlog_fault: str | None = None
        self._closing = False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._work_off_backlog, name=self.kind, daemon=True)

    @property
    def fault(self) -> str | None:
        """Why the last attempt failed, or why the backlog is stuck."""
        return self._last_fault or self._backlog_fault

    @abstractmethod
    def _send(self, event: Event, deadline: float) -> None:
        """Raises unless the receiver has taken the event by the monotonic `deadline`. Two threads call it."""

    def _stay_connected(self, deadline: float) -> bool:
        """For protocols that hold a connection between events. True if a new one was made."""
        return False

    def check(self) -> None:
        """Raises unless the receiver can be reached. No event is sent."""
        try:
            self._probe(time.monotonic() + PATIENCE_S)
        except OSError as error:
            raise PalmEdgeError(
                f"{self.kind} to {self._host} fails ({describe(error)}); check its address and credentials"
            ) from None

    def _probe(self, deadline: float) -> None:
        with socket.create_connection((self._host, self._port), seconds_until(deadline)) as link:
            if self._tls:
                self._tls.wrap_socket(link, server_hostname=self._host).close()

    def tick(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def emit(self, event: Event) -> None:
        self.tick()
        if event.event == "match":
            self._attempt(event, event.seconds_left)
            return
        with self._change:
            self._backlog.append(event)
            self._expire()
            self._change.notify_all()
            if event.source != "live":  # A run on files waits for a working receiver, and so loses nothing.
                self._change.wait_for(lambda: not self._backlog or self._backlog_fault)

    def close(self) -> None:
        with self._change:
            self._closing = True
            self._change.notify_all()
            self._change.wait_for(lambda: not self._backlog or self._backlog_fault, STALE_S)
            self.undelivered += len(self._backlog)
            self._backlog.clear()

    def _work_off_backlog(self) -> None:
        while True:
            with self._change:
                self._expire()
                event = self._backlog[0] if self._backlog else None
                if self._closing and not event:
                    return
            stuck_on = self._attempt(event, PATIENCE_S)
            with self._change:
                self._backlog_fault = stuck_on
                if not stuck_on and self._backlog and self._backlog[0] is event:
                    self._backlog.popleft()
                self._change.notify_all()
                self._change.wait_for(self._has_work, RETRY_S)

    def _has_work(self) -> bool:
        return not self._backlog_fault if self._backlog else self._closing

    def _expire(self) -> None:
        while self._backlog and (len(self._backlog) > BACKLOG or self._backlog[0].age_s > KEEP_S):
            self._backlog.popleft()
            self.undelivered += 1

    def _attempt(self, event: Event | None, seconds: float) -> str | None:
        """Returns the fault if the attempt is worth repeating. With no event, it only connects."""
        deadline = time.monotonic() + seconds

        def deliver() -> None:
            if self._stay_connected(deadline):
                self._note(None)
            if event:
                self._send(event, deadline)
                self._note(None)

        try:
            finish_by(deadline, deliver)
        except (OSError, HTTPException) as error:
            self._note(describe(error))
            if event is None or (event.event != "match" and not isinstance(error, RejectedError)):
                return describe(error)
            with self._change:
                self.undelivered += 1
            log.warning("%s: %s %s was not confirmed, and is not repeated", self.kind, event.event, event.id)
        return None

    def _note(self, fault: str | None) -> None:
        if fault != self._last_fault:
            log.warning("%s to %s %s", self.kind, self._host, f"fails: {fault}" if fault else "works again")
        self._last_fault = fault


def finish_by(deadline: float, work: Callable[[], None]) -> None:
    """Stop waiting for `work` at the deadline, even in a name look-up, which no socket timeout covers."""
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def run() -> None:
        try:
            work()
        except Exception as error:
            outcome.put(error)
        else:
            outcome.put(None)

    threading.Thread(target=run, name="delivery", daemon=True).start()
    try:
        error = outcome.get(timeout=max(deadline - time.monotonic(), 0) + GRACE_S)
    except Empty:
        raise TimeoutError("timed out") from None
    if error:
        raise error


def describe(error: Exception) -> str:
    if isinstance(error, HTTPException) and not isinstance(error, OSError):
        return "the answer is not HTTP"  # Its text would be the other side's bytes.
    return getattr(error, "strerror", None) or str(error)


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def cut(link: socket.socket) -> None:
    """End a connection from any thread, and drop its unsent bytes: a healed network would deliver them."""
    with suppress(OSError):
        link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.socket.shutdown(link, socket.SHUT_RDWR)  # Beneath TLS, whose state is another thread's.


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

"""Events as HTTP POSTs, signed in the manner of Standard Webhooks."""

import base64
import hmac
import secrets
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import quote, urlunsplit

from ...engines.errors import PalmEdgeError
from ..events import Event
from ..secret_files import read_secret
from .base import encoded
from .network import NetworkSink, RejectedError, cut, seconds_until

PREFIX = "whsec_"
MIN_KEY_BYTES = 24
WORTH_REPEATING = (408, 429)


def signing_key(path: Path) -> bytes:
    secret = read_secret(path, new=PREFIX + base64.b64encode(secrets.token_bytes(32)).decode())
    with suppress(ValueError):
        if len(key := base64.b64decode(secret.removeprefix(PREFIX), validate=True)) >= MIN_KEY_BYTES:
            return key
    raise PalmEdgeError(
        f"{path} must hold {PREFIX} and {MIN_KEY_BYTES} or more bytes in base64; delete it to have one made"
    )


class Webhook(NetworkSink):
    """It follows no redirect and uses no proxy, and the clock is checked between connecting and sending."""

    kind, ports = "webhook", (80, 443)

    def __init__(self, address: str, secret_file: Path, ca: Path | None = None) -> None:
        super().__init__(address, "http", "https", ca)
        if self._url.username:
            raise PalmEdgeError(
                "--webhook takes no user name, as the signature authenticates it; leave it out"
            )
        target = urlunsplit(("", "", self._url.path or "/", self._url.query, ""))
        self._target = quote(target, safe="%/?:@!$&'()*+,;=", errors="surrogateescape")
        self._key = signing_key(secret_file)

    def _send(self, event: Event, deadline: float) -> None:
        timeout = seconds_until(deadline)
        connection = (
            HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
            if self._tls
            else HTTPConnection(self._host, self._port, timeout=timeout)
        )
        with closing(connection):
            connection.connect()
            link, body = connection.sock, encoded(event)
            # A socket's timeout starts afresh with every byte, so an answer that drips would never meet it.
            timer = threading.Timer(seconds_until(deadline), cut, [link])
            timer.start()
            try:
                connection.request("POST", self._target, body, self._headers(event, body))
                with connection.getresponse() as response:
                    status = response.status
            except (OSError, HTTPException):
                cut(link)
                seconds_until(deadline)
                raise
            finally:
                timer.cancel()
        if status >= 300:
            raise (OSError if status >= 500 or status in WORTH_REPEATING else RejectedError)(f"HTTP {status}")

    def _headers(self, event: Event, body: bytes) -> dict[str, str]:
        sent = str(int(time.time()))
        signature = hmac.digest(self._key, f"{event.id}.{sent}.".encode() + body, "sha256")
        return {
            "content-type": "application/json",
            "user-agent": "palm-edge",
            "webhook-id": event.id,
            "webhook-timestamp": sent,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }

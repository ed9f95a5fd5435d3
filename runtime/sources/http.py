"""What an HTTP address serves: a live stream, one snapshot a request, or a recording.

FFmpeg hides the headers that tell these apart, and some servers accept only one client. So the one
request is made here, and a stream's bytes are piped on to FFmpeg.
"""

import select
import socket
import ssl
import string
import threading
import time
import urllib.request
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from pathlib import PurePosixPath
from typing import Any, cast
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import cv2
import numpy as np

from ...engines.errors import PalmEdgeError
from ..geometry import Image
from .addresses import without_secrets
from .capture import STALL_S, Capture, OpenCvCapture
from .streams import OPEN_TIMEOUT_S, open_with_ffmpeg
from .video import VIDEO_SUFFIXES

CHUNK_BYTES = 65536
MAX_SNAPSHOT_BYTES = 32 * 2**20
SNAPSHOT_PERIOD_S = 1 / 15
JPEG_START, TRANSPORT_STREAM_START = b"\xff\xd8", b"\x47"
NETWORK_ERRORS = (OSError, HTTPException, ValueError)


class HttpSource:
    """Makes its first request at once, and keeps the answer for the first `connect`."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._parts = urlsplit(url)
        except ValueError:
            raise PalmEdgeError(f"{without_secrets(url)} is not a usable address; check it") from None
        self._target = self._parts._replace(netloc=self._parts.netloc.rpartition("@")[2]).geturl()
        self._target = quote(self._target, safe=string.punctuation, errors="surrogateescape")
        self._opener = self._new_opener()
        answer = self.request(OPEN_TIMEOUT_S)
        self._pending: tuple[HTTPResponse, bytes] | None = answer
        self.is_recording = self._kind_of(*answer) == "recording"
        if self.is_recording:
            self.close()

    def connect(self) -> Capture:
        (response, start), self._pending = self._pending or self.request(OPEN_TIMEOUT_S), None
        if (kind := self._kind_of(response, start)) == "stream":
            return PipedStream(response, start, self.url)
        response.close()
        if kind == "recording":
            raise PalmEdgeError(f"{without_secrets(self.url)} now serves a recording; check the camera")
        return Snapshots(self)

    def close(self) -> None:
        if self._pending:
            self._pending[0].close()
            self._pending = None

    def request(self, timeout_s: float) -> tuple[HTTPResponse, bytes]:
        """The response, and the first bytes of its body."""
        try:
            request = urllib.request.Request(self._target, headers={"Cache-Control": "no-cache"})
            response = self._opener.open(request, timeout=timeout_s)
            return response, response.read(len(JPEG_START))
        except NETWORK_ERRORS as error:
            # Other texts may quote the address, and its password with it.
            cause = getattr(getattr(error, "reason", error), "strerror", None) or "no usable answer"
            cause = f"HTTP {error.code}" if isinstance(error, HTTPError) else cause
            label = without_secrets(self.url)
            raise PalmEdgeError(f"{label} will not open ({cause}); check its address and password") from None

    def _new_opener(self) -> urllib.request.OpenerDirector:
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if (user := self._parts.username) is not None:
            site = f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}/"
            passwords.add_password(None, site, unquote(user), unquote(self._parts.password or ""))
        # Cameras sign their own certificates, and FFmpeg checks none for the other protocols either.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=tls),
            urllib.request.HTTPDigestAuthHandler(passwords),
            urllib.request.HTTPBasicAuthHandler(passwords),
        )

    def _kind_of(self, response: HTTPResponse, start: bytes) -> str:
        declared, ends = response.headers.get_content_maintype(), response.length is not None
        named_video = PurePosixPath(self._parts.path).suffix.lower() in VIDEO_SUFFIXES
        if declared == "image" or (ends and start == JPEG_START and declared != "video" and not named_video):
            return "snapshot"
        return "recording" if ends and declared != "multipart" else "stream"


class Snapshots(Capture):
    """Asks for one picture after another."""

    def __init__(self, source: HttpSource) -> None:
        self._source, self._picture, self._due = source, b"", 0.0

    def grab(self) -> bool:
        time.sleep(max(self._due - time.monotonic(), 0))
        self.received = time.monotonic()  # The picture may be as old as the request.
        self._due = self.received + SNAPSHOT_PERIOD_S
        response, start = self._source.request(STALL_S)
        with response, suppress(*NETWORK_ERRORS):
            self._picture = start + response.read(MAX_SNAPSHOT_BYTES)
            return True
        return False

    def decode(self) -> Image | None:
        with suppress(cv2.error):
            return cast(Image | None, cv2.imdecode(np.frombuffer(self._picture, np.uint8), cv2.IMREAD_COLOR))
        return None

    def close(self) -> None:
        self._picture = b""


class PipedStream(OpenCvCapture):
    def __init__(self, response: HTTPResponse, start: bytes, url: str) -> None:
        self._outlet, inlet = socket.socketpair()
        inlet.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHUNK_BYTES)
        # A stall is the pump's to notice. http.client has no public way to shorten the timeout.
        cast(Any, response.fp).raw._sock.settimeout(STALL_S)
        self._drained_at = time.monotonic()
        # FFmpeg knows MJPEG by its first boundary, before which some cameras send an empty line.
        arguments = response, start.lstrip(b"\r\n"), inlet
        threading.Thread(target=self._pump, args=arguments, name="http", daemon=True).start()
        try:
            video = open_with_ffmpeg(f"pipe:{self._outlet.fileno()}", url, read_timeout_s=0)
        except BaseException:
            self._outlet.close()
            raise
        super().__init__(video, has_timestamps=start.startswith(TRANSPORT_STREAM_START))

    def grab(self) -> bool:
        grabbed, self.received = super().grab(), self._drained_at
        return grabbed

    def close(self) -> None:
        super().close()
        self._outlet.close()

    def _pump(self, response: HTTPResponse, chunk: bytes, inlet: socket.socket) -> None:
        """Ends when the server stalls or hangs up, or the capture is closed."""
        with suppress(*NETWORK_ERRORS), response, inlet:
            waiting = select.poll()
            waiting.register(response, select.POLLIN)
            while True:
                inlet.sendall(chunk)
                if not waiting.poll(0):
                    self._drained_at = time.monotonic()
                if not (chunk := response.read1(CHUNK_BYTES)):
                    return

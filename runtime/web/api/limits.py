"""How much may be uploaded, and how often."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ....engines.errors import PalmEdgeError

MB = 10**6
HELD_BYTES = 256 * MB


class RefusedError(PalmEdgeError):
    """A request that is turned down with an HTTP status of its own."""

    def __init__(self, status: int, message: str, retry_s: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {} if retry_s is None else {"Retry-After": str(math.ceil(retry_s))}


class RateLimit:
    """A token bucket that holds one minute's worth. Each upload is a chance of a false match."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left, self._at = float(per_minute), time.monotonic()

    def take(self) -> None:
        now, per_s = time.monotonic(), self._per_minute / 60
        self._left, self._at = min(self._left + (now - self._at) * per_s, self._per_minute), now
        if self._left < 1:
            message = f"this token may upload {self._per_minute} times a minute; wait, then send it again"
            raise RefusedError(429, message, (1 - self._left) / per_s)
        self._left -= 1


class MemoryBudget:
    """Bounds the bytes of all the uploads that are arriving or waiting their turn."""

    def __init__(self) -> None:
        self._held = 0

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        if self._held + size > HELD_BYTES:
            raise RefusedError(503, "too many uploads are under way; send it again in a moment", 1)
        self._held += size
        try:
            yield
        finally:
            self._held -= size

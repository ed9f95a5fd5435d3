"""The one interface through which anything leaves a terminal, and the plainest uses of it."""

import math
from typing import TYPE_CHECKING, BinaryIO

from ...engines.errors import PalmEdgeError
from ..events import Event, Preview

if TYPE_CHECKING:
    from ..gallery import Gallery


def encoded(event: Event) -> bytes:
    """A file name that is not UTF-8 comes out as JSON escapes."""
    return event.to_json().encode(errors="backslashreplace")


def may_open(event: Event, allow_print_only: bool) -> bool:
    """True for a match that is fresh, and that rests on veins unless the print alone is allowed."""
    has_evidence = event.evidence == "print_and_veins" or allow_print_only
    return event.event == "match" and has_evidence and event.seconds_left > 0


class Sink:
    """Every call comes from a thread that serves this sink alone, so it may block without harm to others.

    An exception stops the terminal. A sink that can do without its receiver catches its own.
    """

    wants_views = False
    wants_late_matches = False
    """Only for a sink that keeps a record, and can open no door."""
    next_tick = math.inf
    undelivered = 0
    kind = ""
    """Set on a sink whose receiver can be lost. The health check lists its `fault` under this name."""

    @property
    def fault(self) -> str | None:
        """Why the receiver cannot be reached, if it cannot. Any thread may ask."""
        return None

    @property
    def is_stuck(self) -> bool:
        """True if the watchdog should restart the process. Any thread may ask."""
        return False

    def use_gallery(self, gallery: "Gallery") -> None:
        """Called first, on the sinks that the settings name, as those open before the gallery does."""

    def emit(self, event: Event) -> None:
        """Called once per presentation, in order."""

    def show(self, view: Preview) -> None:
        """Called per frame if `wants_views`. With live cameras, a slow sink gets only the newest."""

    def fail(self) -> None:
        """Called when recognition begins to fail, even if the hand in view has had its event."""

    def tick(self) -> None:
        """Called once, between other calls, when `time.monotonic()` has reached `next_tick`."""

    def close(self) -> None:
        """Called last, however the terminal ends."""


class JsonLines(Sink):
    """`stream` should be unbuffered: then a closed pipe leaves nothing behind to fail again at exit."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def emit(self, event: Event) -> None:
        try:
            self._stream.write(encoded(event) + b"\n")
        except OSError as error:
            raise PalmEdgeError(f"events cannot be written ({error.strerror}); check their reader") from None


class Audit(Sink):
    wants_late_matches = True

    def __init__(self, gallery: "Gallery") -> None:
        self._gallery = gallery

    def emit(self, event: Event) -> None:
        self._gallery.audit(
            event.event,
            event.person_id or event.refused_id or event.name,
            event.reason,
            event.source,
            event.terminal,
        )

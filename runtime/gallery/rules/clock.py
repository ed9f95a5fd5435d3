"""Whether this machine's clock can be believed."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

MAX_SKEW_S = 300
NOTE_EVERY_S = 60
HARDWARE_CLOCKS = Path("/sys/class/rtc")
MAX_HARDWARE_GAP_S = 15 * 3600
"""A hardware clock may keep local time."""
_TIME_ERROR = 5


class Clock:
    """It remembers the latest time that it has shown, in a file's time stamp."""

    def __init__(self, state_folder: Path) -> None:
        self._file = state_folder / "latest-time"
        self._was_set = False

    def doubt(self, now: float, last_change: float) -> str | None:
        """Why `now` cannot be trusted, if it cannot. `last_change` is the gallery's."""
        if now < max(last_change, self._latest()) - MAX_SKEW_S:
            return "it is behind a time that was recorded earlier"
        # Once it is set it stays so, and a hardware clock is slow to read.
        self._was_set = self._was_set or not is_guessing()
        if not self._was_set:
            return "no hardware clock agrees with it, and no time server has set it since the machine started"
        return None

    def note(self, reset: bool = False) -> None:
        now = time.time()
        if reset or now > self._latest() + NOTE_EVERY_S:
            with suppress(OSError):
                self._file.touch()
                os.utime(self._file, (now, now))

    def _latest(self) -> float:
        try:
            return self._file.stat().st_mtime
        except OSError:
            return 0.0


def is_guessing() -> bool:
    """True on a board that went on from the time at which it was switched off."""
    try:
        clocks = list(HARDWARE_CLOCKS.iterdir())
    except OSError:  # Not Linux, or a container, whose host keeps the time.
        return False
    return not (is_synchronised() or any(map(_has_kept_time, clocks)))


def _has_kept_time(hardware_clock: Path) -> bool:
    """One with no battery starts afresh after a power cut, while the system resumes from a saved time."""
    try:
        return abs(int((hardware_clock / "since_epoch").read_text()) - time.time()) < MAX_HARDWARE_GAP_S
    except (OSError, ValueError):
        return False


def is_synchronised() -> bool:
    # A zeroed `struct timex` asks for the state and sets nothing.
    return ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) not in (-1, _TIME_ERROR)

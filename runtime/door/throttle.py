"""Repeated failures slow further attempts: each one is a chance of a false match."""

import math

FREE_FAILURES = 4
MAX_WAIT_S = 30.0
FORGET_S = 300.0


class Throttle:
    """After the free failures the wait doubles from 2 s. A match, or a long calm, clears the count."""

    def __init__(self) -> None:
        self._failures = 0
        self._failed_at = -math.inf

    def holds(self, time: float) -> bool:
        excess = min(self._failures - FREE_FAILURES, 16)
        return excess > 0 and time < self._failed_at + min(2.0**excess, MAX_WAIT_S)

    def note(self, matched: bool, time: float) -> None:
        if matched or time - self._failed_at > FORGET_S:
            self._failures = 0
        if not matched:
            self._failures += 1
            self._failed_at = time

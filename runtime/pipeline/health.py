"""Whether the loop, the cameras and recognition are working. The loop writes; any thread may read."""

import logging
import math
import time

from ...engines.errors import PalmEdgeError

LOST_S = 1.0
HUNG_S = 2.0
FAILING_S = 5.0
LOG_EVERY_S = 10.0

log = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self._step_at = self._frame_at = self._ir_at = time.monotonic()
        self._failing_since, self._logged_at = math.inf, -math.inf

    @property
    def loop_hung(self) -> bool:
        return time.monotonic() - self._step_at > HUNG_S

    @property
    def camera_lost(self) -> bool:
        return self._step_at - self._frame_at > LOST_S

    @property
    def ir_lost(self) -> bool:
        return self._frame_at - self._ir_at > LOST_S

    @property
    def failing(self) -> bool:
        return self._failing_since < math.inf

    @property
    def beyond_recovery(self) -> bool:
        """True once every frame has failed for so long that only a restart is likely to help."""
        return time.monotonic() - self._failing_since > FAILING_S

    def note_step(self) -> None:
        self._step_at = time.monotonic()

    def note_frame(self, lacks_ir: bool) -> None:
        self._frame_at = time.monotonic()
        if not lacks_ir:
            self._ir_at = self._frame_at

    def note_success(self) -> None:
        self._failing_since = math.inf

    def note_failure(self, error: PalmEdgeError) -> None:
        now = time.monotonic()
        self._failing_since = min(self._failing_since, now)
        if now - self._logged_at > LOG_EVERY_S:
            self._logged_at = now
            log.warning("%s", error)

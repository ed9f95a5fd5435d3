"""The reader's light and buzzer: what an access panel asks for, and the terminal's own guidance."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..events import Event, Preview
from ..recognition.problems import Problem
from .base import Sink

if TYPE_CHECKING:
    from .gpio import OutputLine

OFF, TONE = "off", "tone"
STEP_S = 0.05  # Half of OSDP's unit of time.
GUIDANCE_S = 0.5
# The colours in which each of the two LEDs is lit.
LIT = {"led_red": ("red", "amber", "magenta", "white"), "led_green": ("green", "amber", "cyan", "white")}


@dataclass(frozen=True)
class Pattern:
    """Alternates between two colours, or between a tone and silence, from the moment it is made."""

    on: str
    lasts_s: float = math.inf
    on_s: float = 1.0
    off_s: float = 0.0
    off: str = OFF
    began: float = field(default_factory=time.monotonic)

    def is_running(self, now: float) -> bool:
        return now - self.began < self.lasts_s

    def at(self, now: float) -> str:
        period_s = self.on_s + self.off_s
        is_on = period_s and max(now - self.began, 0) % period_s < self.on_s
        return (self.on if is_on else self.off) if self.is_running(now) else OFF


DARK, ENDED = Pattern(OFF), Pattern(OFF, 0)


class Indicator(Sink):
    """`lines` are by setting: `led_red`, `led_green` and `buzzer`. With none, only the page shows it.

    A panel decides who enters, so with one, green and the buzzer are the panel's alone. It sets
    `permanent`, `temporary` and `sound` from its own thread.
    """

    def __init__(self, lines: Mapping[str, "OutputLine"], has_panel: bool) -> None:
        self._lines, self._has_panel = lines, has_panel
        self.permanent, self.temporary, self.sound = DARK, ENDED, ENDED
        self._outcome = self._guidance = ENDED
        self._levels = dict.fromkeys(lines, False)
        self._is_decided = False
        self.wants_views = bool(lines)
        self.next_tick = 0 if lines else math.inf

    def state(self) -> dict[str, Any]:
        """For the page, which cannot follow each blink."""
        light, sound = self._light(now := time.monotonic()), self.sound
        phases = [colour for colour, lasts_s in ((light.on, light.on_s), (light.off, light.off_s)) if lasts_s]
        return {
            "light": next((colour for colour in phases if colour != OFF), OFF),
            "blinking": len(set(phases)) > 1,
            "buzzer": sound.is_running(now),
        }

    def emit(self, event: Event) -> None:
        self._is_decided = event.event != "retry"
        self._guidance = ENDED
        if event.event == "no_match":  # A panel never hears of these.
            self._outcome, sound = Pattern("red", 1.5), Pattern(TONE, 0.6, 0.1, 0.1)
        elif event.event == "match" and not self._has_panel:
            self._outcome, sound = Pattern("green", 1.5), Pattern(TONE, 0.2)
        else:
            self._outcome = sound = ENDED
        if not self._has_panel:
            self.sound = sound
        self.tick()

    def show(self, view: Preview) -> None:
        """Steady amber while a palm is being read, and blinking amber while the hand has to move."""
        if view.reading is None or view.reading.problem is Problem.NO_PALM:
            self._is_decided = False
        elif not self._is_decided:
            now = time.monotonic()
            began = self._guidance.began if self._guidance.is_running(now) else now
            off_s = 0.2 if view.reading.problem else 0
            self._guidance = Pattern("amber", now - began + GUIDANCE_S, 0.2, off_s, began=began)

    def tick(self) -> None:
        colour = self._light(now := time.monotonic()).at(now)
        for name, line in self._lines.items():
            level = colour in LIT[name] if name in LIT else self.sound.at(now) == TONE
            if level != self._levels[name]:
                line.set(level)
                self._levels[name] = level
            self.next_tick = now + STEP_S

    def close(self) -> None:
        for line in self._lines.values():
            line.close()

    def _light(self, now: float) -> Pattern:
        passing = self.temporary, self._outcome, self._guidance
        return next((pattern for pattern in passing if pattern.is_running(now)), self.permanent)

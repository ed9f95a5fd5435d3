"""Reading a pair without ever slipping, unasked, from print and veins to the print alone."""

from collections import Counter
from dataclasses import dataclass, replace

from .geometry import Box
from .recognition.problems import Problem
from .recognition.reading import Reading
from .recognition.recognizer import Recognizer
from .sources import Pair


@dataclass(frozen=True)
class PairReader:
    recognizer: Recognizer
    expects_ir: bool
    allow_print_only: bool = False

    def read(self, pair: Pair, follow: Box | None = None, follow_ir: Box | None = None) -> Reading:
        reading = self.recognizer.read(pair.rgb, pair.ir, follow, follow_ir)
        if self.allow_print_only and reading.problem is Problem.NO_VEINS:
            again = self.recognizer.read(pair.rgb, None, follow)
            return replace(again, stage_ms=dict(Counter(reading.stage_ms) + Counter(again.stage_ms)))
        if self.expects_ir and pair.ir is None and reading.template and not self.allow_print_only:
            return replace(reading, template=None, problem=Problem.NO_VEINS)
        return reading

"""What the recogniser made of one frame or pair."""

from dataclasses import dataclass, field, replace

from ..geometry import Box
from .problems import Problem
from .template import Template


@dataclass(frozen=True)
class Reading:
    """Exactly one of `template` and `problem` is set. `quality` (0 to 1) ranks a presentation's frames."""

    template: Template | None = None
    problem: Problem | None = None
    box: Box | None = None
    ir_box: Box | None = None
    quality: float = 0.0
    stage_ms: dict[str, float] = field(default_factory=dict)
    ir_quality: float = 0.0
    """From 0 to 1: how much of the infrared palm is in view, and how plainly its veins show."""

    def at_full_size(self) -> "Reading":
        """For where a small palm will not do, as in enrolment."""
        if self.template and self.template.is_small:
            return replace(self, template=None, problem=Problem.TOO_FAR)
        return self

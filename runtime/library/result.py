"""The answer to one photo or presentation, with all that is needed to explain it."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from ..events import Event
from ..geometry import Box, Image
from ..images import ImageLike, load_image
from ..matcher import verdict as reasons
from ..recognition.reading import Reading
from .drawing import annotated

ASK = "ask whoever looks after this system"
ADVICE = {
    reasons.UNKNOWN_PALM: "Not recognised: show the hand that was enrolled, flat and open",
    reasons.NOT_ENROLLED: "Nobody is enrolled under that name",
    reasons.AMBIGUOUS: "This palm is like more than one person's: try again",
    reasons.VEINS_REQUIRED: "Use the same cameras as at enrolment, with or without infrared",
    reasons.NOT_IN_GROUP: "You have no access here",
    reasons.REMOVED: f"Your enrolment was removed: {ASK}",
    reasons.SUSPENDED: f"Your access is suspended: {ASK}",
    reasons.NOT_YET_VALID: "Your access has not begun yet",
    reasons.EXPIRED: f"Your access has expired: {ASK}",
    reasons.OUTSIDE_HOURS: "You have no access at this hour",
    reasons.HOLIDAY: "You have no access on a holiday",
    reasons.CLOCK_UNTRUSTED: f"The clock here is wrong: {ASK}",
}


@dataclass(frozen=True, kw_only=True)
class Result(Event):
    """True only if someone is admitted: then `name` is set, and otherwise `reason` and `advice`.

    The boxes are in the pixels of the upright image.
    """

    box: Box | None = None
    ir_box: Box | None = None

    @staticmethod
    def explain(values: dict[str, Any], reading: Reading | None) -> "Result":
        """From an event's fields, and the reading that it is about."""
        if values["reason"] and not values["advice"]:
            values = values | {"advice": ADVICE.get(values["reason"], f"Refused: {ASK}")}
        return Result(**values, box=reading.box, ir_box=reading.ir_box) if reading else Result(**values)

    def __bool__(self) -> bool:
        return self.event == "match"

    def draw(self, image: ImageLike) -> Image:
        """A BGR copy of the image, with the palm's box and the name or the advice."""
        return annotated(load_image(image), self.box, self.event, self.name or self.advice or "")

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        boxes = {"box": self.box and asdict(self.box), "ir_box": self.ir_box and asdict(self.ir_box)}
        return {"admitted": bool(self), **vars(self), **boxes}

    def to_event(self) -> Event:
        """As a terminal would report it."""
        values = {each.name: getattr(self, each.name) for each in fields(Event)}
        values["advice"] = self.advice if self.event == "retry" else None
        return Event(**values)

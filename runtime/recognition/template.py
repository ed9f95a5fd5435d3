"""What is kept of a palm: a descriptor and line codes, never an image."""

from dataclasses import dataclass

import numpy as np

from ...engines.errors import PalmEdgeError
from ..geometry import Floats

DESCRIPTOR_SIZE = 512
# Part of every model id. Change it with anything that changes what a template holds.
RECIPE = "ternary 24x24 line codes, 1"


@dataclass(frozen=True, eq=False)
class Template:
    """`descriptor` has unit length and serves the shortlist; the codes confirm a candidate.

    One that `is_small` comes from a palm of few pixels. It can be matched, but not enrolled.
    """

    model_id: str
    descriptor: Floats
    print_code: bytes
    vein_code: bytes = b""
    is_small: bool = False
    companions: tuple["Template", ...] = ()
    """Other models' templates of the same hand in the same frames, while a gallery changes model."""

    @property
    def has_veins(self) -> bool:
        return bool(self.vein_code)

    def to_bytes(self) -> bytes:
        """Everything but the model id, which whoever stores templates keeps beside them."""
        if self.is_small:
            raise PalmEdgeError("this palm is too small in the picture to enrol; come closer")
        levels = np.round(self.descriptor * (127 / np.abs(self.descriptor).max())).astype(np.int8)
        return bytes(levels) + len(self.print_code).to_bytes(2, "little") + self.print_code + self.vein_code

    @classmethod
    def from_bytes(cls, model_id: str, data: bytes) -> "Template":
        start = DESCRIPTOR_SIZE + 2
        end = start + int.from_bytes(data[DESCRIPTOR_SIZE:start], "little")
        if len(data) < end or not any(data[:DESCRIPTOR_SIZE]):
            raise PalmEdgeError("this template is damaged; enrol the palm again")
        levels = np.frombuffer(data, np.int8, DESCRIPTOR_SIZE).astype(np.float32)
        return cls(model_id, levels / np.linalg.norm(levels), data[start:end], data[end:])

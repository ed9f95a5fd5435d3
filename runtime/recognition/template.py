"""What is kept of a palm: a descriptor and line codes, never an image."""

import math
from dataclasses import dataclass

import numpy as np

from ...engines.errors import PalmEdgeError
from ..geometry import Floats

DESCRIPTOR_SIZE = 512
# In the stored length of the print's code: two bytes of `covered` and `dirt` follow that length.
HAS_SKIN = 0x8000


@dataclass(frozen=True, eq=False)
class Template:
    """`descriptor` has unit length and serves the shortlist; the codes confirm a candidate.

    One that `is_small` comes from a palm of few pixels. It can be matched, but not enrolled.
    `covered` is the share of the palm under marks, and `dirt` the share of its texture that is the
    camera window's.
    """

    model_id: str
    descriptor: Floats
    print_code: bytes
    vein_code: bytes = b""
    is_small: bool = False
    covered: float = 0.0
    dirt: float = 0.0
    crease_contrast: float = 0.0
    """Of a probe for a model of release 0.1. It is not stored."""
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
        skin = bytes(
            math.ceil(255 * share - 1e-6) for share in (self.covered, self.dirt) if self.covered or self.dirt
        )
        length = (len(self.print_code) + HAS_SKIN * bool(skin)).to_bytes(2, "little")
        return bytes(levels) + length + skin + self.print_code + self.vein_code

    @classmethod
    def from_bytes(cls, model_id: str, data: bytes) -> "Template":
        has_skin, length = divmod(
            int.from_bytes(data[DESCRIPTOR_SIZE : DESCRIPTOR_SIZE + 2], "little"), HAS_SKIN
        )
        start = DESCRIPTOR_SIZE + 2 + 2 * has_skin
        end = start + length
        if len(data) < end or not any(data[:DESCRIPTOR_SIZE]):
            raise PalmEdgeError("this template is damaged; enrol the palm again")
        levels = np.frombuffer(data, np.int8, DESCRIPTOR_SIZE).astype(np.float32)
        covered, dirt = (level / 255 for level in data[start - 2 : start]) if has_skin else (0, 0)
        return cls(
            model_id, levels / np.linalg.norm(levels), data[start:end], data[end:], False, covered, dirt
        )

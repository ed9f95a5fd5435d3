"""Why a frame gave no template."""

from enum import Enum


class Problem(str, Enum):
    NO_PALM = "no_palm"
    TOO_FAR = "too_far"
    TOO_CLOSE = "too_close"
    CUT_OFF = "cut_off"
    BLURRED = "blurred"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    BACK_OF_HAND = "back_of_hand"
    HAND_CLOSED = "hand_closed"
    COVERED = "covered"
    DIRTY_GLASS = "dirty_glass"
    NO_VEINS = "no_veins"
    IR_IS_COPY = "ir_is_copy"

    @property
    def advice(self) -> str:
        """What the person at the camera can do about it."""
        return ADVICE[self]


ADVICE = {
    Problem.NO_PALM: "Show your open palm to the camera",
    Problem.TOO_FAR: "Come closer",
    Problem.TOO_CLOSE: "Move your hand further away",
    Problem.CUT_OFF: "Move your hand to the middle",
    Problem.BLURRED: "Hold your hand still",
    Problem.TOO_DARK: "Too dark: add light",
    Problem.TOO_BRIGHT: "Too bright: move your hand out of the glare",
    Problem.BACK_OF_HAND: "Turn your hand over",
    Problem.HAND_CLOSED: "Open your hand",
    Problem.COVERED: "Your palm is covered or marked: take off any glove, or show your other hand",
    Problem.DIRTY_GLASS: "The camera's window needs cleaning",
    Problem.NO_VEINS: "The infrared camera cannot see your palm",
    Problem.IR_IS_COPY: "The infrared source shows a colour picture",
}

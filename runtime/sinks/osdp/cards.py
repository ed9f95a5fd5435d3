"""From a person's card number to the bits that a panel expects."""

import re
from dataclasses import dataclass

from ....engines.errors import PalmEdgeError

# The bits of the facility code and of the number, in HID's H10301, H10306, H10304 and H10302.
WIEGAND = {"26": (8, 16), "34": (16, 16), "37": (16, 19), "37-no-facility": (0, 35)}
MAX_RAW_BITS = 128


@dataclass(frozen=True)
class CardFormat:
    """`facility` is for the cards that name none."""

    facility_bits: int
    number_bits: int
    has_parity: bool
    facility: int | None = None

    @classmethod
    def named(cls, name: str, facility: int | None = None) -> "CardFormat":
        raw = re.fullmatch(r"raw:([1-9][0-9]{0,2})", name)
        if name in WIEGAND:
            found = cls(*WIEGAND[name], True, facility)
        elif raw and int(raw[1]) <= MAX_RAW_BITS:
            found = cls(0, int(raw[1]), False, facility)
        else:
            raise PalmEdgeError(
                f"{name!r} is no card format; set --osdp-format to {', '.join(WIEGAND)}, "
                f"or raw:BITS with up to {MAX_RAW_BITS}"
            )
        if facility is not None and (facility >> found.facility_bits or not found.facility_bits):
            raise PalmEdgeError(f"format {name} has no room for facility {facility}; check --osdp-facility")
        return found

    @property
    def bits(self) -> int:
        return self.facility_bits + self.number_bits + 2 * self.has_parity

    def encode(self, card: str) -> bytes:
        """First bit first, padded with zeros. A card that does not fit raises: cut, it is someone else's."""
        value = self._payload(card)
        if self.has_parity:
            width = self.facility_bits + self.number_bits
            half = (width + 1) // 2  # An odd width's middle bit counts in both halves.
            even, odd = (value >> (width - half)).bit_count() % 2, 1 - (value % 2**half).bit_count() % 2
            value = even << (width + 1) | value << 1 | odd
        return (value << -self.bits % 8).to_bytes((self.bits + 7) // 8, "big")

    def _payload(self, card: str) -> int:
        code, _, number = card.rpartition(":")
        facility = int(code) if code else self.facility
        if self.facility_bits and facility is None:
            raise PalmEdgeError("the card has no facility code; write FACILITY:NUMBER or add --osdp-facility")
        if code and not self.facility_bits:
            raise PalmEdgeError("the card has a facility code and the format has none; check --osdp-format")
        if (facility or 0) >> self.facility_bits or int(number) >> self.number_bits:
            raise PalmEdgeError(f"the card does not fit in {self.bits} bits; check it and --osdp-format")
        return (facility or 0) << self.number_bits | int(number)

    def is_same(self, card: str, other: str) -> bool:
        """True if both name one card, as 12:345 and 345 do where the facility is 12."""
        first, second = ((self.facility, *map(int, text.split(":")))[-2:] for text in (card, other))
        return first == second

"""What a person, a group or a card may be called."""

import re
import unicodedata
from collections.abc import Iterable

from ...engines.errors import PalmEdgeError

MAX_NAME_LENGTH = 200
MAX_GROUPS = 64
_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_OVERRIDES = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
# Variation selectors, fillers and blanks, which Unicode does not class as format characters.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_PLAIN = dict.fromkeys(map(ord, "\u00b4\u02bc\u2018\u2019\u2032"), "'") | dict.fromkeys(
    range(0x2010, 0x2016), "-"
)


def clean_name(text: str, kind: str = "name") -> str:
    """One spelling per name: macOS folders hold accents decomposed, and keyboards type them composed."""
    if not isinstance(text, str):
        raise PalmEdgeError(f"a {kind} is text, not {type(text).__name__}; put it in quotes")
    name = unicodedata.normalize("NFC", text.strip()[: 4 * MAX_NAME_LENGTH])
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise PalmEdgeError(f"a {kind} must have 1 to {MAX_NAME_LENGTH} characters")
    for letter in name:
        if (
            unicodedata.category(letter) in _UNPRINTABLE
            or unicodedata.bidirectional(letter) in _DIRECTION_OVERRIDES
        ):
            raise PalmEdgeError(f"the {kind} {name!r} holds the control character {letter!r}; leave it out")
    return name


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing, invisible characters or typographic variants."""
    if not name.isascii():
        folded = unicodedata.normalize(
            "NFKC", unicodedata.normalize("NFKC", name.translate(_PLAIN)).casefold()
        )
        shown = "".join(c for c in folded if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", shown))
    return "".join(name.lower().split())


def clean_groups(groups: Iterable[str]) -> tuple[str, ...]:
    if not isinstance(groups, Iterable):
        raise PalmEdgeError(f"groups are a list of names, not {type(groups).__name__}")
    cleaned = {clean_name(group, "group") for group in ([groups] if isinstance(groups, str) else groups)}
    if len(cleaned) > MAX_GROUPS:
        raise PalmEdgeError(f"{len(cleaned)} groups are too many; the limit is {MAX_GROUPS}")
    return tuple(sorted(cleaned))


def clean_card(text: str) -> str:
    """As it is printed on the card, leading zeros included."""
    if not (isinstance(text, str) and re.fullmatch(r"(\d{1,10}:)?\d{1,39}", text.strip(), re.ASCII)):
        raise PalmEdgeError(f"{text!r} is not a card number; give its digits as text, or FACILITY:NUMBER")
    return text.strip()

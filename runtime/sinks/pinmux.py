"""Whether a Jetson's pin can drive at all. JetPack 6 accepts every write to a pin that cannot."""

import re
from contextlib import suppress
from pathlib import Path

PIN_CONTROLLERS = Path("/sys/kernel/debug/pinctrl")


def is_tristated(line_name: str) -> bool | None:
    """None if that cannot be told, as by any user but root. The line PAC.06 is the pad `..._pac6`."""
    if port := re.fullmatch(r"(P[A-Z]+)\.(\d+)", line_name):
        pad = rf"_{port[1].lower()}{int(port[2])}\):[^(]*?\btristate=(\d)"
        with suppress(OSError):
            for table in PIN_CONTROLLERS.glob("*/pinconf-groups"):
                if found := re.search(pad, table.read_text()):
                    return found[1] == "1"
    return None

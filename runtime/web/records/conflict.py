"""The refusal of a change that would undo a colleague's unawares."""

from ....engines.errors import PalmEdgeError


class ConflictError(PalmEdgeError):
    """`stored` holds the field as the colleague left it. `change` is such as "the card to '7'"."""

    def __init__(self, stored: dict[str, object], change: str) -> None:
        super().__init__(
            f"a colleague changed {change} meanwhile, so nothing was saved; save again to overrule them"
        )
        self.stored = stored

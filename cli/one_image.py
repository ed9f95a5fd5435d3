"""What `identify` and `verify` have in common: one still, one event, one exit code."""

from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.library.palms import Palms
from ..runtime.matcher.verdict import NOT_ENROLLED
from ..runtime.settings import Settings
from .process import standard_output

EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}


def decide_on_image(settings: Settings, image: Path, ir: Path | None, claimed: str | None) -> int:
    with Palms(settings=settings, create=False) as palms:
        result = palms.identify(image, ir) if claimed is None else palms.verify(claimed, image, ir)
        if result.reason == NOT_ENROLLED:
            raise PalmEdgeError(f"{claimed!r} is not enrolled; `palm-edge gallery list` shows who is")
        standard_output(settings.json).emit(result.to_event())
    return EXIT_CODES[result.event]

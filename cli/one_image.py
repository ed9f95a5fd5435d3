"""What `identify` and `verify` have in common: one still, one event, one exit code."""

import json
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.gallery.names import clean_name
from ..runtime.library.inputs import pair_of
from ..runtime.library.palms import Palms
from ..runtime.matcher import explanation
from ..runtime.matcher.verdict import NOT_ENROLLED
from ..runtime.pair_reader import PairReader
from ..runtime.settings import Settings
from .process import standard_output

EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}


def decide_on_image(
    settings: Settings, image: Path, ir: Path | None, claimed: str | None, explain: bool = False
) -> int:
    with Palms(settings=settings, create=False) as palms:
        result = palms.identify(image, ir) if claimed is None else palms.verify(claimed, image, ir)
        if result.reason == NOT_ENROLLED:
            raise PalmEdgeError(f"{claimed!r} is not enrolled; `palm-edge gallery list` shows who is")
        standard_output(settings.json).emit(result.to_event())
        if explain and claimed:
            matcher = palms.matcher
            reading = PairReader(matcher.recognizer, bool(ir), matcher.allow_print_only).read(
                pair_of(image, ir)
            )
            print_explanation(explanation.explain(matcher, clean_name(claimed), reading), settings.json)
    return EXIT_CODES[result.event]


def print_explanation(found: explanation.Explanation, as_json: bool) -> None:
    if as_json:
        checks = {kind: check._asdict() for kind, check in found.checks.items()}
        print(
            json.dumps(
                {"event": "explanation", "checks": checks, "quality": found.quality, "cure": found.cure}
            )
        )
        return
    for kind, (score, threshold) in found.checks.items():
        print(f"{kind:<18}{score:.3f}, {'passes' if score >= threshold else 'needs'} {threshold:.3f}")
    for camera, quality in found.quality.items():
        print(f"{camera + ' quality':<18}{quality:.2f} of 1")
    print(found.cure)

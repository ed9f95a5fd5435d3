"""The two ways of `palm-edge enroll`: one person, or a folder of people."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engines.errors import PalmEdgeError
from ..runtime.enrolment.guided import Enrolment, NoUsablePalmError, gather
from ..runtime.enrolment.photos import palms_in, people_in, require_pairs
from ..runtime.gallery.names import clean_name
from ..runtime.matcher import Matcher
from ..runtime.recognition.template import Template
from ..runtime.sources.stills import Still
from .display import Display, printable
from .options.terminal import open_cameras
from .terminal_setup import open_matcher

EXIT_SOME_FAILED, EXIT_NO_PALM = 2, 3

log = logging.getLogger(__name__)


def enroll_person(flags: Mapping[str, Any]) -> int:
    name, samples, hands = clean_name(flags["name"]), flags["samples"], 1 + flags["both_hands"]
    with (
        open_cameras(flags, seed=1, visits_each=samples) as source,
        open_matcher(flags, create=True) as matcher,
    ):
        if matcher.gallery.index().palms_of(name):
            log.info("%s is enrolled already, so this palm joins that person and their groups", name)
        try:
            if source.stills:
                palms = palms_in(matcher.recognizer, source, samples, hands)
            else:
                live = source.origin == "live"
                enrolment = Enrolment(
                    matcher.recognizer, samples, hands, flags["timeout_s"] if live else math.inf
                )
                palms = gather(enrolment, source, [Display(stderr=True, narrate=live)])
        except NoUsablePalmError as error:
            log.error("error: %s", printable(error))
            return EXIT_NO_PALM
        store(matcher, name, palms, flags["group"] or ())
    if len(palms) < hands:
        log.warning("only one hand was seen; enrol %s again with the other", name)
    return 0


def enroll_folder(flags: Mapping[str, Any], folder: Path) -> int:
    """One person's trouble holds up nobody else, and a second run takes only those still missing."""
    people, failed = people_in(folder), 0
    samples, hands = flags["samples"], 1 + flags["both_hands"]
    with open_matcher(flags, create=True) as matcher:
        enrolled = {person.name for person in matcher.gallery.people()}
        for written, photo_sets in people.items():
            try:
                name = clean_name(written)
                if name in enrolled:
                    print(f"Skipped {name}: already enrolled")
                    continue
                require_pairs(folder, [still for stills in photo_sets for still in stills])
                palms = []
                for stills in photo_sets:
                    palms += palms_in(matcher.recognizer, map(Still.read, stills), samples, hands)
                store(matcher, name, palms, flags["group"] or ())
            except PalmEdgeError as error:
                log.error("error: %s", printable(f"{written}: {error}"))
                failed += 1
    print(f"{len(people) - failed} of {len(people)} people are enrolled")
    return EXIT_SOME_FAILED if failed else 0


def store(matcher: Matcher, name: str, palms: Sequence[Sequence[Template]], groups: Sequence[str]) -> None:
    for stored, palm in enumerate(palms):
        try:
            matcher.enroll(name, palm, groups)
        except PalmEdgeError as error:
            if not stored:
                raise
            # A repeated import would skip this name, and the palm would stay missing.
            rest = f"only {stored} of {len(palms)} palms were stored, so add the rest with `enroll NAME`"
            raise PalmEdgeError(f"{rest}: {error}") from None
        kind = "print and veins" if palm[0].has_veins else "print only"
        print(f"Enrolled {name}: {len(palm)} sample{'s' * (len(palm) > 1)} of one palm, {kind}", flush=True)

"""The two ways of `palm-edge enroll`: one person, or a folder of people."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.enrolment.guided import Enrolment, NoUsablePalmError, gather
from ..runtime.enrolment.photos import palms_in, people_in, require_pairs
from ..runtime.gallery.names import clean_name
from ..runtime.matcher import Matcher
from ..runtime.recognition.template import Template
from ..runtime.settings import Settings
from ..runtime.sources.stills import Still
from ..runtime.terminal.parts import open_cameras, open_matcher
from .display import Display, printable

EXIT_SOME_FAILED, EXIT_NO_PALM = 2, 3

log = logging.getLogger(__name__)


def enroll_person(settings: Settings, name: str) -> int:
    name, samples, hands = clean_name(name), settings.samples, 1 + settings.both_hands
    with (
        open_cameras(settings, seed=1, visits_each=samples) as source,
        open_matcher(settings, create=True) as matcher,
    ):
        if matcher.gallery.index().palms_of(name):
            log.info("%s is enrolled already, so this palm joins that person and their groups", name)
        try:
            if source.stills:
                palms = palms_in(matcher.recognizer, source, samples, hands)
            else:
                live = source.origin == "live"
                enrolment = Enrolment(
                    matcher.recognizer, samples, hands, settings.timeout_s if live else math.inf
                )
                palms = gather(enrolment, source, [Display(stderr=True, narrate=live)])
        except NoUsablePalmError as error:
            log.error("error: %s", printable(error))
            return EXIT_NO_PALM
        store(matcher, name, palms, settings.group or ())
    if len(palms) < hands:
        log.warning("only one hand was seen; enrol %s again with the other", name)
    return 0


def enroll_folder(settings: Settings, folder: Path) -> int:
    """One person's trouble holds up nobody else, and a second run takes only those still missing."""
    people, failed = people_in(folder), 0
    samples, hands = settings.samples, 1 + settings.both_hands
    with open_matcher(settings, create=True) as matcher:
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
                store(matcher, name, palms, settings.group or ())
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

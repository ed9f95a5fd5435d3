"""The two ways of `palm-edge enroll`: one person, or a folder of people."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.enrolment.folder import people_in, require_corresponding_names
from ..runtime.enrolment.guided import Enrolment, NoUsablePalmError, gather
from ..runtime.enrolment.photos import palms_in
from ..runtime.gallery import Person
from ..runtime.gallery.edit import check_name
from ..runtime.gallery.names import clean_groups, clean_name
from ..runtime.matcher import Matcher
from ..runtime.recognition.template import Template
from ..runtime.settings import Settings
from ..runtime.sources import Source
from ..runtime.terminal.parts import open_cameras, open_matcher
from .display import Display, printable

EXIT_SOME_FAILED, EXIT_NO_PALM = 2, 3

log = logging.getLogger(__name__)


def enroll_person(settings: Settings, name: str, add_palm: bool) -> int:
    name = clean_name(name)
    with open_cameras(settings, seed=1, visits_each=settings.samples) as source:
        if source.stills and settings.camera and settings.ir:
            require_corresponding_names(Path(settings.camera), Path(settings.ir))
        with open_matcher(settings, create=not add_palm) as matcher:
            known = matcher.gallery.index().find(name)
            check_name(name, known, add_palm, settings.group or ())  # Before anyone holds up a hand.
            try:
                palms = capture(settings, matcher, source)
            except NoUsablePalmError as error:
                log.error("error: %s", printable(error))
                return EXIT_NO_PALM
            person = store(matcher, known.id if known else name, palms, settings.group or (), add_palm)
    if add_palm and not set(settings.group or ()) <= set(person.groups):
        log.warning("--add-palm changes no group; `palm-edge gallery groups` does")
    if len(palms) < 1 + settings.both_hands:
        log.warning("only one hand was seen; enrol the other with --add-palm")
    return 0


def capture(settings: Settings, matcher: Matcher, source: Source) -> list[list[Template]]:
    samples, hands = settings.samples, 1 + settings.both_hands
    if source.stills:
        return palms_in(matcher.recognizer, source, samples, hands)
    live = source.origin == "live"
    enrolment = Enrolment(matcher.recognizer, samples, hands, settings.timeout_s if live else math.inf)
    return gather(enrolment, source, [Display(stderr=True, narrate=live)])


def enroll_folder(settings: Settings, folder: Path, include_removed: bool) -> int:
    """One person's trouble holds up nobody else, and a second run takes only those still missing."""
    people, failed, removed = people_in(folder), 0, 0
    with open_matcher(settings, create=True) as matcher:
        index, revocations = matcher.gallery.index(), matcher.gallery.revocations()
        for files in people:
            try:
                name = clean_name(files.name)
                files.require_one_entry()
                alike = index.named_like(name)
                was_removed = (
                    any(map(revocations.lost_a_palm, alike)) if alike else revocations.removed_under(name)
                )
                if any(person.palms for person in alike):
                    print(f"Skipped {name}: already enrolled")
                elif was_removed and not include_removed:
                    print(f"Skipped {name}: was removed; --include-removed enrols them again")
                    removed += 1
                else:
                    palms = files.palms(matcher.recognizer, settings.samples, settings.both_hands)
                    store(matcher, name, palms, settings.group or ())
            except (PalmEdgeError, PermissionError) as error:
                log.error("error: %s", printable(f"{files.name}: {error}"))
                failed += 1
    print(f"{len(people) - failed - removed} of {len(people)} people are enrolled")
    return EXIT_SOME_FAILED if failed else 0


def store(
    matcher: Matcher, name: str, palms: list[list[Template]], groups: Sequence[str], add_palm: bool = False
) -> Person:
    person = matcher.enroll_palms(name, palms, groups, add_palm=add_palm)
    for palm in person.palm_records[-len(palms) :]:
        kind = "print and veins" if palm.has_veins else "print only"
        count = f"{palm.samples} sample{'s' * (palm.samples > 1)}"
        print(f"Enrolled {person.name}: {count} of one palm, {kind}", flush=True)
    # A first palm takes on a staff list's record, which a namesake must not do unnoticed.
    if not add_palm and (inherited := sorted({*person.groups} - {*clean_groups(groups)})):
        print(f"{person.name} was listed already, and is in {', '.join(inherited)}", flush=True)
    return person

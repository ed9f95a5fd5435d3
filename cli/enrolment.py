"""The two ways of `palm-edge enroll`: one person, or a folder of people."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.enrolment.folder import people_in
from ..runtime.enrolment.guided import NoUsablePalmError
from ..runtime.gallery import Palm, Person
from ..runtime.gallery.names import clean_groups, clean_name
from ..runtime.library.palms import Palms, open_to_enrol
from ..runtime.settings import Settings
from ..runtime.terminal.parts import open_matcher
from .display import Display, printable

EXIT_SOME_FAILED, EXIT_NO_PALM = 2, 3

log = logging.getLogger(__name__)


def enroll_person(settings: Settings, name: str, add_palm: bool) -> int:
    name, groups = clean_name(name), settings.group or ()
    with open_to_enrol(settings) as source, Palms(settings=settings, create=not add_palm) as palms:
        known = palms.gallery.index().find(name)
        sinks = [] if source.stills else [Display(stderr=True, narrate=source.origin == "live")]
        try:
            person = palms.enroll(name, source, groups=groups, add_palm=add_palm, sinks=sinks)
        except NoUsablePalmError as error:
            log.error("error: %s", printable(error))
            return EXIT_NO_PALM
    had = {palm.id for palm in known.palm_records} if known else set()
    report(person, [palm for palm in person.palm_records if palm.id not in had], None if add_palm else groups)
    if add_palm and not set(groups) <= set(person.groups):
        log.warning("--add-palm changes no group; `palm-edge gallery groups` does")
    return 0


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
                    person = matcher.enroll_palms(name, palms, settings.group or ())
                    report(person, person.palm_records, settings.group or ())
            except (PalmEdgeError, PermissionError) as error:
                log.error("error: %s", printable(f"{files.name}: {error}"))
                failed += 1
    print(f"{len(people) - failed - removed} of {len(people)} people are enrolled")
    return EXIT_SOME_FAILED if failed else 0


def report(person: Person, palms: Sequence[Palm], groups: Sequence[str] | None) -> None:
    """`groups` are those that were asked for, or None for one more palm."""
    for palm in palms:
        kind = "print and veins" if palm.has_veins else "print only"
        count = f"{palm.samples} sample{'s' * (palm.samples > 1)}"
        print(f"Enrolled {person.name}: {count} of one palm, {kind}", flush=True)
    # A first palm takes on a staff list's record, which a namesake must not do unnoticed.
    if groups is not None and (inherited := sorted({*person.groups} - {*clean_groups(groups)})):
        print(f"{person.name} was listed already, and is in {', '.join(inherited)}", flush=True)

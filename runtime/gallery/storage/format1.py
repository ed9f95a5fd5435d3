"""Reads format 1 into today's records. The first change then stores them as format 2."""

import json
from collections.abc import Mapping

from ....engines.files import digest
from ..records import Descriptor, Head, ModelSnapshot, Page, Palm, Person, split_page

# The SHA-256 of model.json as 0.1.0 bundled it. A copy with any other has a site's own thresholds.
RELEASED_MODELS = {
    "79888e30eabfaca9f072259aaab53a1c21a358f9922361e1efb01125466e726e",
    "15e9b6840f95fd527b33e06560ba7914c2fa028036fbcfb494f871599ca76605",
}


def read_head(data: bytes) -> Head:
    old = json.loads(data)
    snapshots = {}
    if files := old["model_files"]:
        is_released = old["bundled_name"] or any(kept in RELEASED_MODELS for _, kept in files.values())
        snapshots[old["model_id"]] = ModelSnapshot(files, is_custom=not is_released)
    return Head(
        old["gallery_id"],
        old["revision"],
        old["pages"],
        old["removed"],
        old["model_id"],
        snapshots=snapshots,
        outage_hours=old["outage_hours"],
        format=1,
    )


def read_pages(head: Head, contents: Mapping[str, bytes]) -> dict[str, Page]:
    """These pages hold a row per palm, and one person's palms may lie on two."""
    people: dict[str, Person] = {}
    members: dict[str, list[str]] = {reference: [] for reference in contents}
    descriptors = {}
    for page, data in contents.items():
        for row, scale, levels in zip(*split_page(data), strict=True):
            reference, person_id, name, groups, samples, has_veins, enrolled = row
            # From the reference, so that a palm has the same id in the gallery and in its backups.
            palm_id = digest(f"palm {reference}".encode())[:16]
            palm = Palm(palm_id, str(head.model_id), reference, samples, has_veins, enrolled)
            descriptors[reference] = Descriptor(float(scale), levels)
            if person_id not in people:
                people[person_id] = Person(person_id, name, tuple(groups), enrolled, ())
                members[page].append(person_id)
            person = people[person_id]
            palms = (*person.palm_records, palm)
            people[person_id] = person._replace(enrolled=min(person.enrolled, enrolled), palm_records=palms)
    return {page: Page.of([people[each] for each in ids], descriptors) for page, ids in members.items()}

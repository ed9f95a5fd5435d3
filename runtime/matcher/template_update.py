"""Moving a palm to the gallery's new model, from the presentations that open the door anyway.

The new samples decide nothing until they replace the old ones, and each is vouched for by the samples that
the person enrolled with, never by another new one. So one lucky stranger cannot drift into a record.
"""

import logging
from functools import partial

from ..gallery import Gallery, Palm
from ..gallery.edit import Edit
from ..gallery.index import Index
from ..gallery.models import target_model
from ..gallery.records import FORMAT
from ..gallery.storage.database import File
from ..recognition.template import Template
from .enrolling import is_storable
from .search import VERIFY_FALSE_MATCH_RATE, Comparer, by_model
from .verdict import Match

PRESENTATIONS = 3
STRICTER_BY = 1000
"""A match is strong if a stranger would reach its score this many times more rarely than get in."""

log = logging.getLogger(__name__)


class TemplateUpdater:
    def __init__(self, gallery: Gallery, comparer: Comparer) -> None:
        self._gallery, self._comparer = gallery, comparer
        self._has_explained = False

    def offer(self, match: Match, template: Template) -> None:
        """`template` is the one that gave `match`. All the work is left to another thread."""
        target = next(iter(self._gallery.models_in_use()), None)
        new = by_model(template).get(target) if target and target != match.palm.model_id else None
        # Veins are stored only where they were checked, and a palm that has veins never loses them.
        if new and match.palm.has_veins == match.probe.has_veins == new.has_veins:
            self._gallery.background.submit(partial(self._update, match, new))

    def _update(self, match: Match, new: Template) -> None:
        index = self._gallery.index()
        if not (is_storable(match.probe) and is_storable(new) and _waiting_palm(index, match, new)):
            return
        is_strong = self._comparer.passes(
            match.probe, self._gallery.samples(match.palm), match.rate / STRICTER_BY
        )
        if is_strong and self._may_write(index):
            with self._gallery.edit() as edit:
                if palm := _waiting_palm(edit.index, match, new):
                    self._store(edit, match, palm, new)

    def _store(self, edit: Edit, match: Match, palm: Palm, new: Template) -> None:
        is_current = palm.pending and edit.head.model_id == new.model_id
        held = edit.store.get_samples(str(palm.pending), new.model_id) if is_current else []
        if new.to_bytes() in (sample.to_bytes() for sample in held):  # The same picture counts once.
            return
        # If the new model disagrees with what is held, either may be wrong, so the count starts again.
        samples = [*held, new] if self._comparer.passes(new, held, VERIFY_FALSE_MATCH_RATE) else [new]
        if len(samples) < PRESENTATIONS:
            edit.hold_samples(match.person, palm, samples)
        else:
            edit.replace_samples(match.person, palm, samples)

    def _may_write(self, index: Index) -> bool:
        """Any change brings the new format, and would shut the doors that still run the last release."""
        if index.head.format == FORMAT or isinstance(self._gallery.database, File):
            return True
        if not self._has_explained:
            self._has_explained = True
            log.info("once every terminal is upgraded, `palm-edge gallery model MODEL` starts the move to it")
        return False


def _waiting_palm(index: Index, match: Match, new: Template) -> Palm | None:
    """The matched palm as it now stands, unless it is gone or has moved, or the target has changed."""
    person = index.by_id(match.person.id)
    if person is None or target_model(index.head) != new.model_id:
        return None
    return next((palm for palm in person.palm_records if palm.reference == match.palm.reference), None)

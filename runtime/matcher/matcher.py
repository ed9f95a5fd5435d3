"""The matcher as programs use it: search.py identifies, admission.py authorises and enrolling.py enrols."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...engines.errors import PalmEdgeError
from ..gallery import Gallery, Person
from ..gallery.edit import Edit
from ..gallery.index import Index
from ..gallery.models import require_model
from ..gallery.names import clean_groups, clean_name
from ..recognition.template import Template
from . import search
from .admission import refusal
from .enrolling import Enroller
from .template_update import TemplateUpdater
from .verdict import AMBIGUOUS, NOT_ENROLLED, TOO_FAR, UNKNOWN_PALM, Verdict

if TYPE_CHECKING:
    from ..recognition.recognizer import Recognizer


class Matcher:
    """With `groups`, only people in at least one of them are admitted."""

    def __init__(
        self,
        recognizer: "Recognizer",
        gallery: Gallery,
        *,
        allow_print_only: bool = False,
        groups: Iterable[str] = (),
    ) -> None:
        if recognizer is None or not isinstance(gallery, Gallery):
            raise PalmEdgeError("a Matcher takes a Recognizer and then a Gallery, both open")
        self.recognizer = recognizer
        self.gallery = gallery
        self.allow_print_only = allow_print_only
        self.groups = frozenset(clean_groups(groups))
        recognizer.files.require_trained()
        require_model(gallery.stored_index(), recognizer.model_id)
        recognizer.companions.follow(gallery)
        self._comparer = search.Comparer(recognizer, gallery)
        self._updater = TemplateUpdater(gallery, self._comparer)

    def identify(self, template: Template, attempts: int = 1) -> Verdict:
        """`attempts` is the most calls that one presentation can get; the threshold tightens with it."""
        return self._decide(None, template, attempts)

    def verify(self, name: str, template: Template, attempts: int = 1) -> Verdict:
        return self._decide(clean_name(name), template, attempts)

    def enroll(
        self, name: str, templates: Sequence[Template], groups: Iterable[str] = (), *, add_palm: bool = False
    ) -> Person:
        """Store a new person with one palm's samples. With `add_palm`, a known one, whose groups stay."""
        return self.enroll_palms(name, [templates], groups, add_palm=add_palm)

    def enroll_palms(
        self,
        name: str,
        palms: Sequence[Sequence[Template]],
        groups: Iterable[str] = (),
        *,
        add_palm: bool = False,
        source: str | None = None,
    ) -> Person:
        """`enroll` for both hands: all are stored, or none. `source` is for the audit log."""
        name, groups = clean_name(name), clean_groups(groups)
        if not isinstance(palms, Iterable):
            raise PalmEdgeError(f"the palms are a list of lists of templates, not {type(palms).__name__}")
        with self.gallery.edit() as edit:
            edit.source = source
            return self.enroller(edit).enroll(name, palms, groups, add_palm)

    def enroller(self, edit: Edit) -> Enroller:
        """For enrolling several people in one transaction."""
        return Enroller(edit, self._comparer, self.allow_print_only)

    def update_templates(self, verdict: Verdict) -> None:
        """Help a move to a new model along. Call it once per presentation, with `identify`'s answer."""
        if verdict and verdict.template:
            for match in verdict.matches:
                self._updater.offer(match, verdict.template)

    def _decide(self, claimed: str | None, template: Template, attempts: int, retry: bool = True) -> Verdict:
        if not isinstance(attempts, int) or attempts < 1:
            raise PalmEdgeError(f"attempts must be a whole number of at least 1, not {attempts!r}")
        started, index, stage_ms = time.perf_counter(), self.gallery.index(), {}
        if claimed is None:
            comparisons = search.comparisons_to_identify(index, template)
            rate = search.identify_rate(index.sample_count, attempts)
            stage_ms["shortlist"] = (time.perf_counter() - started) * 1e3
        elif person := index.find(claimed):
            comparisons = search.comparisons_to_verify(index, person, template)
            rate = search.verify_rate(person, attempts)
        else:
            return Verdict(reason=NOT_ENROLLED)
        found = self._comparer.run(filter(self._counts, comparisons), rate)
        if found.is_stale and retry:
            return self._decide(claimed, template, attempts, retry=False)
        verdict = self._judge(index, template, found)
        stage_ms["rescore"] = (time.perf_counter() - started) * 1e3 - sum(stage_ms.values())
        return replace(verdict, stage_ms=stage_ms, template=template)

    def _counts(self, comparison: search.Comparison) -> bool:
        """A palm from before its owner enrolled with infrared would be a way round the veins."""
        return self.allow_print_only or comparison.palm.has_veins or not comparison.person.has_veins

    def _judge(self, index: Index, template: Template, found: search.Findings) -> Verdict:
        if len({match.person.id for match in found.matches}) != 1:
            doubt = TOO_FAR if template.is_small else AMBIGUOUS if found.matches else UNKNOWN_PALM
            return Verdict(None, found.best_score, doubt, threshold=found.threshold)
        match = found.matches[0]
        reason = refusal(match, self.gallery, index, self.groups, self.allow_print_only)
        return Verdict(
            None if reason else match.person.name,
            match.score,
            reason,
            matches=tuple(found.matches),
            threshold=match.threshold,
        )

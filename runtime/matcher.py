"""From a template to a name, or to the reason why not."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..engines.errors import PalmEdgeError
from .gallery import Gallery
from .gallery.index import Index, Palm
from .gallery.kept_model import keep_model
from .gallery.names import clean_groups, clean_name
from .recognition.problems import Problem
from .recognition.template import Template

if TYPE_CHECKING:
    from .recognition.recognizer import Recognizer

VERIFY_FALSE_MATCH_RATE = 1e-5
STRANGER_RATE = 1e-3
"""The most that a stranger's chance of being identified may be, per presentation."""

# How a decision spends its full comparisons.
SHORTLIST_PALMS = 8
MAX_COSINE_GAP = 0.15
"""Palms further behind the best descriptor than this are not compared."""
SAMPLES_OF_BEST_PALM = 5
SAMPLES_OF_OTHER_PALMS = 1
# Enrolment has time to look further for a duplicate.
DUPLICATE_SHORTLIST_PALMS = 12
DUPLICATE_SAMPLES = 2

# The values of `Verdict.reason`.
UNKNOWN_PALM = "unknown_palm"
NOT_ENROLLED = "not_enrolled"
VEINS_REQUIRED = "veins_required"
NOT_IN_GROUP = "not_in_group"
AMBIGUOUS = "ambiguous"
TOO_FAR = Problem.TOO_FAR.value


@dataclass(frozen=True)
class Verdict:
    """`name` is set on a match and `reason` otherwise. `score` is None if nothing was compared."""

    name: str | None = None
    score: float | None = None
    reason: str | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)
    used_veins: bool = False
    """True for a match in which both sides had veins."""


@dataclass(frozen=True)
class _Comparison:
    palm: Palm
    score: float
    passed: bool


def identify_rate(samples: int, attempts: int) -> float:
    """The false-match rate of one comparison. The shortlist draws on the whole gallery, so all count."""
    return min(VERIFY_FALSE_MATCH_RATE, STRANGER_RATE / (max(samples, 1) * attempts))


def shortlist(index: Index, template: Template) -> list[Palm]:
    nearest = index.nearest(template.descriptor, SHORTLIST_PALMS)
    return [palm for palm, cosine in nearest if cosine >= nearest[0][1] - MAX_COSINE_GAP]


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
        self.recognizer = recognizer
        self.gallery = gallery
        self.allow_print_only = allow_print_only
        self.groups = frozenset(clean_groups(groups))
        recognizer.files.require_trained()
        gallery.head().require_model(recognizer.model_id)

    def identify(self, template: Template, attempts: int = 1) -> Verdict:
        """`attempts` is the most calls that one presentation can get; the threshold tightens with it."""
        started = time.perf_counter()
        index = self._index(template, attempts)
        palms = shortlist(index, template)
        shortlist_ms = (time.perf_counter() - started) * 1e3
        limits = [SAMPLES_OF_BEST_PALM] + [SAMPLES_OF_OTHER_PALMS] * len(palms)
        rate = identify_rate(index.sample_count, attempts)
        verdict = self._decide(index, template, zip(palms, limits, strict=False), rate)
        verdict.stage_ms.update(
            shortlist=shortlist_ms, rescore=(time.perf_counter() - started) * 1e3 - shortlist_ms
        )
        return verdict

    def verify(self, name: str, template: Template, attempts: int = 1) -> Verdict:
        started = time.perf_counter()
        index = self._index(template, attempts)
        palms = index.palms_of(clean_name(name))
        if not palms:
            return Verdict(reason=NOT_ENROLLED)
        rate = VERIFY_FALSE_MATCH_RATE / (sum(palm.samples for palm in palms) * attempts)
        verdict = self._decide(index, template, ((palm, palm.samples) for palm in palms), rate)
        verdict.stage_ms["rescore"] = (time.perf_counter() - started) * 1e3
        return verdict

    def enroll(self, name: str, templates: Sequence[Template], groups: Iterable[str] = ()) -> None:
        """Store one palm's samples. The check and the change share a lock, so two writers cannot race."""
        name = clean_name(name)
        with self.gallery.edit() as edit:
            edit.use_model(self.recognizer.model_id)
            edit.add(name, templates, groups)
            index = edit.index
            if not templates[0].has_veins and self._needs_veins(index, name):
                raise PalmEdgeError(
                    f"{name!r} is enrolled with infrared, so this palm needs it too; add --ir"
                )
            if owner := self._other_owner(index, edit.samples, name, templates):
                raise PalmEdgeError(
                    f"this palm is already enrolled as {owner!r}; to rename them, remove that name first"
                )
            if not edit.head.model_files:
                keep_model(edit, self.recognizer.files.folder)

    def _index(self, template: Template, attempts: int) -> Index:
        if attempts < 1:
            raise ValueError(f"attempts must be at least 1, not {attempts}")
        index = self.gallery.index()
        index.head.require_model(template.model_id)
        return index

    def _decide(
        self, index: Index, probe: Template, candidates: Iterable[tuple[Palm, int]], rate: float
    ) -> Verdict:
        """Each candidate is a palm and the most samples of it to compare."""
        passed: dict[str, _Comparison] = {}
        scores = []
        for palm, limit in candidates:
            # Left over from before its owner enrolled with infrared, such a palm would bypass the veins.
            superseded = not palm.has_veins and self._needs_veins(index, palm.name)
            if palm.name in passed or superseded:
                continue
            if result := self._compare(probe, palm, self.gallery.samples(palm, probe.model_id), limit, rate):
                scores.append(result.score)
                if result.passed:
                    passed[palm.name] = result
        if len(passed) != 1:
            reason = TOO_FAR if probe.is_small else AMBIGUOUS if passed else UNKNOWN_PALM
            return Verdict(None, max(scores, default=None), reason)
        (match,) = passed.values()
        if match.palm.has_veins and not probe.has_veins and not self.allow_print_only:
            return Verdict(None, match.score, VEINS_REQUIRED)
        if self.groups and self.groups.isdisjoint(match.palm.groups):
            return Verdict(None, match.score, NOT_IN_GROUP)
        return Verdict(match.palm.name, match.score, used_veins=match.palm.has_veins and probe.has_veins)

    def _compare(
        self, probe: Template, palm: Palm, samples: Sequence[Template], limit: int, rate: float
    ) -> _Comparison | None:
        """Try the likeliest samples first, and stop at one that passes."""
        scores = []
        for sample in sorted(samples, key=lambda sample: -float(sample.descriptor @ probe.descriptor))[
            :limit
        ]:
            scores.append(self.recognizer.compare(probe, sample))
            if scores[-1] >= self.recognizer.threshold(probe, sample, rate):
                return _Comparison(palm, scores[-1], passed=True)
        return _Comparison(palm, max(scores), passed=False) if scores else None

    def _needs_veins(self, index: Index, name: str) -> bool:
        return not self.allow_print_only and any(palm.has_veins for palm in index.palms_of(name))

    def _other_owner(
        self,
        index: Index,
        samples: Callable[[Palm], list[Template]],
        name: str,
        templates: Sequence[Template],
    ) -> str | None:
        rate = identify_rate(index.sample_count, len(templates))
        count = DUPLICATE_SHORTLIST_PALMS + len(index.palms_of(name))
        for template in templates:
            for palm, _ in index.nearest(template.descriptor, count):
                if palm.name != name:
                    result = self._compare(template, palm, samples(palm), DUPLICATE_SAMPLES, rate)
                    if result and result.passed:
                        return palm.name
        return None

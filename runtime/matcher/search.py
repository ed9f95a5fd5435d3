"""Identifying: which enrolled palms a template passes for, at odds that hold for the whole gallery."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ..gallery import Gallery, Palm, Person
from ..gallery.edit import require_template
from ..gallery.index import Candidate, Index
from ..gallery.models import models_in_use, require_model
from ..recognition.template import Template
from .verdict import Match

if TYPE_CHECKING:
    from ..recognition.recognizer import Recognizer

VERIFY_FALSE_MATCH_RATE = 1e-5
STRANGER_RATE = 1e-3
"""The most that a stranger's chance of being identified may be, per presentation."""

# How a decision spends its full comparisons, for each model.
SHORTLIST_PALMS = 8
MAX_COSINE_GAP = 0.15
"""Palms further behind the best descriptor than this are not compared."""
SAMPLES_OF_BEST_PALM = 5
SAMPLES_OF_OTHER_PALMS = 1


class Comparison(NamedTuple):
    """One palm to put a probe to, and the most samples of it to try."""

    probe: Template
    person: Person
    palm: Palm
    samples: int


@dataclass
class Findings:
    matches: list[Match] = field(default_factory=list)
    best_score: float | None = None
    threshold: float | None = None
    """What `best_score` had to reach."""
    is_stale: bool = False
    """True if a palm was removed or replaced while it was being read."""


def identify_rate(samples: int, attempts: int) -> float:
    """The false-match rate of one comparison. A shortlist may draw on any sample of any model: all count."""
    return min(VERIFY_FALSE_MATCH_RATE, STRANGER_RATE / (max(samples, 1) * attempts))


def verify_rate(person: Person, attempts: int) -> float:
    return VERIFY_FALSE_MATCH_RATE / (max(person.samples, 1) * attempts)


def shortlist(index: Index, template: Template) -> list[Candidate]:
    nearest = index.nearest(template, SHORTLIST_PALMS)
    return [candidate for candidate in nearest if candidate.cosine >= nearest[0].cosine - MAX_COSINE_GAP]


def by_model(template: Template) -> dict[str, Template]:
    """Each model's template of one hand."""
    return {each.model_id: each for each in (require_template(template), *template.companions)}


def probes_for(index: Index, template: Template) -> dict[str, Template]:
    """`by_model`, refusing a template that this gallery has no use for."""
    probes = by_model(template)
    if probes.keys().isdisjoint(models_in_use(index)):
        require_model(index, template.model_id)
    return probes


def comparisons_to_identify(index: Index, template: Template) -> list[Comparison]:
    return [
        Comparison(probe, person, palm, SAMPLES_OF_OTHER_PALMS if rank else SAMPLES_OF_BEST_PALM)
        for probe in probes_for(index, template).values()
        for rank, (person, palm, _) in enumerate(shortlist(index, probe))
    ]


def comparisons_to_verify(index: Index, person: Person, template: Template) -> list[Comparison]:
    probes = probes_for(index, template)
    palms = (palm for palm in person.palm_records if palm.model_id in probes)
    return [Comparison(probes[palm.model_id], person, palm, palm.samples) for palm in palms]


class Comparer:
    """Compares templates of any of a gallery's models, each by the model that made them."""

    def __init__(self, recognizer: "Recognizer", gallery: Gallery) -> None:
        self._recognizer, self._gallery = recognizer, gallery

    def recognizer(self, model_id: str) -> "Recognizer":
        own = self._recognizer
        return own if model_id == own.model_id else own.companions.get(self._gallery, model_id)

    def best(self, probe: Template, samples: Sequence[Template], rate: float) -> tuple[float, float]:
        """The score, and what it had to reach. It stops at the first sample that passes."""
        recognizer, scores = self.recognizer(probe.model_id), []
        for sample in samples:
            score, threshold = recognizer.compare(probe, sample), recognizer.threshold(probe, sample, rate)
            if score >= threshold:
                return score, threshold
            scores.append((score, threshold))
        return max(scores)

    def passes(self, probe: Template, samples: Sequence[Template], rate: float) -> bool:
        return bool(samples) and operator.ge(*self.best(probe, samples, rate))

    def run(self, comparisons: Iterable[Comparison], rate: float) -> Findings:
        found = Findings()
        for probe, person, palm, limit in comparisons:
            if any(match.person.id == person.id and match.probe is probe for match in found.matches):
                continue
            if not (samples := self._gallery.samples(palm)):
                found.is_stale = True
                continue
            score, threshold = self.best(probe, likeliest(probe, samples, limit), rate)
            if found.best_score is None or score > found.best_score:
                found.best_score, found.threshold = score, threshold
            if score >= threshold:
                found.matches.append(Match(person, palm, probe, score, rate, threshold))
        return found


def likeliest(probe: Template, samples: Sequence[Template], count: int) -> list[Template]:
    return sorted(samples, key=lambda sample: -float(sample.descriptor @ probe.descriptor))[:count]

"""Identification as a door does it: half of the palms are enrolled, and the other half are strangers."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ...engines.errors import PalmEdgeError
from ...runtime.matcher import Matcher
from ...runtime.matcher.search import shortlist
from ...runtime.recognition.template import Template
from ..manifest import Sample
from ..progress import progress
from ..splits import first_visit
from .intervals import Estimate, share
from .scoring import ENROLLED_SAMPLES
from .trial_gallery import trial_gallery

if TYPE_CHECKING:
    from ...runtime.recognition.recognizer import Recognizer


def identify_open_set(
    recognizer: "Recognizer",
    samples: Sequence[Sample],
    templates: Sequence[Template | None],
    distractors: Sequence[Template] = (),
    attempts: int = 1,
) -> dict[str, Estimate | int]:
    """A probe with no template is not named, and is no trial of the shortlist or of keeping strangers out."""
    palms = _split(samples)
    enrolled = {}
    for number, (references, _) in enumerate(palms[: len(palms) // 2]):
        usable = [
            template for index in references if (template := templates[index]) and not template.is_small
        ]
        # A gallery holds infrared for all of a palm's samples or for none.
        if usable := [template for template in usable if template.has_veins] or usable:
            enrolled[str(number)] = usable[:ENROLLED_SAMPLES]
    if not enrolled:
        raise PalmEdgeError(
            "no palm could be enrolled; identification needs two palms of two samples or more"
        )
    fillers = ((f"distractor-{number}", [template]) for number, template in enumerate(distractors))

    trials: dict[str, list[tuple[bool, int]]] = defaultdict(list)
    with trial_gallery(chain(enrolled.items(), fillers)) as gallery:
        matcher, index = Matcher(recognizer, gallery), gallery.index()
        for number, (_, probes) in enumerate(progress(palms, "Identifying")):
            for probe in (templates[at] for at in probes):
                name = matcher.identify(probe, attempts).name if probe else None
                if number < len(palms) // 2:
                    trials["named"].append((name == str(number), number))
                    trials["misnamed"].append((name not in (None, str(number)), number))
                elif probe:
                    trials["strangers_named"].append((name is not None, number - len(palms) // 2))
                if probe and str(number) in enrolled:
                    names = [palm.name for palm in shortlist(index, probe)]
                    trials["shortlisted"].append((str(number) in names, number))
    rates = {
        key: share(*(np.array(column) for column in zip(*rows, strict=True))) for key, rows in trials.items()
    }
    return {"gallery_palms": len(index), "gallery_samples": index.sample_count, **rates}


def _split(samples: Sequence[Sample]) -> list[tuple[list[int], list[int]]]:
    """Each palm's samples for enrolling and for probing: by visit where it has several, else by order."""
    by_palm = defaultdict(list)
    for index, sample in enumerate(samples):
        if sample.palm:
            by_palm[sample.palm].append(index)
    palms = []
    for _, indices in sorted(by_palm.items()):
        visit = first_visit([samples[index] for index in indices])
        early = [index for index in indices if samples[index].session == visit]
        if early == indices:
            early = indices[: min(ENROLLED_SAMPLES, len(indices) // 2)]
        palms.append((early, [index for index in indices if index not in early] if early else []))
    return palms

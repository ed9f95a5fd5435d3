"""Faults that only the real recogniser can be trusted to notice, on simulated hands."""

from types import SimpleNamespace

import numpy as np
import pytest
from terminal_stand_ins import Collector, door_pipeline, film

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Recognizer
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig(640, 480)


@pytest.fixture(scope="module")
def visits():
    """An enrolled hand and a stranger's, making the very same movements."""
    return [list(RIG.visit(SimulatedHand(hand), seed=1)) for hand in (1, 2)]


@pytest.fixture
def matcher():
    rng = np.random.default_rng(0)
    shots = [RIG.shoot(SimulatedHand(1), RIG.pose(rng), seed) for seed in range(3)]
    with Recognizer() as recognizer, Gallery(create=True) as gallery:
        gallery.add("simulated-1", [recognizer.embed(shot.rgb, shot.ir) for shot in shots])
        yield Matcher(recognizer, gallery)


def watch(matcher, frames, seen):
    with film(frames) as source:
        door_pipeline(source, matcher, [seen]).run()
    return [event.event for event in seen.events]


@pytest.mark.parametrize("fault", ["none", "covered", "copied", "a stranger's", "swapped"])
def test_the_right_print_gets_in_only_with_its_own_veins(matcher, visits, fault):
    frames = (
        {
            "none": (own.rgb, own.ir),
            "covered": (own.rgb, own.ir // 64),
            "copied": (own.rgb, own.rgb[..., 2].copy()),
            "a stranger's": (own.rgb, other.ir),
            "swapped": (np.dstack([own.ir] * 3), own.rgb[..., 1].copy()),
        }[fault]
        for own, other in zip(*visits, strict=True)
    )
    assert watch(matcher, frames, Collector()).count("match") == (fault == "none")


def test_a_stranger_who_cuts_in_inherits_nothing(matcher, visits):
    own, other = visits
    start = next(index for index, shot in enumerate(own) if matcher.recognizer.embed(shot.rgb, shot.ir))
    frames = [(shot.rgb, shot.ir) for shot in own[: start + 2] + other[start + 2 :]]
    assert watch(matcher, frames, Collector()) == ["no_match"]


def test_nan_from_the_engine_lets_nobody_in(matcher, visits):
    run, seen = matcher.recognizer.engines["embedder"].run, Collector()
    broken = SimpleNamespace(run=lambda inputs: {name: out * np.nan for name, out in run(inputs).items()})
    matcher.recognizer.engines["embedder"] = broken
    with pytest.raises(PalmEdgeError):
        watch(matcher, [(shot.rgb, shot.ir) for shot in visits[0]], seen)
    assert not seen.events

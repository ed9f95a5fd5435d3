"""What lies on a palm must not make strangers match, nor keep its owner out."""

from itertools import combinations

import cv2
import numpy as np
import pytest

from palm_edge.runtime import Box, Recognizer, Template
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG, BOX = SimulatedRig(640, 480), Box(320, 270, 200, 0)


def shoot(person, box=BOX, seed=0):
    return RIG.shoot(SimulatedHand(person), box, seed).rgb


def darkened(frame, pattern, depth):
    return (frame * (1 - depth / 255 * pattern[..., None])).astype(np.uint8)


def ink(frame):
    pattern = np.zeros(frame.shape[:2], np.uint8)
    cv2.putText(pattern, "47b", (255, 290), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 3, cv2.LINE_AA)
    return darkened(frame, pattern, 0.6)


def henna(frame):
    pattern = np.zeros(frame.shape[:2], np.uint8)
    for angle in range(0, 180, 30):
        cv2.ellipse(pattern, (320, 270), (55, 18), angle, 0, 360, 255, 2, cv2.LINE_AA)
    return darkened(frame, pattern, 0.4)


def plaster(frame):
    return cv2.rectangle(frame.copy(), (270, 260), (380, 295), (160, 185, 220), -1)


def dirt(frame):
    haze = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(frame.shape[:2]), (0, 0), 2.5)
    return np.clip(frame * (1 + 0.04 / haze.std() * haze[..., None]), 0, 255).astype(np.uint8)


def dotted_glove(frame):
    pattern, gloved = np.zeros(frame.shape[:2], np.uint8), frame.copy()
    gloved[160:380, 210:430] = cv2.blur(frame, (41, 41))[160:380, 210:430]
    pattern[170:375:17, 220:425:17] = 255
    return darkened(gloved, cv2.dilate(pattern, np.ones((6, 6), np.uint8)), 0.5)


@pytest.fixture(scope="module", params=["bpfnet", "lpcanet", "bpfnet-0.1"])
def recognizer(request):
    with Recognizer(request.param, backend="cpu") as recognizer:
        yield recognizer


def matches(recognizer, a, b):
    return bool(a and b) and recognizer.compare(a, b) >= recognizer.threshold(a, b)


@pytest.mark.parametrize("mark", [ink, henna, plaster, dirt, dotted_glove])
def test_strangers_with_the_same_mark_do_not_match(recognizer, mark):
    templates = [recognizer.embed(mark(shoot(person, seed=person))) for person in range(1, 6)]
    stored = [
        template and Template.from_bytes(template.model_id, template.to_bytes()) for template in templates
    ]
    assert not any(matches(recognizer, templates[i], stored[j]) for i, j in combinations(range(5), 2))


@pytest.mark.parametrize("mark", [ink, plaster])
def test_a_marked_palm_matches_by_the_rest_of_its_skin(recognizer, mark):
    enrolled = recognizer.embed(shoot(1, Box(330, 280, 180, 15), seed=4))
    assert matches(recognizer, recognizer.embed(mark(shoot(1))), enrolled)


def test_a_glove_has_its_own_reason_and_no_template(recognizer):
    reading = recognizer.read(dotted_glove(shoot(1)))
    assert (reading.template, reading.problem) == (None, Problem.COVERED)

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.runtime import PalmEdgeError, Template
from palm_edge.runtime.model.spec import Score
from palm_edge.runtime.recognition.line_codes import BLOCK, REACH, SIDE, agreement, block_scores, pack, unpack

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 2**32 - 1)
ALL = np.ones(SIDE * SIDE, bool)


def random_code(seed, depth=16):
    return np.random.default_rng(seed).uniform(-1, 1, (depth, SIDE, SIDE)).astype(np.float32)


@seeded
@given(seeds, st.integers(1, 16))
def test_packing_keeps_each_level_and_blanks_what_was_not_seen(seed, depth):
    code, seen = random_code(seed, depth), np.random.default_rng(seed).random(SIDE * SIDE) < 0.8
    expected = (code.round() * seen.reshape(SIDE, SIDE)).transpose(1, 2, 0)
    assert (unpack(pack(code, seen)) == expected).all()


@seeded
@given(seeds, st.tuples(st.integers(0, 3), st.integers(0, 3)), st.tuples(*[st.integers(0, 2 * REACH)] * 2))
def test_a_block_score_is_a_plain_sum_of_products(seed, block, shift):
    first, second = (unpack(pack(random_code(seed + n), ALL)) for n in range(2))
    top, left = np.multiply(block, BLOCK)
    moved = np.pad(second, [(REACH, REACH), (REACH, REACH), (0, 0)])[shift[0] :, shift[1] :]
    area = np.s_[top : top + BLOCK, left : left + BLOCK]
    assert block_scores(first, second)[(*block, *shift)] == (first[area] * moved[area]).sum()


@pytest.mark.parametrize(("turn", "zoom", "shift"), [(0, 1, 3), (7, 1, 0), (0, 1.12, -1), (-5, 0.92, 1)])
def test_a_misaligned_code_still_agrees(turn, zoom, shift):
    code = np.sign(random_code(0))
    matrix = cv2.getRotationMatrix2D((11.5, 11.5), turn, zoom) + np.array([0, 0, shift])
    moved = np.stack([cv2.warpAffine(plane, matrix, (SIDE, SIDE)) for plane in code])
    assert agreement(pack(code, ALL), pack(moved, ALL), Score()) > 2 * agreement(
        pack(code, ALL), pack(random_code(1), ALL), Score()
    )


def test_empty_codes_do_not_agree():
    empty = pack(random_code(0), ~ALL)
    assert agreement(empty, empty, Score()) == 0


@seeded
@given(seeds, st.booleans())
def test_a_template_comes_back_from_its_bytes(seed, has_veins):
    descriptor = np.random.default_rng(seed).standard_normal(512).astype(np.float32)
    veins = pack(random_code(seed, 8), ALL) if has_veins else b""
    template = Template("model", descriptor / np.linalg.norm(descriptor), pack(random_code(seed), ALL), veins)
    stored = template.to_bytes()
    back = Template.from_bytes("model", stored)
    assert len(stored) < 4096
    assert (back.print_code, back.vein_code) == (template.print_code, veins)
    assert back.descriptor @ template.descriptor > 0.9999
    with pytest.raises(PalmEdgeError, match="damaged"):
        Template.from_bytes("model", stored[:600])

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.runtime.geometry import Box, Pose
from palm_edge.runtime.model.spec import Layout
from palm_edge.runtime.recognition.windows import Pyramid, Window, letterbox, shrink, upright

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def spot(width, height, x, y, sigma):
    columns, rows = (
        np.exp(-((np.arange(n) + 0.5 - at) ** 2) / (2 * sigma**2)) for n, at in ((width, x), (height, y))
    )
    return (255 * np.outer(rows, columns)).round().astype(np.uint8)


def centroid(image):
    moments = cv2.moments(np.ascontiguousarray(image))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


@seeded
@given(st.integers(200, 1500), st.integers(200, 1500), st.floats(0.3, 0.7), st.floats(0.3, 0.7))
def test_letterbox_maps_back_to_the_frame(width, height, across, down):
    x, y = across * width, down * height
    small, to_frame = letterbox(Pyramid(spot(width, height, x, y, min(width, height) / 14)), Layout())
    assert small.shape == (144, 256)
    assert to_frame @ [*centroid(small), 1] == pytest.approx([x, y], abs=max(width, height) / 500)


@seeded
@given(
    st.floats(0, 1), st.floats(0, 1), st.floats(40, 400), st.just(0j) | st.complex_numbers(max_magnitude=0.2)
)
def test_a_window_shows_a_point_where_its_map_says(across, down, size, tilt):
    margin = 0.2 * size
    x, y = margin + across * (640 - 2 * margin), margin + down * (480 - 2 * margin)
    box, frame = Box(x + 0.1 * size, y, size, 30), Pyramid(spot(641, 483, x, y, size / 20))
    window = Window.around(frame, Pose(box, tilt), 1.45, 160, cv2.BORDER_CONSTANT, 2)
    assert window.pixels.shape == (160, 160)
    assert complex(*centroid(window.pixels)) == pytest.approx(window.place_of(complex(x, y)), abs=0.2)
    assert window.inputs(box)[1][0, 2] == pytest.approx(160 / 1.45, rel=0.02)


@seeded
@given(
    st.floats(-300, 300),
    st.floats(-300, 300),
    st.floats(0.01, 500),
    st.integers(1, 50),
    st.integers(1, 50),
)
def test_any_box_gives_a_window(x, y, size, width, height):
    frame = np.full((height, width, 3), 77, np.uint8)
    pixels = Window.around(Pyramid(frame), Pose(Box(x, y, size, 0)), 1.45, 160, cv2.BORDER_REFLECT, 2).pixels
    assert pixels.shape == (160, 160)
    assert (pixels == 77).all()


@pytest.mark.parametrize("side", [330, 500, 700, 1100])
def test_shrinking_averages_fine_noise_away(side):
    noise = np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)
    window = Window.around(
        Pyramid(noise), Pose(Box(side / 2, side / 2, side, 0)), 1, 160, cv2.BORDER_REFLECT, 2
    )
    assert shrink(noise, 160, 160).std() < 0.5 * noise.std()
    assert window.pixels.std() < (0.7 if side < 400 else 0.4) * noise.std()


def test_upright_turns_the_fingers_up():
    image = np.arange(64, dtype=np.uint8).reshape(8, 8)
    assert (upright(image, Box(4, 4, 8, 90), 8) == np.rot90(image)).all()

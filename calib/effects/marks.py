"""What lies on a palm, or between it and the camera, and is no part of it: ink, henna, tape, cloth, dirt.

Strangers can share all of these, so the networks learn to see them and to look past them.
"""

import string
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...runtime.geometry import Floats, Image, as_pairs
from .camera import blur, log_uniform, smooth_noise

# Patterns are drawn this large, a little wider than a palm.
SIDE = 128
FRACTION_BITS = 3
LETTERS = list(string.ascii_letters + string.digits)


def trace(canvas: Image, points: NDArray[np.complex128], width: int) -> None:
    """A line through points in the canvas's pixels, or with a width of 0 the shape that it encloses."""
    path = [(as_pairs(points) * 2**FRACTION_BITS).astype(np.int32)]
    if width:
        cv2.polylines(canvas, path, False, 255, width, cv2.LINE_AA, FRACTION_BITS)
    else:
        cv2.fillPoly(canvas, path, 255, cv2.LINE_AA, FRACTION_BITS)


def somewhere(rng: Generator, spread: float = 0.38) -> complex:
    return SIDE * complex(*rng.uniform(0.5 - spread, 0.5 + spread, 2))


def draw_strokes(rng: Generator, canvas: Image) -> None:
    width, wobble = round(log_uniform(rng, 1, 5)), log_uniform(rng, 0.03, 0.9)
    for _ in range(round(log_uniform(rng, 1, 18))):
        count = int(rng.integers(4, 20))
        headings = rng.uniform(0, 7) + rng.normal(rng.normal(0, 0.15), wobble, count).cumsum()
        path = (rng.uniform(3, 8) * np.exp(1j * headings)).cumsum()
        trace(canvas, somewhere(rng) + path - path.mean(), width)


def draw_writing(rng: Generator, canvas: Image) -> None:
    scale, width = rng.uniform(0.45, 1.3), int(rng.integers(1, 4))
    for row in range(rng.integers(1, 5)):
        text = "".join(rng.choice(LETTERS, rng.integers(2, 10)))
        start = int(rng.integers(5, 45)), 35 + round(row * 30 * scale)
        cv2.putText(canvas, text, start, int(rng.integers(8)), scale, 255, width, cv2.LINE_AA)
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 360), 1)
    canvas[:] = cv2.warpAffine(canvas, turn, (SIDE, SIDE))


def draw_ornament(rng: Generator, canvas: Image) -> None:
    """Rings, petals, spirals and beads about one or more centres, as henna and stamps have them."""
    turns = np.linspace(0, 2 * np.pi, 97)
    count = int(rng.choice([1, 1, 1, 2, 4]))
    for _ in range(count):
        centre, width = somewhere(rng, 0.12 if count == 1 else 0.4), int(rng.integers(1, 4))
        for radius in np.cumsum(rng.uniform(4, 15, rng.integers(2, 9 if count == 1 else 4))):
            style, petals = rng.integers(6), int(rng.integers(4, 20))
            around = np.exp(2j * np.pi * (np.arange(petals) + rng.random()) / petals)
            if style == 0:
                for bead in (centre + radius * around).tolist():
                    trace(canvas, np.array([bead, bead]), width + 2)
            elif style == 1:
                for ray in around.tolist():
                    trace(canvas, centre + ray * np.array([radius, radius + 9]), width)
            elif style == 2:
                size = min(radius * 3 / petals, 9)
                for loop in (centre + radius * around).tolist():
                    trace(canvas, loop + size * np.exp(1j * turns[::8]), width)
            elif style == 3:
                trace(canvas, centre + (radius + 2 * turns) * np.exp(2j * turns), width)
            else:
                waves = rng.choice([0, 0.15, 0.4]) * np.abs(np.sin(petals * turns / 2))
                is_filled = radius < 12 and rng.random() < 0.4
                trace(canvas, centre + radius * (1 + waves) * np.exp(1j * turns), 0 if is_filled else width)


def draw_lattice(rng: Generator, canvas: Image) -> None:
    """Dots, stripes or a mesh."""
    pitch = log_uniform(rng, 5, 22)
    count = round(rng.uniform(0.3, 0.75) * SIDE / pitch)
    way, steps = pitch * np.exp(1j * rng.choice([0, rng.uniform(0, 7)])), np.arange(-count, count + 1)
    centre, style = somewhere(rng, 0.15), rng.integers(4)
    if style < 2:
        dots = centre + way * (steps + (1j + style / 2) * steps[:, None]).ravel()
        x, y = np.rint(as_pairs(dots)).astype(int).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < SIDE)
        canvas[y[inside], x[inside]] = 255
        size = max(2, round(pitch * rng.uniform(0.2, 0.65)))
        canvas[:] = cv2.dilate(canvas, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)))
        return
    width = int(rng.integers(1, 3))
    for axis in (way, way * np.exp(1j * rng.uniform(1, 2)))[: style - 1]:
        for step in steps.tolist():
            trace(canvas, centre + axis * (step + 1j * steps[[0, -1]]), width)


def draw_stains(rng: Generator, canvas: Image) -> None:
    field = smooth_noise(rng, canvas.shape, round(log_uniform(rng, 6, 45)))
    shape = np.abs(field) < rng.uniform(0.06, 0.25) if rng.random() < 0.4 else field > rng.uniform(0.6, 2)
    canvas[shape & (smooth_noise(rng, canvas.shape, 3) > rng.uniform(-2, 0.5))] = 255


DRAWINGS = (draw_strokes,) * 4 + (draw_ornament,) * 3 + (draw_writing, draw_lattice, draw_stains)


def drawing(rng: Generator) -> Floats:
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    DRAWINGS[rng.integers(len(DRAWINGS))](rng, canvas)
    return blur(canvas * np.float32(1 / 255), rng.uniform(0.3, 1))


def grain(rng: Generator, sigma: float) -> Floats:
    """Noise of this coarseness and a spread of 1, sometimes wiped into streaks."""
    length = sigma * (1 if rng.random() < 0.75 else rng.uniform(2, 6))
    field = cv2.GaussianBlur(rng.random((SIDE, SIDE), np.float32) - 0.5, (0, 0), sigma, sigmaY=length)
    if length > sigma:
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 180), 1)
        field = cv2.warpAffine(field, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    return cast(Floats, field / field.std())


def cloth(rng: Generator) -> Floats:
    """The brightness, about 1, of rubber, tape or a knit."""
    texture = 1 + log_uniform(rng, 0.001, 0.06) * grain(rng, log_uniform(rng, 0.6, 5))
    if rng.random() < 0.6:
        canvas = np.zeros((SIDE, SIDE), np.uint8)
        draw_lattice(rng, canvas)
        depth = log_uniform(rng, 0.08, 0.7) * rng.choice([-1, -1, 1])
        texture *= 1 + blur(canvas * np.float32(depth / 255), rng.uniform(0.3, 1.2))
    elif rng.random() < 0.3:
        texture *= 1 - np.float32(rng.uniform(0.2, 0.7)) * drawing(rng)
    return cast(Floats, texture)


@dataclass(frozen=True)
class Mark:
    """Over the `share` of each pixel that it has, it multiplies the skin, or if it `hides`, replaces it."""

    share: Floats
    brightness: Floats
    hides: bool

    def onto(self, skin: Floats, to_skin: NDArray[np.float64]) -> tuple[Floats, Floats]:
        """The marked picture, and the mark's share of each pixel. The map starts at the pattern's pixels."""
        size = skin.shape[::-1]
        share = cast(Floats, cv2.warpAffine(self.share, to_skin, size))
        brightness = cv2.warpAffine(self.brightness, to_skin, size, borderMode=cv2.BORDER_REFLECT)
        under = cv2.blur(cv2.blur(skin, (size[0] // 6 | 1,) * 2), (9, 9)) if self.hides else skin
        return cast(Floats, skin + (under * brightness - skin) * share), share


def ink(rng: Generator) -> Mark:
    depth = log_uniform(rng, 0.09, 0.85) * (1 if rng.random() < 0.93 else -1)
    unevenness = 1 + rng.uniform(0, 0.2) * smooth_noise(rng, (SIDE, SIDE), 8)
    return Mark(drawing(rng), np.maximum(1 - depth * unevenness, 0.05), hides=False)


def patch(rng: Generator) -> Mark:
    """A plaster, a sticker, a sleeve, or a finger across the palm."""
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.choice([1, 1, 1, 2])):
        around = np.exp(1j * (np.pi / 4 + np.linspace(0, 2 * np.pi, rng.choice([4, 4, 20]), endpoint=False)))
        shape = around.real * log_uniform(rng, 15, 90) + 1j * around.imag * log_uniform(rng, 9, 35)
        trace(canvas, somewhere(rng, 0.45) + shape * np.exp(1j * rng.uniform(0, 7)), 0)
    texture = cloth(rng) if rng.random() < 0.4 else np.ones((SIDE, SIDE), np.float32)
    shade = log_uniform(rng, 0.6, 1.7) if rng.random() < 0.8 else rng.uniform(0.05, 0.6)
    return Mark(blur(canvas * np.float32(1 / 255), rng.uniform(0.3, 1.5)), texture * shade, hides=True)


def glove(rng: Generator) -> Mark:
    return Mark(np.ones((SIDE, SIDE), np.float32), cloth(rng) * log_uniform(rng, 0.6, 1.3), hides=True)


def dirt(rng: Generator) -> Floats:
    """How much light a dirty window lets through: smears, a haze of droplets, or specks and scratches."""
    field = grain(rng, log_uniform(rng, 0.8, 4))
    style = rng.random()
    if style < 0.15:
        field = 2.5 * np.maximum(field - rng.uniform(0.3, 1.2), 0)
    elif style < 0.3:
        field = 0.5 * field + 3 * drawing(rng)
    elif style < 0.45:
        field = 0.7 * (field + grain(rng, log_uniform(rng, 0.8, 6)))
    return cast(Floats, np.maximum(1 - rng.uniform(0.008, 0.055) * field, 0.3))

"""Rotated squares in a frame. Pixel i covers [i, i + 1], so a frame's corner is (0, 0).

A single point is the complex number x + iy, which is many times faster to work with than an array.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Floats = NDArray[np.float32]
Points = TypeVar("Points", complex, NDArray[np.complex128])
Affine = NDArray[np.float64]

# Of a box, in its own units, clockwise from the top left.
CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
# The box convention: where a box has the two outer finger valleys, left and right, in its own units.
VALLEYS = np.array([-1, 1]) / 2.6 - 0.63j


def wrap_degrees(angle: float) -> float:
    return (angle + 180) % 360 - 180


@dataclass(frozen=True)
class Box:
    """A palm's square: centre and side in pixels; degrees clockwise on screen, 0 with fingers up."""

    x: float
    y: float
    size: float
    angle: float
    score: float = 1.0

    @classmethod
    def spanning(cls, centre: complex, across: complex, score: float = 1.0) -> "Box":
        size, turn = cmath.polar(across)
        return cls(centre.real, centre.imag, size, math.degrees(turn), score)

    @classmethod
    def below(cls, left: complex, right: complex) -> "Box":
        """The box of a palm whose outer finger valleys are here."""
        across = (right - left) / complex(VALLEYS[1] - VALLEYS[0])
        return cls.spanning(left - complex(VALLEYS[0]) * across, across)

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    @property
    def across(self) -> complex:
        """From the upright palm's left edge to its right one."""
        return cmath.rect(self.size, math.radians(self.angle))

    def axes(self) -> NDArray[np.float64]:
        """The 2x3 matrix from box units (centre 0, side 1, fingers towards -y) to frame pixels."""
        across = self.across
        return np.array([[across.real, -across.imag, self.x], [across.imag, across.real, self.y]])

    def corners(self) -> NDArray[np.float64]:
        """Clockwise from the top left of the upright palm."""
        return as_pairs(self.centre + self.across * CORNERS)

    def moved(self, right: float, down: float, log_scale: float = 0, turn: float = 0) -> "Box":
        """Shift in the box's own units, then scale, then turn by `turn` degrees."""
        centre = self.centre + self.across * complex(right, down)
        size, angle = self.size * math.exp(log_scale), wrap_degrees(self.angle + turn)
        return Box(centre.real, centre.imag, size, angle, self.score)

    def move_to(self, other: "Box") -> tuple[float, float, float, float]:
        """The arguments with which `moved` gives `other`."""
        shift = (other.centre - self.centre) / self.across
        turn = wrap_degrees(other.angle - self.angle)
        return shift.real, shift.imag, math.log(other.size / self.size), turn

    def transformed(self, matrix: NDArray[np.float64]) -> "Box":
        """The same palm after a 2x3 affine map of the frame, which may mirror."""
        (a, b, left), (c, d, top) = matrix.tolist()
        up = -1j * self.across
        angle = math.degrees(math.atan2(a * up.real + b * up.imag, -c * up.real - d * up.imag))
        x, y = a * self.x + b * self.y + left, c * self.x + d * self.y + top
        return Box(x, y, self.size * math.sqrt(abs(a * d - b * c)), angle, self.score)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        common = shared_area(self.corners(), other.corners())
        return common / (self.size**2 + other.size**2 - common)


@dataclass(frozen=True)
class Pose:
    """Where a palm's skin lies in a frame: a box, put out of shape by the `stretch` that a tilt causes."""

    box: Box
    stretch: complex = 0j

    @classmethod
    def spanning(cls, centre: complex, right: complex, down: complex) -> "Pose":
        """From its two axes, which must not be mirrored."""
        even, uneven = (right - 1j * down) / 2, (right + 1j * down) / 2
        amount = math.atanh(min(abs(uneven) / abs(even), 0.9))
        stretch = cmath.rect(amount, cmath.phase(uneven * even))
        return cls(Box.spanning(centre, even / math.cosh(amount)), stretch)

    @classmethod
    def through(cls, corners: NDArray[np.complex128]) -> "Pose":
        """The closest fit to four corners in the order of CORNERS."""
        a, b, c, d = corners.tolist()
        return cls.spanning((a + b + c + d) / 4, (b + c - a - d) / 2, (c + d - a - b) / 2)

    def place(self, points: Points) -> Points:
        """From box units to the frame's pixels."""
        return self.box.centre + stretched(self.box.across * points, self.stretch)

    def matrix(self) -> Affine:
        """As `place`, 2x3."""
        origin, right, down = self.place(np.array([0, 1, 1j]))
        return as_pairs(np.array([right - origin, down - origin, origin])).T


def as_pairs(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    return np.stack([points.real, points.imag], -1)


def mapped(matrix: NDArray[np.float64], points: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Points after a 2x3 affine or a 3x3 projective map."""
    x, y, *depth = matrix @ np.stack([points.real, points.imag, np.ones(len(points))])
    return np.asarray((x + 1j * y) / (depth[0] if depth else 1))


def shared_area(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """The area that two convex polygons have in common."""
    area, _ = cv2.intersectConvexConvex(first.astype(np.float32), second.astype(np.float32))
    return float(area)


def stretched(points: Points, stretch: complex) -> Points:
    """Put out of shape as a tilted palm is, with areas kept. The opposite `stretch` undoes it.

    Its real part is the logarithm of the lengthening along x, and its imaginary part along the diagonal.
    """
    amount = abs(stretch)
    uneven = stretch * math.sinh(amount) / amount if amount else 0j
    return math.cosh(amount) * points + uneven * points.conjugate()


def stretch_matrix(along: float, diagonal: float) -> NDArray[np.float64]:
    columns = stretched(np.array([1, 1j]), complex(along, diagonal))
    return np.array([columns.real, columns.imag])


def inverse(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(cv2.invertAffineTransform(matrix), np.float64)


def square(matrix: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """A 2x3 map as 3x3, which chains."""
    return np.concatenate([matrix, [[0, 0, 1]]])

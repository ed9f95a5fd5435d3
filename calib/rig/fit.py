"""Fit the mapping between the cameras to a palm that both saw in many places.

Points are complex numbers, which makes the mapping linear: ir = a * rgb + b + c * size.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Box
from ...runtime.rig import RigCalibration

Sighting = tuple[Box, Box]  # one palm at one moment, in the colour and the infrared frame
Complexes = NDArray[np.complex128]

MIN_SIGHTINGS = 12
MIN_SIZE_RATIO = 1.2
MIN_KEPT_SHARE = 0.6
# In palm sides:
MIN_SWEEP = 0.05
MAX_RESIDUAL = 0.08
NEVER_AN_OUTLIER = 0.02

OUTLIER_MEDIANS = 3
MIRROR_MARGIN = 1.5
TRIES = 100
# A box's size and angle tell the scale and the turn too, but less exactly than its centre.
SHAPE_WEIGHT = 0.35


@dataclass(frozen=True)
class RigFit:
    """Of the sightings `seen`, `kept` agree with the calibration; the rest were left out."""

    calibration: RigCalibration
    kept: int
    seen: int


def missing_motion(boxes: Sequence[Box]) -> str | None:
    """What the hand still has to do before a fit to these colour boxes can be trusted."""
    if len(boxes) < MIN_SIGHTINGS:
        return (
            f"both cameras saw the palm in only {len(boxes)} of the {MIN_SIGHTINGS} places needed; "
            "move an open palm slowly around, in view of both"
        )
    sizes, centres = np.array([box.size for box in boxes]), np.array([(box.x, box.y) for box in boxes])
    small, large = np.percentile(sizes, [10, 90])
    if large / small < MIN_SIZE_RATIO:
        return "the hand stayed at one distance; also move it closer and further away"
    # Motion that goes with the distance cannot be told from parallax, so it does not count.
    distance = np.column_stack([np.ones_like(sizes), sizes])
    sideways = centres - distance @ np.linalg.lstsq(distance, centres, rcond=None)[0]
    if np.linalg.eigvalsh(np.cov(sideways.T))[0] < (MIN_SWEEP * sizes.mean()) ** 2:
        return "the hand stayed on one line; also move it left, right, up and down"
    return None


def fit_rig(sightings: Sequence[Sighting], rgb_size: tuple[int, int], ir_size: tuple[int, int]) -> RigFit:
    _require_motion(sightings)
    fits = (_Fit(sightings, mirrored) for mirrored in (False, True))
    best, other = sorted(fits, key=lambda fit: fit.typical_error)
    kept = [sighting for sighting, inlier in zip(sightings, best.inliers, strict=True) if inlier]
    residual = math.sqrt(np.mean(best.errors[best.inliers] ** 2))
    if residual > MAX_RESIDUAL or len(kept) < MIN_KEPT_SHARE * len(sightings):
        raise PalmEdgeError(
            "the two cameras disagree on where the palm is; fix them to one mount, "
            "show one hand only, and move it more slowly"
        )
    _require_motion(kept)
    if other.typical_error < MIRROR_MARGIN * best.typical_error:
        raise PalmEdgeError(
            "cannot tell whether the infrared picture is mirrored; move the hand in a wider circle"
        )
    a, b, c = best.coefficients.tolist()
    angle = math.degrees(cmath.phase(a))
    calibration = RigCalibration(
        rgb_size, ir_size, abs(a), angle, best.mirrored, (b.real, b.imag), (c.real, c.imag), residual
    )
    return RigFit(calibration, len(kept), len(sightings))


def _require_motion(sightings: Sequence[Sighting]) -> None:
    if lack := missing_motion([box for box, _ in sightings]):
        raise PalmEdgeError(lack)


class _Fit:
    """Least median of squares to find the outliers, then least squares on the rest."""

    def __init__(self, sightings: Sequence[Sighting], mirrored: bool) -> None:
        self.mirrored = mirrored
        rgb, self._targets = (np.array([_points(pair[camera]) for pair in sightings]) for camera in (0, 1))
        self._sides = np.array([ir_box.size for _, ir_box in sightings])
        self._terms = np.zeros((len(sightings), 2, 3), complex)
        self._terms[:, :, 0] = -rgb.conj() if mirrored else rgb
        self._terms[:, 0, 1:] = [(1, box.size) for box, _ in sightings]

        rng = np.random.default_rng(0)
        guesses = (self._solve(rng.choice(len(sightings), 3, replace=False)) for _ in range(TRIES))
        self.coefficients = min(guesses, key=lambda guess: float(np.median(self._errors(guess))))
        for _ in range(3):
            errors = self._errors(self.coefficients)
            self.inliers = errors <= max(OUTLIER_MEDIANS * float(np.median(errors)), NEVER_AN_OUTLIER)
            self.coefficients = self._solve(np.flatnonzero(self.inliers))
        self.errors = self._errors(self.coefficients)
        self.typical_error = float(np.median(self.errors))

    def _solve(self, chosen: NDArray[np.intp]) -> Complexes:
        terms, targets = self._terms[chosen].reshape(-1, 3), self._targets[chosen].ravel()
        return np.asarray(np.linalg.lstsq(terms, targets, rcond=None)[0], np.complex128)

    def _errors(self, coefficients: Complexes) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self._terms @ coefficients - self._targets, axis=1) / self._sides)


def _points(box: Box) -> tuple[complex, complex]:
    """The centre, and the way from the fingers to the wrist."""
    return complex(box.x, box.y), SHAPE_WEIGHT * complex(*box.axes()[:, 1])

"""What cheap cameras and uneven light do to a grey picture."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from ...runtime.geometry import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Generator, shape: tuple[int, ...], knots: int) -> Floats:
    coarse = rng.standard_normal((knots, knots, *shape[2:]), np.float32)
    return cast(Floats, cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC))


def blur(image: Floats, sigma: float) -> Floats:
    return cast(Floats, cv2.GaussianBlur(image, (0, 0), sigma))


def motion_blur(rng: Generator, image: Floats) -> Floats:
    kernel = np.zeros((7, 7), np.float32)
    x, y = rng.integers(0, 7, 2).tolist()
    cv2.line(kernel, (x, y), (6 - x, 6 - y), 1.0)
    return cast(Floats, cv2.filter2D(image, -1, kernel / kernel.sum()))


def relight(rng: Generator, image: Floats, strength: float) -> Floats:
    light = smooth_noise(rng, image.shape, int(rng.integers(2, 5)))
    return cast(Floats, image * np.exp(rng.uniform(0, strength) * light))


def capture(rng: Generator, image: Floats, noise: float, pixels: float = 1.0) -> Floats:
    """Record with sensor noise, 8 bits and often JPEG, on `pixels` times as many pixels a side."""
    height, width = image.shape
    if pixels < 1:
        image = cast(
            Floats, cv2.resize(blur(image, rng.uniform(0.15, 0.45) / pixels), None, fx=pixels, fy=pixels)
        )
    noisy = image + noise * (rng.random(image.shape, np.float32) - 0.5) * 12**0.5
    stored = np.clip(noisy + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < (0.6 if pixels < 1 else 0.15):
        encoded = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))])[1]
        stored = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.uint8)
    return cast(Floats, cv2.resize(stored.astype(np.float32), (width, height)))


def shadow(rng: Generator, image: Floats) -> Floats:
    """Cast by something nearby: its edge may be straight or curved, crisp or soft."""
    height, width = image.shape
    ramp = rng.normal(0, 1.5, 2) @ np.mgrid[-1:1:6j, -1:1:6j].transpose(1, 0, 2) + rng.normal(0, 0.5)
    coarse = (ramp + rng.normal(0, log_uniform(rng, 0.01, 0.8), ramp.shape)).astype(np.float32)
    beyond = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) * log_uniform(rng, 2, 20)
    return cast(Floats, image * (1 - rng.uniform(0.1, 0.35) * (1 + np.tanh(beyond))))


def tone_curve(rng: Generator, image: Floats) -> Floats:
    return cast(Floats, 150 * cv2.pow(np.maximum(image, 0) / 150, log_uniform(rng, 0.55, 1.6)))

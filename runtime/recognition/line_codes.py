"""Line codes: a grid of -1, 0 and 1 over the palm, and their comparison under small misalignment."""

import itertools
import math
from functools import cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..geometry import Floats
from ..model.spec import Score

SIDE = 24
BLOCKS = 4
BLOCK = SIDE // BLOCKS
REACH = 4
SHIFTS = 2 * REACH + 1
OFFSETS = range(-3, 4)
SLIP_PRICE = 0.2
LEAST_FILLED = 0.5
SPARSE = 0.05

# Five values of three levels fit one byte.
DIGITS = 5
POWERS = 3.0 ** np.arange(DIGITS, dtype=np.float32)
UNPACKED = (np.arange(256)[:, None] // POWERS % 3 - 1).astype(np.float32)


def pack(code: Floats, seen: NDArray[np.bool_]) -> bytes:
    """From the embedder's [channel, row, column] in -1 to 1. Cells that were not `seen` become 0."""
    levels = (np.rint(code.reshape(len(code), -1)) * seen).T.ravel() + 1
    whole = np.concatenate([levels, np.ones(-len(levels) % DIGITS, np.float32)])
    return cast(bytes, (whole.reshape(-1, DIGITS) @ POWERS).astype(np.uint8).tobytes())


def unpack(packed: bytes) -> Floats:
    """As [row, column, channel]."""
    levels: Floats = UNPACKED.take(np.frombuffer(packed, np.uint8), 0).ravel()
    return levels[: len(levels) // SIDE**2 * SIDE**2].reshape(SIDE, SIDE, -1)


def strided(values: Floats, shape: tuple[int, ...], strides: tuple[int, ...]) -> Floats:
    """NumPy's `as_strided`, at a tenth of its cost and with the bounds checked."""
    return np.ndarray(shape, np.float32, values, strides=strides)


def block_scores(first: Floats, second: Floats) -> Floats:
    """Each block of `first` against `second` at each shift: [block row, block column, down, right]."""
    depth = first.shape[2]
    padded = np.zeros((SIDE + 2 * REACH, SIDE + 2 * REACH, depth), np.float32)
    padded[REACH:-REACH, REACH:-REACH] = second
    row, cell, item = padded.strides
    # One matrix product compares all rows of a column of blocks. A shift downwards is then a diagonal.
    strips = strided(padded, (BLOCKS, SHIFTS, len(padded), BLOCK * depth), (BLOCK * cell, cell, row, item))
    products = strips @ first.reshape(SIDE, BLOCKS, 1, -1).transpose(1, 2, 3, 0)
    column, right, down, across = products.strides
    along = down + across
    diagonals = strided(
        products, (BLOCK, BLOCKS, BLOCKS, SHIFTS, SHIFTS), (along, BLOCK * along, column, down, right)
    )
    return cast(Floats, np.ascontiguousarray(diagonals).sum(0))


@cache
def block_places(zooms: tuple[float, ...], turns: tuple[float, ...]) -> NDArray[np.intp]:
    """For each way that two crops may be misaligned, where each block's score lies among all of them."""
    steps = (np.arange(BLOCKS) + 0.5) * BLOCK - SIDE / 2
    centres = (steps + 1j * steps[:, None]).ravel()
    zoom, turn, right, down = np.array(list(itertools.product(zooms, turns, OFFSETS, OFFSETS))).T[..., None]
    moved = centres * (np.exp(zoom + 1j * np.radians(turn)) - 1) + right + 1j * down
    rows, columns = (np.clip(np.rint(part) + REACH, 0, SHIFTS - 1) for part in (moved.imag, moved.real))
    return np.ascontiguousarray(((np.arange(BLOCKS**2) * SHIFTS + rows) * SHIFTS + columns).T, np.intp)


def relax(scores: Floats) -> Floats:
    """Skin bends, so a block may also lie one cell from its place, at a price."""
    wide = scores.copy()
    np.maximum(wide[..., 1:], scores[..., :-1], out=wide[..., 1:])
    np.maximum(wide[..., :-1], scores[..., 1:], out=wide[..., :-1])
    best = wide.copy()
    np.maximum(best[..., 1:, :], wide[..., :-1, :], out=best[..., 1:, :])
    np.maximum(best[..., :-1, :], wide[..., 1:, :], out=best[..., :-1, :])
    return SLIP_PRICE * scores + (1 - SLIP_PRICE) * best


def filled(code: Floats) -> Floats:
    """The share that is not zero, in each 3x3 cells."""
    rows = np.square(code).reshape(-1, 3 * code.shape[2])
    means = rows @ np.full(rows.shape[1], 1 / (3 * rows.shape[1]), np.float32)
    return cast(Floats, means.reshape(SIDE // 3, 3, SIDE // 3).sum(1))


def agreement(first: bytes, second: bytes, score: Score) -> float:
    """The mean product of two codes at their best alignment."""
    # Sorted, because one code is cut into blocks and the score must not depend on which.
    a, b = map(unpack, sorted((first, second)))
    # Chance agreement grows with the root of what is filled, so a cut-off palm is held to the same odds.
    if score.counts_overlap:
        share = float(np.vdot(filled(a), filled(b))) / (SIDE // 3) ** 2 + SPARSE
    else:
        share = max(min(float(np.vdot(a, a)), float(np.vdot(b, b))) / a.size, LEAST_FILLED)
    best = relax(block_scores(a, b)).take(block_places(score.zooms, score.turns)).sum(0).max()
    return float(best) / (a.size * math.sqrt(share))

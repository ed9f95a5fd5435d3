"""The parity gate: an engine must agree with the FP32 CPU reference on the graph's probes."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cpu.runner import CpuEngine
from .engine import PRECISIONS, Engine, Inputs, Tensors
from .errors import PalmEdgeError
from .files import write_atomically

# The most that the worst probe may deviate, at FP32, FP16 and INT8.
LIMITS = {
    "box": (0.01, 0.05, 0.15),  # In box sides and radians.
    "correction": (0.002, 0.01, 0.05),  # The same.
    "points": (0.004, 0.02, 0.08),  # In box sides.
    "skin": (0.001, 0.005, 0.04),  # The root of the mean square.
    "descriptor": (0.002, 0.01, 0.03),  # One minus the cosine, with room for the selection to break a tie.
    "separation": (0.02, 0.05, 0.1),  # How much more alike two different palms become.
    "code": (0.0001, 0.001, 0.015),  # One minus the cosine.
    "other": (0.01, 0.04, 0.15),  # Relative to the output's peak, or to 1 if that is more.
}
SURE_OF_A_HAND = 0.3


def probes_path(graph: Path) -> Path:
    return graph.with_suffix(".probes.npz")


def save_probes(graph: Path, probes: Sequence[Inputs]) -> None:
    """Inputs only, so they outlast retraining. For a graph with a descriptor, each is a different palm."""
    stacked: dict[str, Any] = {name: np.stack([probe[name] for probe in probes]) for name in probes[0]}
    file = io.BytesIO()
    np.savez_compressed(file, **stacked)
    write_atomically(probes_path(graph), file.getvalue())


def load_probes(graph: Path) -> list[Tensors]:
    try:
        with np.load(io.BytesIO(probes_path(graph).read_bytes())) as file:
            stacked = dict(file)
        probes = [dict(zip(stacked, row, strict=True)) for row in zip(*stacked.values(), strict=True)]
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        probes = []
    if len(probes) < 2:
        raise PalmEdgeError(
            f"{probes_path(graph)} is missing or damaged, so no engine can be checked; "
            "`export-engine --model FOLDER` makes it"
        )
    return probes


def check_parity(engine: Engine, graph: Path) -> dict[str, float]:
    """Each output's worst deviation. Raises if one is past its limit."""
    probes = load_probes(graph)
    reference = CpuEngine(graph)
    expected, found = ([runner.run(probe) for probe in probes] for runner in (reference, engine))
    each = [deviations(*pair) for pair in zip(expected, found, strict=True)]
    worst = {name: max(probe[name] for probe in each) for name in each[0]}
    if worst.get("descriptor", np.inf) < np.inf:
        worst["separation"] = _lost_separation(expected, found)
    for name, deviation in worst.items():
        if deviation > (most := limit(name, engine.precision)):
            raise PalmEdgeError(
                f"the {engine.precision} {graph.stem} fails the parity gate "
                f"({name} is off by {deviation:.3g}, limit {most:g}); use a higher precision"
            )
    return worst


def limit(name: str, precision: str) -> float:
    kind = "code" if name.endswith("_code") else name
    return LIMITS.get(kind, LIMITS["other"])[PRECISIONS.index(precision)]


def deviations(expected: Tensors, found: Tensors) -> dict[str, float]:
    """By output, for one input. One that is missing, misshapen or not finite is infinitely far off."""
    result = {}
    for name, right in expected.items():
        value = found.get(name)
        if value is None or value.shape != right.shape or not np.isfinite([value, right]).all():
            result[name] = np.inf
        elif name in ("box", "disparity") and expected["score"].max() < SURE_OF_A_HAND:
            result[name] = 0.0  # With no hand in view, the peak falls anywhere.
        elif name == "box":
            # Candidates that nearly tie may change places, so the best is sought among them all.
            result[name] = min(_box_error(right.ravel()[:5], box) for box in value.reshape(-1, 5))
        elif name == "disparity":
            unit = expected["box"].flat[2] if right.ndim == 2 else 1  # The published network's is in pixels.
            result[name] = float(np.abs(value.reshape(-1, 2) - right.ravel()[:2]).max(1).min() / unit)
        elif name == "score":
            result[name] = float(abs(value.max() - right.max()))
        elif name == "points":
            result[name] = float(np.abs(value - right).max() * (1 - expected["kind"].flat[-1]))
        elif name == "skin":
            result[name] = float(np.square(value - right).mean() ** 0.5)
        elif name == "descriptor" or name.endswith("_code"):
            # One minus the cosine if the lengths agree, and more if they do not.
            result[name] = float(np.square(value - right).sum() / (2 * np.square(right).sum() + 1e-12))
        else:
            result[name] = float(np.abs(value - right).max() / max(1, np.abs(right).max()))
    return result


def _box_error(right: NDArray[Any], value: NDArray[Any]) -> float:
    turn = np.angle(complex(value[4], value[3]) * complex(right[4], -right[3]))
    return float(max(np.abs(value[:3] - right[:3]).max() / right[2], abs(turn)))


def _lost_separation(expected: list[Tensors], found: list[Tensors]) -> float:
    right, value = (np.concatenate([row["descriptor"] for row in rows]) for rows in (expected, found))
    # Against the reference too: a gallery may have been enrolled at another precision.
    gain = np.maximum(value @ value.T, value @ right.T) - right @ right.T
    return max(0.0, float(gain[~np.eye(len(gain), dtype=bool)].max()))

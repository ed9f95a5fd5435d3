"""From a hand's 21 landmarks to the pose of its palm."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Pose, as_pairs

Landmarks = NDArray[np.complex128]

# The wrist, the thumb's base and the four knuckles, with their usual places in box units, thumb to the right.
PALM_JOINTS = [0, 1, 5, 9, 13, 17]
USUAL_PLACES = np.array(
    [-0.32 + 0.94j, 0.26 + 0.82j, 0.49 - 0.39j, 0.17 - 0.52j, -0.17 - 0.53j, -0.52 - 0.43j]
)
FIT = np.linalg.pinv(np.c_[np.ones(len(PALM_JOINTS)), as_pairs(USUAL_PLACES)])


def read_landmarks(path: Path) -> dict[Path, Landmarks]:
    try:
        return {
            (path.parent / name).resolve(): np.reshape(entry["landmarks"], (21, 2)) @ (1, 1j)
            for name, entry in json.loads(path.read_bytes()).items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PalmEdgeError(f"{path} must map each frame to its 21 `landmarks`: {error}") from error


def pose_of(landmarks: Landmarks) -> Pose:
    centre, thumbwards, down = (FIT @ landmarks[PALM_JOINTS]).tolist()
    is_mirrored = (down / thumbwards).imag < 0
    return Pose.spanning(centre, -thumbwards if is_mirrored else thumbwards, down)

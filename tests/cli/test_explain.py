import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from palm_edge.runtime import Palms
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig(640, 480)


def shoot(person, seed):
    return RIG.shoot(SimulatedHand(person), RIG.pose(np.random.default_rng(seed)), seed)


@pytest.mark.parametrize(
    ("print_of", "veins_of", "failed", "cure"),
    [
        (1, 1, set(), "is recognised"),
        (1, 2, {"veins"}, "infrared lamp"),
        (2, 2, {"print", "veins"}, "other hand"),
    ],
)
def test_verify_says_which_check_failed_and_what_to_do(tmp_path, print_of, veins_of, failed, cure):
    gallery, key = tmp_path / "gallery.db", tmp_path / "key"
    with Palms(gallery, key_file=key) as palms:
        palms.enroll("simulated-1", [shoot(1, 0).rgb], [shoot(1, 0).ir])
    cv2.imwrite(tmp_path / "rgb.png", shoot(print_of, 1).rgb)
    cv2.imwrite(tmp_path / "ir.png", shoot(veins_of, 1).ir)
    command = f"verify simulated-1 rgb.png --ir ir.png --explain --json --gallery {gallery} --key-file {key}"
    program = Path(sys.executable).with_name("palm-edge")
    done = subprocess.run([program, *command.split()], cwd=tmp_path, capture_output=True, text=True)
    event, found = map(json.loads, done.stdout.splitlines())
    assert (event["event"], done.returncode) == (("no_match", 1) if failed else ("match", 0))
    checks = found["checks"]
    assert {
        kind for kind in ("print", "veins") if checks[kind]["score"] < checks[kind]["threshold"]
    } == failed
    assert min(found["quality"]["colour"], found["quality"]["infrared"]) > 0.5
    assert cure in found["cure"]

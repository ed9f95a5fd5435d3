"""Whether a changed frame still matches its palm, and whether a person's two hands stay apart.

    python benchmarks/robustness.py DATA/cuhksz/dev.csv DATA/11k/dev.csv DATA/polyu/dev.csv

Each frame is changed and compared, by its print, with itself and with its palm's previous frame.
A set with infrared also shows each right print with false veins.
"""

import sys
from collections import defaultdict
from itertools import combinations, pairwise
from pathlib import Path

import cv2
import numpy as np

from palm_edge.calib.accuracy.scoring import load_pair
from palm_edge.calib.datasets import read_dataset
from palm_edge.runtime import Recognizer
from palm_edge.runtime.images import read_image
from palm_edge.runtime.recognition.windows import to_grey

RNG = np.random.default_rng(0)


def turned(frame):
    height, width = frame.shape[:2]
    side = round(np.hypot(width, height))
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), RNG.uniform(0, 360), 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    return cv2.warpAffine(frame, matrix, (side, side))


CHANGES = {
    "unchanged": lambda frame: frame,
    "turned": turned,
    "half the size": lambda frame: cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "half as bright": lambda frame: frame // 2,
}


def measure(recognizer, samples):
    def match(a, b):
        return bool(a and b) and recognizer.compare(a, b) >= recognizer.threshold(a, b)

    by_palm, matches = defaultdict(list), defaultdict(list)
    for before, sample in pairwise(sample for sample in samples if sample.ir):
        embed = recognizer.embed if sample.kind == "frame" else recognizer.embed_roi
        bgr, ir = load_pair(sample)
        stranger = RNG.choice([other for other in samples if other.palm != sample.palm])
        fakes = {"another palm's infrared": load_pair(stranger)[1], "its grey copy as infrared": to_grey(bgr)}
        if before.palm == sample.palm:
            fakes["another grey shot of it as infrared"] = to_grey(read_image(before.rgb))
        enrolled = embed(bgr, ir)
        for name, fake in fakes.items():
            matches[name].append(match(enrolled, embed(bgr, fake)))
    for sample in (sample for sample in samples if sample.kind == "frame"):
        frame = read_image(sample.rgb)
        own = by_palm[sample.palm]
        own.append(recognizer.embed(frame))
        for name, change in CHANGES.items():
            probe = recognizer.embed(change(frame))
            matches[f"{name}, against itself"].append(match(probe, own[-1]))
            matches[f"{name}, against another frame"] += [match(probe, other) for other in own[-2:-1]]
    for first, second in combinations(by_palm, 2):
        if {first[-2:], second[-2:]} == {"-l", "-r"} and first[:-2] == second[:-2]:
            matches["left against right"] += [match(a, b) for a in by_palm[first] for b in by_palm[second]]
    for name, results in matches.items():
        print(f"  {name:<40}{sum(results):>5} of {len(results)} match")


if __name__ == "__main__":
    with Recognizer() as recognizer:
        for path in sys.argv[1:]:
            print(path)
            measure(recognizer, read_dataset(Path(path)))

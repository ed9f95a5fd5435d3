"""How far apart the ways of finding the infrared box lie, on frame pairs.

    python benchmarks/vein_translation.py DATA/cuhksz/dev.csv

Where no infrared box is annotated, this shows agreement, not error. Each session is taken as a rig of its
own, and a calibration is tried only on a person whom it was not fitted to. The disparity head is tried only
in a --model that was trained with --own-rig.
"""

import argparse
import math
from itertools import combinations
from pathlib import Path

import numpy as np

from palm_edge.calib.accuracy.scoring import load_pair
from palm_edge.calib.datasets import read_dataset
from palm_edge.calib.mask_overlap import ir_box_by_overlap
from palm_edge.calib.rig.fit import fit_rig
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Recognizer
from palm_edge.runtime.recognition.windows import Pyramid

METHODS = ("truth", "calibration", "detection", "disparity head", "mask overlap", "no translation")


def person_of(sample):
    return sample.person or sample.palm.removesuffix("-l").removesuffix("-r")


def infrared_boxes(recognizer, samples):
    """For each sample, every method's box or None."""
    rows = []
    for sample in samples:
        bgr, ir = load_pair(sample)
        hand = recognizer.reader.finder.find(Pyramid(bgr))
        box = hand and hand.outline
        overlap = box and ir_box_by_overlap(bgr, ir, box)
        rows.append({"detection": recognizer.detect(ir), "mask overlap": overlap, "no translation": box})
        rows[-1]["truth"] = sample.ir_box
        if hand and recognizer.files.own_rig:
            rows[-1]["disparity head"] = box.spanning(box.centre + hand.disparity * box.size, box.across)
    for person in sorted(set(map(person_of, samples))):
        others = (row for sample, row in zip(samples, rows, strict=True) if person_of(sample) != person)
        sightings = [(row["no translation"], row["detection"]) for row in others]
        try:
            rig = fit_rig(
                [pair for pair in sightings if all(pair)], bgr.shape[1::-1], ir.shape[::-1]
            ).calibration
        except PalmEdgeError as refusal:
            print(f"  no calibration without {person}: {refusal}")
            continue
        print(f"  calibration without {person}: residual {rig.residual:.1%}")
        for sample, row in zip(samples, rows, strict=True):
            if person_of(sample) == person and row["no translation"]:
                row["calibration"] = rig.to_ir(row["no translation"])
    return rows


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bpfnet")
    arguments = parser.parse_args()
    samples = [sample for sample in read_dataset(arguments.data) if sample.ir and sample.kind == "frame"]
    with Recognizer(arguments.model) as recognizer:
        for session in sorted({sample.session for sample in samples}):
            print(f"\nSession {session}")
            rows = infrared_boxes(recognizer, [sample for sample in samples if sample.session == session])
            print(
                f"{'Centres apart, in palm sides':<34}{'pairs':>6}{'median':>8}{'worst':>8}{'mean IoU':>10}"
            )
            for first, second in combinations(METHODS, 2):
                if boxes := [(row[first], row[second]) for row in rows if row.get(first) and row.get(second)]:
                    apart = [math.hypot(*a.move_to(b)[:2]) for a, b in boxes]
                    iou = np.mean([a.overlap(b) for a, b in boxes])
                    cells = f"{len(boxes):>6}{np.median(apart):>8.1%}{max(apart):>8.1%}{iou:>10.1%}"
                    print(f"{f'{first} / {second}':<34}{cells}")


if __name__ == "__main__":
    main()

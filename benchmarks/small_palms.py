"""BPFNet's and LPCANet's errors by the palm's size, against enrolments at full size.

    python benchmarks/small_palms.py DATA/tongji/dev.csv

Each probe meets one enrolled sample of its own palm and a few of others. The quality gate is off.
"""

import argparse
from pathlib import Path

import numpy as np

from palm_edge.calib.accuracy.error_rates import ErrorCurve
from palm_edge.calib.accuracy.scoring import Pairing, load_pair
from palm_edge.calib.datasets import read_dataset
from palm_edge.runtime import Recognizer, Template
from palm_edge.runtime.recognition.embedding import crop_view, embedder_inputs
from palm_edge.runtime.recognition.line_codes import pack

SIDES = (12, 16, 20, 24, 32, 48)
IMPOSTORS_PER_PROBE = 6


def template(recognizer, graph, sample, side=None):
    view = crop_view(load_pair(sample, use_ir=False, pixels=side)[0], recognizer.files.spec.layout)
    found = recognizer.engines[graph].run(embedder_inputs(view, None, {}))
    return Template(recognizer.model_id, found["descriptor"][0], pack(found["print_code"][0], view.seen))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bpfnet")
    arguments = parser.parse_args()
    samples, rng = read_dataset(arguments.data), np.random.default_rng(0)
    pairing = Pairing.of(samples)
    own = [rng.choice(pairing.references[same]) for same in pairing.same_palm]
    others = [rng.choice(pairing.references[~same], IMPOSTORS_PER_PROBE) for same in pairing.same_palm]
    with Recognizer(arguments.model) as recognizer:
        enrolled = {index: template(recognizer, "embedder", samples[index]) for index in pairing.references}
        for side in SIDES:
            for network, graph in (("BPFNet", "embedder"), ("LPCANet", "small")):
                probes = [template(recognizer, graph, samples[index], side) for index in pairing.probes]
                rows = zip(probes, np.c_[own, others], strict=True)
                scores = np.array(
                    [[recognizer.compare(probe, enrolled[i]) for i in row] for probe, row in rows]
                )
                curve = ErrorCurve.of(scores[:, 0], scores[:, 1:].ravel())
                print(
                    f"{side:>3} px {network:<8} EER {curve.eer:.2%}  TAR at 1e-3 {curve.tar_at(1e-3):.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()

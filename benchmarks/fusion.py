"""The BPFNet paper's Table 5: the descriptor's error with each way of fusing print and vein features.

    python benchmarks/fusion.py DATA/polyu/train.csv DATA/polyu/dev.csv --out runs/fusion

Each way trains from nothing, briefly and on the same batches.
"""

import argparse
from pathlib import Path

import torch

from palm_edge.calib.accuracy.error_rates import ErrorCurve
from palm_edge.calib.accuracy.scoring import Pairing, load_pair
from palm_edge.calib.datasets import read_dataset
from palm_edge.calib.splits import check_disjoint
from palm_edge.models.fnet import CrossModalSelection
from palm_edge.models.presets import PRESETS
from palm_edge.runtime.model.spec import Layout
from palm_edge.runtime.recognition.embedding import crop_view, embedder_inputs
from palm_edge.training.data.crops import Palms
from palm_edge.training.embedder import EmbedderObjective
from palm_edge.training.loop import Plan, data_digest, fit

BATCH_SIZE = 32
# What is added to the print's features. There are half as many vein channels, so each is used twice.
FUSIONS = {
    "print only": lambda prints, veins: 0 * prints,
    "average": lambda prints, veins: (veins.repeat(1, 2, 1, 1) - prints) / 2,
    "maximum": lambda prints, veins: torch.relu(veins.repeat(1, 2, 1, 1) - prints),
    "selection": CrossModalSelection().forward,
}


def descriptors(network, samples):
    views = ([crop_view(image, Layout()) for image in load_pair(sample)] for sample in samples)
    inputs = (embedder_inputs(*pair, {}).values() for pair in views)
    with torch.no_grad():
        return torch.cat([network.eval()(*map(torch.from_numpy, each))[0] for each in inputs]).numpy()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    train, test = read_dataset(arguments.train), read_dataset(arguments.test)
    check_disjoint(train, test)
    arguments.out.mkdir(parents=True, exist_ok=True)
    palms, pairing = Palms([train]), Pairing.of(test)
    for name, fusion in FUSIONS.items():
        torch.manual_seed(0)
        network = PRESETS["bpfnet"].parts()["embedder"]
        network.selection.forward = fusion
        schedule = Plan(arguments.steps, BATCH_SIZE, 4e-3, 0, data_digest(train))
        objective = EmbedderObjective(network, palms, BATCH_SIZE)
        objective.finish = lambda: None  # The paper whitens nothing.
        fit(objective, schedule, arguments.out / f"{name}.state", torch.device("cpu"))
        found = descriptors(network, test)
        scores = found[pairing.probes] @ found[pairing.references].T
        curve = ErrorCurve.of(
            *(scores[pairing.counted & side] for side in (pairing.same_palm, ~pairing.same_palm))
        )
        print(f"{name:<12}EER {curve.eer:.2%}  TAR at 1e-3 {curve.tar_at(1e-3):.1%}", flush=True)


if __name__ == "__main__":
    main()

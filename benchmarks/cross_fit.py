"""Error rates at thresholds that were fitted on other people.

    python benchmarks/cross_fit.py DATA/{tongji,polyu,coep,11k,cuhksz,nigeria}/dev.csv --out runs/folds

Each set's palms are cut in two by name. The spec and the thresholds are fitted afresh on all the first
halves and tried on the second, and then the other way round. A set too small to halve is never fitted on,
and is tried whole with the first fit. `--out` keeps both models, and each half's manifest.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from palm_edge.calib.accuracy.scoring import Pairing, embed_samples
from palm_edge.calib.datasets import read_dataset
from palm_edge.calib.manifest import write_manifest
from palm_edge.calib.model_fit import fit_model
from palm_edge.calib.thresholds import MIN_PALMS
from palm_edge.runtime import Recognizer
from palm_edge.runtime.model.copy import copy_model
from palm_edge.runtime.model.files import ModelFiles, write_facts
from palm_edge.runtime.model.spec import Spec

PAIRS_TO_FIT, MOST_IMPOSTORS = 20_000, 100_000


def halves(samples):
    palms = sorted({sample.palm for sample in samples})
    first = set(palms[: len(palms) // 4 * 2] if len(palms) >= 2 * MIN_PALMS else ())
    return [[sample for sample in samples if (sample.palm in first) == side] for side in (True, False)]


def count_errors(recognizer, samples):
    templates, pairing = embed_samples(recognizer, samples), Pairing.of(samples)
    counts = Counter(samples=len(samples), no_template=templates.count(None))
    for kind, chosen in (("genuine", pairing.same_palm), ("impostor", ~pairing.same_palm)):
        pairs = np.random.default_rng(0).permutation(np.argwhere(pairing.counted & chosen))[:MOST_IMPOSTORS]
        for row, column in pairs.tolist():
            a, b = templates[pairing.probes[row]], templates[pairing.references[column]]
            score = recognizer.compare(a, b) if a and b else None
            counts[kind] += 1
            for rate in (1e-5, 1e-3):
                counts[f"{kind} accepted at {rate:g}"] += bool(a and b) and score >= recognizer.threshold(
                    a, b, rate
                )
    return counts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="bpfnet")
    arguments = parser.parse_args()
    files, totals = ModelFiles.find(arguments.model), defaultdict(Counter)
    folds = {path: halves(read_dataset(path)) for path in arguments.data}
    for fold in (0, 1):
        fitted_on = {path: both[fold] for path, both in folds.items() if both[0]}
        draft = replace(copy_model(files, arguments.out / f"model-{fold}"), spec=Spec(files.spec.layout))
        write_facts(fit_model(draft, fitted_on, PAIRS_TO_FIT, afresh=True))
        with Recognizer(draft.folder) as recognizer:
            for path, both in folds.items():
                if tried := both[1 - fold]:
                    write_manifest(arguments.out / f"{path.parent.name}-{fold}.csv", tried)
                    totals[path].update(count_errors(recognizer, tried))
    for path, counts in totals.items():
        print(path, dict(counts))


if __name__ == "__main__":
    main()

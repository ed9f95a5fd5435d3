"""Fits a whole model's INT8 ranges to real frames."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ...engines.graph.ranges import Ranges, has_ranges
from ...engines.load import EMULATED, load_engine
from ...runtime.images import list_images
from ...runtime.model.files import ModelFiles
from ...runtime.model.probes import embed_shrunken, record_inputs, write_probes
from ...runtime.recognition.recognizer import Recognizer
from ..accuracy.scoring import load_pair, read_pair
from ..manifest import Sample, read_manifest
from ..progress import progress
from .ranges import fit_ranges, spread

log = logging.getLogger(__name__)

FEWEST_INPUTS = 16


def gather_samples(sources: Sequence[Path], ir: Path | None, most: int) -> list[Sample]:
    """Up to `most` from each manifest or folder of frames. `ir` pairs with a lone folder in name order."""
    if ir and (len(sources) > 1 or not sources[0].is_dir()):
        raise PalmEdgeError("--ir pairs with one folder of frames; for more than that, write a manifest")
    samples = []
    for source in sources:
        found = _folder_samples(source, ir) if source.is_dir() else read_manifest(source)
        samples += [found[index] for index in spread(len(found), most)]
    return samples


def _folder_samples(folder: Path, ir: Path | None) -> list[Sample]:
    frames = list_images(folder)
    partners: Sequence[Path | None] = list_images(ir) if ir else [None] * len(frames)
    if len(partners) != len(frames):
        raise PalmEdgeError(
            f"{folder} has {len(frames)} images and {ir} has {len(partners)}; they must pair up"
        )
    return [Sample("", "1", "frame", *pair) for pair in zip(frames, partners, strict=True)]


def calibrate(files: ModelFiles, samples: Sequence[Sample], tolerance: float = 1.0) -> dict[str, Ranges]:
    """Write new probes and ranges beside the graphs. A graph that the samples hardly reach keeps its own."""
    write_probes(files)
    with Recognizer(files.folder, "fp32", "cpu") as recognizer:
        seen = record_inputs(recognizer)
        for sample in progress(samples, "Reading"):
            bgr, ir = load_pair(sample)
            read_pair(recognizer, sample.kind, bgr, ir)
            if sample.kind == "roi":
                embed_shrunken(recognizer, bgr, ir)
    reached = {name: graph for name, graph in files.graphs.items() if len(seen[name]) >= FEWEST_INPUTS}
    for name in sorted(files.graphs.keys() - reached.keys()):
        shortage = f"only {len(seen[name])} inputs reached the {name}, and it needs {FEWEST_INPUTS}"
        if not reached or not has_ranges(files.graphs[name]):
            raise PalmEdgeError(f"{shortage}; add whole frames that show a palm")
        log.warning("Keeping the earlier ranges: %s", shortage)
    fitted = {name: fit_ranges(graph, seen[name], tolerance) for name, graph in reached.items()}
    for name, ranges in fitted.items():
        ranges.save(reached[name])
        for backend in ("cpu", EMULATED):
            load_engine(reached[name], precision="int8", backend=backend).close()  # The parity gate.
    return fitted

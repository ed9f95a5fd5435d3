"""Fitting all that a model needs before it may decide: its spec, and then its thresholds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..runtime.model.copy import copy_model
from ..runtime.model.files import ModelFiles, write_facts
from ..runtime.model.thresholds import strictest
from ..runtime.recognition.reader import Reader
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.rig import RigCalibration
from .manifest import Sample
from .spec import fit_spec
from .thresholds import Fit, fit_data_set


def fit_model(
    files: ModelFiles,
    data_sets: Mapping[Path, Sequence[Sample]],
    pairs: int,
    *,
    afresh: bool = False,
    rig: RigCalibration | None = None,
    report: Callable[[Path, Fit], None] = lambda path, fit: None,
) -> ModelFiles:
    """Writes nothing. Thresholds that stay in force keep the spec that they were fitted under."""
    tails = [] if afresh else list(files.thresholds.items())
    with TemporaryDirectory(prefix="palm-edge-") as scratch:
        draft = copy_model(files, Path(scratch))
        if not tails:
            with Recognizer(draft.folder, backend="cpu", rig=rig) as recognizer:
                if isinstance(recognizer.reader, Reader) and not files.frame:
                    draft = replace(draft, spec=fit_spec(recognizer.reader, list(data_sets.values())))
                    write_facts(draft)
        with Recognizer(draft.folder, backend="cpu", rig=rig) as recognizer:
            for path, samples in data_sets.items():
                for fit in fit_data_set(recognizer, samples, pairs):
                    report(path, fit)
                    tails.append((fit.kind, fit.tail))
    return replace(files, spec=draft.spec, thresholds=strictest(tails))

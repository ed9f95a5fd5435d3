"""Pictures of error rates and latencies. Importing this module needs the `plots` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..engines.errors import PalmEdgeError
from .accuracy.error_rates import ErrorCurve
from .accuracy.scoring import PairScores

try:
    from matplotlib.figure import Figure
except ImportError:
    raise PalmEdgeError("plots need matplotlib; run `pip install -e '.[plots]'`") from None

SUFFIXES = (".png", ".svg", ".pdf")


def check_target(path: Path) -> None:
    """Call this before a long measurement, so that it is not lost to a slip in the name."""
    if path.suffix.lower() not in SUFFIXES:
        raise PalmEdgeError(f"cannot draw to {path}; end the name in {', '.join(SUFFIXES)}")
    if not path.parent.is_dir():
        raise PalmEdgeError(f"there is no folder {path.parent}; make it, or draw somewhere else")


def plot_errors(scores: PairScores, thresholds: Sequence[float], path: Path) -> None:
    """The DET curve beside the two distributions of scores."""
    genuine, impostor = scores.genuine, scores.impostor
    figure = Figure((11, 4.5), layout="constrained")
    det, spread = figure.subplots(1, 2)
    curve = ErrorCurve.of(genuine, impostor)
    # A log axis has no zero, so "no error seen" is drawn on its edge, at half an error.
    floors = 0.5 / len(impostor), 0.5 / len(genuine)
    fmr, fnmr = np.append(1, curve.fmr), np.append(0, curve.fnmr)
    det.loglog(np.maximum(fmr, floors[0]), np.maximum(fnmr, floors[1]), drawstyle="steps-pre", clip_on=False)
    det.axline((0.1, 0.1), (1, 1), color="grey", linestyle=":")
    det.set(xlim=(floors[0], 1), ylim=(floors[1], 1), title=f"DET curve, EER {curve.eer:.3%}")
    det.set(xlabel="False match rate", ylabel="False non-match rate")
    det.grid(alpha=0.3)

    bins = np.histogram_bin_edges(np.append(genuine, impostor), 80).tolist()
    for label, values in (("impostor", impostor), ("genuine", genuine)):
        spread.hist(values, bins, log=True, alpha=0.6, label=f"{len(values):,} {label} pairs")
    for threshold in thresholds:
        spread.axvline(threshold, color="black", linestyle="--", label=f"default threshold {threshold:.3g}")
    spread.set(xlabel="Score", ylabel="Pairs", title="Scores")
    spread.legend()
    figure.savefig(path)


def plot_latency(
    stage_ms: Mapping[str, Sequence[float]], budget_ms: float | None, title: str, path: Path
) -> None:
    """For each stage, the share of frames that were done within a time."""
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    for stage, times in stage_ms.items():
        axes.step(np.sort(times), np.linspace(0, 100, len(times) + 1)[1:], where="post", label=stage)
    if budget_ms is not None:
        axes.axvline(budget_ms, color="black", linestyle="--", label="budget")
    axes.set(xscale="log", xlabel="Milliseconds", ylabel="Frames done, %", title=title)
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    figure.savefig(path)


def plot_resolutions(accuracy: Mapping[int, float], path: Path) -> None:
    """Percent named rightly, by the crop's side."""
    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(accuracy), list(accuracy.values()), marker="o")
    axes.set(xlabel="Pixels across the palm", ylabel="Named rightly, %", xticks=list(accuracy))
    axes.grid(alpha=0.3)
    figure.savefig(path)

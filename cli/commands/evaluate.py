"""`palm-edge evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...engines.errors import PalmEdgeError
from ..options.measuring import JsonOption, ModelOption, NoIrOption, RigOption
from ..options.settings import Backend, Precision

if TYPE_CHECKING:
    from ...calib.accuracy.evaluation import Evaluation

app = typer.Typer()

LABELS = {
    "frames": "Pictures with no palm",
    "false_palms": "  that gave a template",
    "false_palm_rate": "  as a rate",
    "no_template": "Samples with no template",
    "iou": "IoU",
    "worst_angle_error": "Worst angle error, degrees",
    "genuine": "Genuine pairs",
    "impostor": "Impostor pairs",
    "false_accepts": "False accepts at the default threshold",
    "accepted": "Genuine pairs accepted at it",
    "false_accept_rate": "Impostor pairs accepted at it",
    "rank1": "Rank-1",
    "named": "Enrolled probes named rightly",
    "misnamed": "Enrolled probes named wrongly",
    "shortlisted": "Right palm in the shortlist",
}


@app.command("evaluate")
def evaluate(
    data: Annotated[Path, typer.Argument(help="A manifest, a folder per palm, or a public set's folder.")],
    model: ModelOption = "bpfnet",
    precision: Precision = None,
    backend: Backend = None,
    rig: RigOption = None,
    no_ir: NoIrOption = False,
    kind: Annotated[
        str | None, typer.Option(help="What a folder holds: frame or roi.", show_default="by shape")
    ] = None,
    pixels: Annotated[
        int | None, typer.Option(min=4, max=1024, help="Shrink ROIs to this side first.")
    ] = None,
    probes_only: Annotated[
        bool, typer.Option("--probes-only", help="With --pixels: keep the first visit at full size.")
    ] = False,
    palms: Annotated[int | None, typer.Option(min=1, help="A quick look: only so many palms.")] = None,
    pairs: Annotated[bool, typer.Option(help="Compare all pairs, which is the slow part.")] = True,
    open_set: Annotated[
        bool, typer.Option("--open-set", help="Also enrol half of the palms and identify all.")
    ] = False,
    distractors: Annotated[
        int, typer.Option(min=0, max=1_000_000, help="Other palms to enrol. Implies --open-set.")
    ] = 0,
    distractors_from: Annotated[
        list[Path] | None,
        typer.Option(help="A data set to take them from, before simulated ones. Repeatable."),
    ] = None,
    attempts: Annotated[
        int, typer.Option(min=1, max=1000, help="Tighten the threshold as for so many tries a presentation.")
    ] = 1,
    plot: Annotated[Path | None, typer.Option(help="Draw the DET curve and the scores to this file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure error rates on labelled palms."""
    from ...calib.accuracy import evaluation
    from ...calib.accuracy.scoring import Conditions
    from ...calib.datasets import read_dataset
    from ...calib.splits import first_palms
    from ...runtime.recognition.recognizer import Recognizer
    from ...runtime.rig import RigCalibration

    if probes_only and not pixels:
        raise PalmEdgeError("--probes-only says which ROIs to shrink; give --pixels too")
    if distractors_from and not distractors:
        raise PalmEdgeError("say with --distractors how many palms to add")
    if plot:
        from ...calib import plots

        plots.check_target(plot)
    samples = first_palms(read_dataset(data, kind), palms)
    if pixels and all(sample.kind == "frame" for sample in samples):
        raise PalmEdgeError(f"--pixels shrinks ROIs, and {data} holds whole frames; leave it out")
    pool = [sample for path in distractors_from or () for sample in read_dataset(path)]
    identification = evaluation.OpenSet(distractors, pool, attempts) if open_set or distractors else None
    calibration = RigCalibration.load(rig) if rig else None

    with Recognizer(model, precision=precision, backend=backend, rig=calibration) as recognizer:
        conditions = Conditions(not no_ir, pixels, probes_only)
        result = evaluation.evaluate(recognizer, samples, conditions, identification, pairs)
        setup = {
            "model_id": recognizer.model_id,
            "backend": recognizer.backend,
            "precision": recognizer.precision,
        }
    if as_json:
        print(json.dumps(setup | result.to_json()))
    else:
        print("Model {model_id} on {backend}, {precision}".format_map(setup))
        print_table(result)
    if plot:
        if not (result.scores and "pair_eer" in result.figures):
            raise PalmEdgeError("there is nothing to plot; that takes both genuine and impostor pairs")
        plots.plot_errors(result.scores, result.thresholds, plot)


def print_table(result: "Evaluation") -> None:
    from ...calib.accuracy.intervals import Estimate

    print(f"{'':<40}{'Value':>10}  {'95% interval':<20}{'Trials':>10}")
    for key, figure in result.figures.items():
        words = key.replace("_", " ").capitalize().replace(" eer", " EER").replace(" tar@", " TAR at FAR ")
        if isinstance(figure, Estimate):
            value, low, high = (f"{100 * rate:.4g}" for rate in (figure.value, figure.low, figure.high))
            cells = f"{value + '%':>10}  {f'{low} to {high}':<20}{figure.trials:>10,}"
        else:
            cells = f"{figure:>10,}"
        print(f"{LABELS.get(key, words):<40}{cells}")
        if key == "no_template":
            for problem, count in result.problems.most_common():
                print(f"  {problem.replace('_', ' '):<38}{count:>10,}")

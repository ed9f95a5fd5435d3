"""`palm-edge calibrate threshold`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ...options.measuring import ModelOption, ModelOutOption, RigOption

app = typer.Typer()


@app.command("threshold")
def calibrate_threshold(
    data: Annotated[
        list[Path], typer.Argument(help="One data set for each camera, of palms not trained on.")
    ],
    model: ModelOption = "bpfnet",
    rig: RigOption = None,
    out: ModelOutOption = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Forget the model's thresholds, even where they are stricter.")
    ] = False,
    pairs: Annotated[
        int, typer.Option(min=3000, max=10_000_000, help="Impostor pairs of each set.")
    ] = 90_000,
) -> None:
    """Fit the thresholds, and a new model's gates, to your own palms and cameras."""
    from ....calib.datasets import read_dataset
    from ....calib.model_fit import fit_model
    from ....calib.thresholds import Fit
    from ....runtime.model.copy import check_destination, copy_model, default_folder
    from ....runtime.model.files import ModelFiles, write_facts
    from ....runtime.model.thresholds import DEFAULT_FALSE_MATCH_RATE as RATE
    from ....runtime.model.thresholds import strictest
    from ....runtime.rig import RigCalibration

    def report(path: Path, fit: Fit) -> None:
        print(
            f"{path}  {fit.kind:<26}{fit.condition:<20}{fit.tail.score_at(RATE):.3f}  {fit.pairs:>9,} pairs"
        )

    data_sets, files = {path: read_dataset(path) for path in data}, ModelFiles.find(model)
    files.require_trained()
    out = out or default_folder(model, files)
    check_destination(files, out)
    print(f"Thresholds at a false-match rate of {RATE:g}")
    calibration = RigCalibration.load(rig) if rig else None
    fitted = fit_model(files, data_sets, pairs, afresh=afresh, rig=calibration, report=report)
    files = copy_model(files, out, keep_ranges=True)
    if files.thresholds and not afresh:
        fitted = replace(
            fitted, thresholds=strictest([*files.thresholds.items(), *fitted.thresholds.items()])
        )
    files = replace(files, spec=fitted.spec, thresholds=fitted.thresholds)
    write_facts(files)
    print("In force:")
    for kind, tail in files.thresholds.items():
        print(f"  {kind:<50}{tail.score_at(RATE):.3f}")
    print(f"Use them with --model {shlex.quote(str(files.folder))}")

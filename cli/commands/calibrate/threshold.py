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
    """Fit the thresholds to your own palms and cameras."""
    from ....calib.datasets import read_dataset
    from ....calib.thresholds import fit_data_set, strictest
    from ....runtime.model.copy import check_destination, copy_model, default_folder
    from ....runtime.model.files import write_facts
    from ....runtime.model.thresholds import DEFAULT_FALSE_MATCH_RATE as RATE
    from ....runtime.recognition.recognizer import Recognizer
    from ....runtime.rig import RigCalibration

    data_sets = {path: read_dataset(path) for path in data}
    with Recognizer(model, backend="cpu", rig=RigCalibration.load(rig) if rig else None) as recognizer:
        recognizer.files.require_trained()
        out = out or default_folder(model, recognizer.files)
        check_destination(recognizer.files, out)
        fits = []
        for path, samples in data_sets.items():
            print(f"{path}: thresholds at a false-match rate of {RATE:g}")
            for fit in fit_data_set(recognizer, samples, pairs):
                fits.append(fit)
                print(
                    f"  {fit.kind:<26}{fit.condition:<24}{fit.tail.score_at(RATE):.3f}  {fit.pairs:>9,} pairs"
                )
    files = copy_model(recognizer.files, out, keep_ranges=True)
    files = replace(files, thresholds=strictest(fits, {} if afresh else files.thresholds))
    write_facts(files)
    print("In force:")
    for kind, tail in files.thresholds.items():
        print(f"  {kind:<50}{tail.score_at(RATE):.3f}")
    print(f"Use them with --model {shlex.quote(str(files.folder))}")

"""`palm-edge train`."""

from pathlib import Path
from typing import Annotated

import typer

from ...runtime.extras import extra
from ..options.training import Depth, DepthOption, Detector, Model, RunFolder, Seed

app = typer.Typer()

OWN = "each part's own"


@app.command("train")
def train(
    data: Annotated[list[Path], typer.Argument(help="Manifests, folders per palm, or public sets' folders.")],
    out: RunFolder,
    model: Model = Model.bpfnet,
    part: Annotated[
        list[str] | None, typer.Option(metavar="detector|aligner|embedder|small", show_default="all")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this checkpoint, or `bundled`.")
    ] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(help="Data that you will measure on: it must share no palm or person."),
    ] = None,
    depth: DepthOption = Depth.shallow,
    steps: Annotated[int | None, typer.Option(min=1, show_default=OWN)] = None,
    batch_size: Annotated[int | None, typer.Option(min=4, show_default=OWN)] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-6, max=1, show_default=OWN)] = None,
    seed: Seed = 0,
    detector: Detector = "bpfnet",
    own_rig: Annotated[
        bool, typer.Option("--own-rig", help="All pairs come from the rig in use: trust the disparity head.")
    ] = False,
    imagenet: Annotated[bool, typer.Option(help="Start bpfnet-paper from ImageNet weights.")] = True,
) -> None:
    """Train a model on palms."""
    from ...calib.boxes import with_boxes
    from ...calib.datasets import read_dataset
    from ...calib.splits import check_disjoint

    with extra("train"):
        from ...models.checkpoint import BUNDLED_CHECKPOINT
        from ...models.presets import PRESETS
        from ...training.runs import Run

    data_sets = [read_dataset(path) for path in data]
    for path in test or ():
        check_disjoint([sample for samples in data_sets for sample in samples], read_dataset(path))
    run = Run(
        out,
        [with_boxes(samples, detector, by_overlap=own_rig) for samples in data_sets],
        PRESETS[model.value].at_depth(int(depth.value)),
        BUNDLED_CHECKPOINT if start_from == "bundled" else Path(start_from) if start_from else None,
        seed,
        steps,
        batch_size,
        learning_rate,
        own_rig,
        imagenet,
    )
    if checkpoint := run.train(part or []):
        print(f"Wrote {checkpoint}. Next: export-engine --model {model.value} --weights {checkpoint}")

"""`palm-edge closed-set`."""

from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ...runtime.extras import extra
from ..options.training import Depth, DepthOption, RunFolder, Seed

app = typer.Typer()


class Pooling(str, Enum):
    max = "max"
    avg = "avg"
    both = "both"


@app.command("closed-set")
def closed_set(
    data: Annotated[Path, typer.Argument(help="Palm crops from two visits.")],
    out: RunFolder,
    pixels: Annotated[
        list[int] | None, typer.Option(min=4, max=256, help="Repeatable.", show_default="12")
    ] = None,
    pooling: Pooling = Pooling.max,
    depth: DepthOption = Depth.shallow,
    full_width: Annotated[bool, typer.Option("--full-width", help="The published width.")] = False,
    steps: Annotated[int, typer.Option(min=1)] = 5000,
    seed: Seed = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw accuracy against --pixels to this file.")] = None,
) -> None:
    """Repeat the LPCANet paper's experiment. It learns the first visit and names the later ones."""
    from ...calib.datasets import read_dataset

    with extra("train"):
        from ...models.presets import PRESETS
        from ...training.closed_set import closed_set_accuracy
    if plot:
        from ...calib import plots

        plots.check_target(plot)
    design = PRESETS["lpcanet-paper" if full_width else "lpcanet"].at_depth(int(depth.value))
    sizes, samples = replace(design.lpcanet, pooling=pooling.value), read_dataset(data)
    accuracy = {}
    for side in sorted(pixels or [12]):
        right, count = closed_set_accuracy(samples, sizes, side, steps, seed, out)
        accuracy[side] = 100 * right / count
        print(f"{side}x{side}: {accuracy[side]:.2f}% ({right} of {count})", flush=True)
    if plot:
        plots.plot_resolutions(accuracy, plot)

"""`palm-edge label`."""

from pathlib import Path
from typing import Annotated

import typer

from ...engines.errors import PalmEdgeError
from ..options.training import Detector

app = typer.Typer()


@app.command("label")
def label(
    data: Annotated[Path, typer.Argument(help="A manifest or data set folder of whole frames.")],
    out: Annotated[Path, typer.Option(help="The manifest to write. Masks go into a folder beside it.")],
    landmarks: Annotated[
        Path | None, typer.Option(help="Hand landmarks as JSON: gives each hand's pose, and a precise box.")
    ] = None,
    backs: Annotated[
        str | None, typer.Option(help="Frames with no palm whose names match this show the back of a hand.")
    ] = None,
    aspect: Annotated[
        float | None,
        typer.Option(min=0.2, max=5, help="The camera's width / height: restores hands that were squeezed."),
    ] = None,
    detector: Detector = "bpfnet",
    overlap: Annotated[
        bool, typer.Option("--overlap", help="Place infrared boxes by the overlap of the two hand masks.")
    ] = False,
) -> None:
    """Give training frames their boxes and masks."""
    from ...calib.boxes import with_boxes
    from ...calib.datasets import read_dataset
    from ...calib.manifest import write_manifest
    from ...runtime.recognition.recognizer import Recognizer
    from ...training.labels.hands import label_backs, label_hands

    if out.resolve() == data.resolve():
        raise PalmEdgeError(f"--out would overwrite {data}; give another file")
    samples, folder = read_dataset(data), out.with_suffix(".files")
    if landmarks:
        samples = label_hands(samples, landmarks, folder, aspect)
    elif backs:
        with Recognizer(detector, backend="cpu") as recognizer:
            samples = label_backs(samples, backs, folder, aspect, recognizer)
    samples = with_boxes(samples, detector, overlap)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_manifest(out, samples)
    boxed = sum(sample.box is not None for sample in samples)
    print(f"{boxed} of {len(samples)} have a model-labelled box: {out}")

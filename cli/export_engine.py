"""`export-engine`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..engines.errors import PalmEdgeError
from ..runtime.extras import extra
from .options.measuring import ModelOutOption

app = typer.Typer(add_completion=False)


@app.command()
def export_engine(
    model: Annotated[
        str | None,
        typer.Option(
            help="bpfnet, lpcanet, bpfnet-paper, lpcanet-paper, or a model folder.",
            show_default="bpfnet, or what --weights holds",
        ),
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="fp32|fp16|int8", show_default="fp16 on a GPU; int8 on the CPU, if it has ranges"
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A checkpoint of your own. Needs the train extra.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="sm86", help="Build with TensorRT-RTX for another machine's GPU. Repeatable."),
    ] = None,
    backend: Annotated[
        str | None, typer.Option(metavar="tensorrt|tensorrt-rtx|cpu", show_default="the best installed")
    ] = None,
    out: ModelOutOption = None,
) -> None:
    """Write a model folder, with TensorRT engines where TensorRT or TensorRT-RTX is installed."""
    from ..engines.engine import PRECISIONS
    from ..engines.export import Destination, export_graph
    from ..engines.graph.ranges import Ranges
    from ..engines.load import check_choice
    from ..runtime.model.copy import copy_model, default_folder
    from ..runtime.model.files import UNBUNDLED, ModelFiles
    from ..runtime.model.probes import ensure_probes

    check_choice("precision", precision, PRECISIONS)
    destination = Destination.choose(backend, target or [])
    if weights or model in UNBUNDLED:
        with tempfile.TemporaryDirectory(prefix="palm-edge-") as scratch:
            source = ModelFiles.find(_from_pytorch(model, weights, Path(scratch, "model")))
            files = copy_model(source, out or Path("exports", _folder_name(source.name, weights)))
    else:
        source = ModelFiles.find(model or "bpfnet")
        files = copy_model(source, out or default_folder(model or "bpfnet", source), keep_ranges=True)
    ensure_probes(files)
    usual = destination.usual_precision(files.graphs.values())
    precision = precision or usual
    if precision == "int8":
        for graph in files.graphs.values():
            Ranges.load(graph)
    for graph in files.graphs.values():
        print(f"{graph}: the FP32 graph", flush=True)
        for path, description in export_graph(graph, precision, destination).items():
            print(f"{path}: {description}", flush=True)
    print(f"Made {destination}, in {files.folder}")
    option = "" if precision == usual else f" --precision {precision}"
    if files.untrained:
        print("Its weights are RANDOM: it can be timed with `palm-edge bench`, but not enrol or decide")
    elif not files.thresholds:
        print("It has no thresholds yet: fit them with `palm-edge calibrate threshold`")
    print(f"Use it with --model {shlex.quote(str(files.folder))}{option}")


def _folder_name(model: str, weights: Path | None) -> str:
    """One of the user's own is kept apart from the bundled model of that name."""
    return f"{weights.resolve().parent.name}-{model}" if weights else model


def _from_pytorch(model: str | None, weights: Path | None, out: Path) -> Path:
    if weights and not weights.is_file():
        raise PalmEdgeError(f"there is no checkpoint at {weights}; check the path")
    with extra("train"):
        from ..export.onnx_model import export_checkpoint, export_untrained
    return export_checkpoint(weights, out, model) if weights else export_untrained(str(model), out)

"""`palm-edge doctor`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ...engines.errors import PalmEdgeError
from ..options.measuring import ModelOption

app = typer.Typer()


@app.command("doctor")
def doctor(
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Also build, check and time every engine, and write a report.")
    ] = False,
    model: ModelOption = "bpfnet",
    backend: Annotated[
        str | None, typer.Option(metavar="tensorrt|tensorrt-rtx", help="With --gpu: the one to try.")
    ] = None,
    report: Annotated[Path, typer.Option(metavar="FILE", help="Where --gpu writes.")] = Path(
        "palm-edge-report.json"
    ),
) -> None:
    """Check versions, GPU, OpenCV, cameras, model and cache. Exits 1 if something needs curing."""
    from ...engines.load import check_choice
    from ...engines.tensorrt.libraries import MODULES
    from ...runtime.doctor import PROBLEM, examine

    check_choice("GPU back end", backend, tuple(MODULES))
    if gpu and (report.is_dir() or not report.parent.is_dir()):
        raise PalmEdgeError(f"cannot write the report to {report}; name a file in a folder that exists")
    checks = []
    for check in examine(model):
        checks.append(check)
        _show(check.state, check.topic, check.detail)
    healthy = all(check.state != PROBLEM for check in checks)
    if gpu:
        engines = _try_engines(model, backend)
        healthy &= not any(engine["error"] for engine in engines)
        kernels = _time_kernels(model) if any(engine.get("trial") for engine in engines) else {}
        text = json.dumps(
            {"checks": checks, "engines": engines, "roi_align": kernels}, indent=1, default=asdict
        )
        report.write_text(text.replace(f"{Path.home()}/", "~/") + "\n")
        print(f"Wrote {report}. It holds no image, template or name: attach it to a bug report as it is.")
    raise typer.Exit(0 if healthy else 1)


def _try_engines(model: str, backend: str | None) -> list[dict[str, Any]]:
    from ...engines.load import usable_gpu
    from ...engines.profiling.survey import survey
    from ...runtime.model.files import ModelFiles

    try:
        graphs = ModelFiles.find(model).graphs.values()
        if not (found := usable_gpu(backend)):
            raise PalmEdgeError("there is no NVIDIA GPU to try; run `palm-edge doctor --gpu` on the device")
    except PalmEdgeError as error:
        _show("problem", "Engines", str(error))
        return [{"error": str(error)}]
    results = []
    for finding in survey(graphs, found[1], found[0]):
        results.append(asdict(finding))
        name = f"{finding.graph} {finding.precision} {'plugin' if finding.plugin else 'standard'}"
        if trial := finding.trial:
            replay = "CUDA graph" if trial.cuda_graph else "no CUDA graph"
            _show(
                "ok",
                "Engines",
                f"{name}: {trial.median_ms:.3f} ms a call, {replay}; on the GPU {trial.events}",
            )
        else:
            _show("problem", "Engines", f"{name}: {finding.error}")
    return results


def _time_kernels(model: str) -> dict[str, Any]:
    from ...engines.profiling.kernel_timing import side_by_side
    from ...runtime.model.files import ModelFiles
    from .bench import time_roi_align

    kernels = time_roi_align(ModelFiles.find(model).graphs.values())
    for line in side_by_side(kernels):
        _show("note", "ROIAlign", line)
    return kernels


def _show(state: str, topic: str, detail: str) -> None:
    # A camera names itself, so its text must not be able to steer the terminal.
    text = "".join(letter if letter.isprintable() else "?" for letter in detail)
    colour = {"ok": "green", "note": "yellow", "problem": "red"}[state]
    typer.echo(f"{typer.style(f'{state:7}', fg=colour)}  {topic:8}  {text}")

"""`palm-edge doctor`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ...engines.errors import PalmEdgeError
from ...runtime.settings import EVENTS, PAGE, PANEL, Settings, section
from ..checks import show_check
from ..options.settings import GALLERY_AND_MODEL, SOURCES, with_settings

app = typer.Typer()


@app.command("doctor")
@with_settings(
    *SOURCES,
    *GALLERY_AND_MODEL,
    "allow_print_only",
    *section(PAGE),
    *(name for name in section(EVENTS) if name != "fire_sinks"),
    *(name for name in section(PANEL) if name != "osdp_install"),
)
def doctor(
    settings: Settings,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Also build, check and time every engine, and write a report.")
    ] = False,
    report: Annotated[Path, typer.Option(metavar="FILE", help="Where --gpu writes.")] = Path(
        "palm-edge-report.json"
    ),
) -> None:
    """Check this machine and, given its settings, a whole door. Exits 1 if something needs curing."""
    from ...engines.load import BACKENDS, check_choice
    from ...runtime.terminal.doctor import PROBLEM, examine, machine_topics
    from ...runtime.terminal.door_checks import door_topics

    check_choice("back end", settings.backend, BACKENDS)
    model, backend = settings.model or "bpfnet", None if settings.backend == "cpu" else settings.backend
    if gpu and (report.is_dir() or not report.parent.is_dir()):
        raise PalmEdgeError(f"cannot write the report to {report}; name a file in a folder that exists")
    topics = machine_topics(model)
    names_a_door = settings != Settings(model=settings.model, backend=settings.backend)
    checks, healthy = [], True
    for check in examine(topics | (door_topics(settings) if names_a_door else {})):
        show_check(check.state, check.topic, check.detail)
        healthy &= check.state != PROBLEM
        if check.topic in topics:  # The door's own hosts and groups stay out of the report.
            checks.append(check)
    if gpu:
        engines = _try_engines(model, backend)
        healthy &= not any(engine["error"] for engine in engines)
        kernels = _time_kernels(model) if any(engine.get("trial") for engine in engines) else {}
        text = json.dumps(
            {"checks": checks, "engines": engines, "roi_align": kernels}, indent=1, default=asdict
        )
        report.write_text(text.replace(f"{Path.home()}/", "~/") + "\n")
        print(f"Wrote {report}. It holds no image, template or name: attach it to an issue as it is.")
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
        show_check("problem", "Engines", str(error))
        return [{"error": str(error)}]
    results = []
    for finding in survey(graphs, found[1], found[0]):
        results.append(asdict(finding))
        name = f"{finding.graph} {finding.precision} {'plugin' if finding.plugin else 'standard'}"
        if trial := finding.trial:
            replay = "CUDA graph" if trial.cuda_graph else "no CUDA graph"
            show_check(
                "ok",
                "Engines",
                f"{name}: {trial.median_ms:.3f} ms a call, {replay}; on the GPU {trial.events}",
            )
        else:
            show_check("problem", "Engines", f"{name}: {finding.error}")
    return results


def _time_kernels(model: str) -> dict[str, Any]:
    from ...engines.profiling.kernel_timing import side_by_side
    from ...runtime.model.files import ModelFiles
    from .bench import time_roi_align

    kernels = time_roi_align(ModelFiles.find(model).graphs.values())
    for line in side_by_side(kernels):
        show_check("note", "ROIAlign", line)
    return kernels
